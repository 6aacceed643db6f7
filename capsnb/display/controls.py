"""An explorer's controls, and the bounded share of their choices that a built page holds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from capsnb.runtime.messages import plain_names


@dataclass(frozen=True)
class Slider:
    """The numbers from `low` to `high`, a `step` apart. They are integers if these three are.

    `stops` are further values that matter, such as a task's answer. A built page keeps them before any others.
    """

    low: float
    high: float
    step: float = 1
    default: float | None = None
    stops: Sequence[float] = ()


Choices = Slider | Iterable[object]  # a dictionary gives each value a label


@dataclass(frozen=True)
class Control:
    name: str
    options: list[tuple[str, Any]]  # what the reader sees, and what the function gets
    default: int = 0
    slides: bool = False
    stops: tuple[int, ...] = ()  # places in `options`

    @classmethod
    def of(cls, name: str, choices: Choices) -> "Control":
        if isinstance(choices, Slider):
            steps = math.floor((choices.high - choices.low) / choices.step + 1e-9)
            start = round(choices.low if choices.default is None else choices.default, 10)
            regular = (round(choices.low + i * choices.step, 10) for i in range(steps + 1))
            values = sorted({start, *choices.stops, *regular})
            stops = tuple(map(values.index, choices.stops))
            return cls(name, [(f"{value:g}", value) for value in values], values.index(start), True, stops)
        listed = list(choices)
        pairs = choices.items() if isinstance(choices, Mapping) else zip(plain_names(listed), listed, strict=True)
        if not (options := [(str(text), value) for text, value in pairs]):
            raise ValueError(f"The control {name!r} has no choices.")
        return cls(name, options)

    @property
    def title(self) -> str:
        words = self.name.replace("_", " ").strip()
        return words[0].upper() + words[1:]

    def thinned(self, count: int) -> "Control":
        """With `count` options: a list's first ones, or a slider's default, stops and ends, and then an even spread."""
        places = range(len(self.options))
        kept = list(dict.fromkeys([self.default, *self.stops, 0, places[-1]] if self.slides else places))[:count]
        while len(kept) < count:
            kept.append(int(np.abs(np.subtract.outer(places, kept)).min(1).argmax()))  # the middle of the widest gap
        return self._with(sorted(kept))

    def in_order(self) -> "Control":
        """Numbers are listed from the least, whichever of them is the default."""
        if not all(type(value) in (int, float) for _, value in self.options):
            return self
        return self._with(sorted(range(len(self.options)), key=lambda place: self.options[place][1]))

    def _with(self, places: list[int]) -> "Control":
        return replace(self, options=[self.options[i] for i in places], default=places.index(self.default), stops=())


def bounded(controls: list[Control], frames: int) -> list[Control]:
    """Thin the controls evenly to at most `frames` combinations, but leave each one two options."""
    counts = [min(2, len(control.options)) for control in controls]
    while growing := [
        i
        for i, count in enumerate(counts)
        if count < len(controls[i].options) and math.prod(counts) // count * (count + 1) <= frames
    ]:
        counts[min(growing, key=lambda i: (counts[i], controls[i].slides))] += 1
    return [control.thinned(count).in_order() for control, count in zip(controls, counts, strict=True)]
