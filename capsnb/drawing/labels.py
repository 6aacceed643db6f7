"""Users' text in figures: names of classes and models, kept short and never read as maths."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes

from capsnb.drawing.style import fonts
from capsnb.runtime.messages import plain_names, without_shared_start


def label(text: object, longest: int = 24) -> str:
    """Users' text, made safe for a figure: one short line, never maths, and with no character that can't be drawn."""
    line = "".join(c if _drawable(c) else f"[{ord(c):X}]" for c in " ".join(str(text).split()))
    if len(line) > longest:
        tail = (longest - 1) // 2
        line = line[: longest - 1 - tail] + "…" + line[len(line) - tail :]
    # A legend drops a label that starts with an underscore, unless a zero-width space hides it.
    return re.sub("^_", "\u200b_", line).replace("$", r"\$")


def class_labels(classes: Sequence[str], longest: int = 24) -> list[str]:
    """A distinct `label` for each class. Long names lose the words that they all start with."""
    names = plain_names(classes)
    if len(names) > 1 and max(map(len, names)) > longest:
        names = without_shared_start(names, r"[\W_]")
    beginnings = [name if len(name) <= longest else f"{name[: longest - 1].rstrip()}…" for name in names]
    short = [label(name, longest) for name in (beginnings if len(set(beginnings)) == len(names) else names)]
    return [f"{text} ({i + 1})" if short.count(text) > 1 else text for i, text in enumerate(short)]


def class_ticks(ax: Axes, classes: Sequence[str], axis: Literal["x", "y"] = "x") -> None:
    """Name the positions 0, 1, … of an axis, in type that fits. Where even small type can't, name every few."""
    box, (width, height) = ax.get_position(), np.array(ax.figure.bbox.size) * 72 / ax.figure.dpi
    room = 0.9 * (box.width * width if axis == "x" else box.height * height) / len(classes)  # points for each class
    every = int(np.ceil(5 / room))
    size = float(np.clip(room * every, 5, 9))
    names = class_labels(classes, 20 if axis == "x" else 30)[::every]
    turned: dict[str, Any] = {}
    if axis == "x" and max(map(len, names)) * 0.65 * size > room * every:
        turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if room > 14 else {"rotation": 90}
    (ax.xaxis if axis == "x" else ax.yaxis).set_ticks(range(0, len(classes), every), names, fontsize=size, **turned)


@cache
def _drawable(character: str) -> bool:
    faces = (font_manager.get_font(font_manager.findfont(name)) for name in fonts())
    return any(face.get_char_index(ord(character)) for face in faces)
