"""An explorer's controls, and the bounded share of their choices that a built page holds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Slider:
    """The numbers from `low` to `high`, a `step` apart. They are integers if these three are."""

    low: float
    high: float
    step: float = 1
    default: float | None = None


@dataclass(frozen=True)
class Control:
    name: str
    options: list[tuple[str, Any]]  # what the reader sees, and what the function gets
    default: int = 0
    slides: bool = False

    @classmethod
    def of(cls, name: str, choices: Slider | Mapping[Any, Any] | Iterable[Any]) -> "Control":
        if isinstance(choices, Slider):
            steps = math.floor((choices.high - choices.low) / choices.step + 1e-9)
            start = round(choices.low if choices.default is None else choices.default, 10)
            values = sorted({start, *(round(choices.low + i * choices.step, 10) for i in range(steps + 1))})
            return cls(name, [(f"{value:g}", value) for value in values], values.index(start), slides=True)
        pairs = choices.items() if isinstance(choices, Mapping) else ((choice, choice) for choice in choices)
        if not (options := [(str(text), value) for text, value in pairs]):
            raise ValueError(f"The control {name!r} has no choices.")
        return cls(name, options)

    @property
    def title(self) -> str:
        words = self.name.replace("_", " ").strip()
        return words[0].upper() + words[1:]

    def thinned(self, count: int) -> "Control":
        """With `count` options: a list's first ones, or a slider's default among evenly spread values."""
        if not self.slides:
            return replace(self, options=self.options[:count])
        kept = np.linspace(0, len(self.options) - 1, count).round().astype(int)
        if self.default not in kept:
            movable = kept[1:-1] if count > 2 else kept  # a view: the ends stay where there is room
            movable[np.abs(movable - self.default).argmin()] = self.default
        return replace(self, options=[self.options[i] for i in kept], default=kept.tolist().index(self.default))


def bounded(controls: list[Control], frames: int) -> list[Control]:
    """Thin the controls evenly to at most `frames` combinations, but leave each one two options."""
    counts = [min(2, len(control.options)) for control in controls]
    while growing := [
        i
        for i, count in enumerate(counts)
        if count < len(controls[i].options) and math.prod(counts) // count * (count + 1) <= frames
    ]:
        counts[min(growing, key=lambda i: (counts[i], controls[i].slides))] += 1
    return [control.thinned(count) for control, count in zip(controls, counts, strict=True)]
