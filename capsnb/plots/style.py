"""The book's one look. Importing this module sets Matplotlib's defaults."""

import re
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Okabe and Ito's colours for our networks, and Paul Tol's for users' models. Both sets suit colour-blind readers.
_MODELS = {
    "di": "#0072b2",
    "dr": "#d55e00",
    "cnnwp": "#555555",
    "vcapss": "#009e73",
    "vcapsd": "#cc79a7",
    "vcapst": "#e69f00",
    "capsem": "#56b4e9",
}
_SPARE = ["#332288", "#cc6677", "#117733", "#999933", "#aa4499", "#44aa99", "#882255", "#6699cc"]
_CLASSES = [*(c for name, c in _MODELS.items() if name != "cnnwp"), "#332288", "#999933", "#882255", "#555555"]
VERDICT_COLOURS = {
    "supported": "#00694d",
    "contradicted": "#a84300",
    "inconclusive": "#5b5b8c",
    "not assessed": "#666666",
}

# Tried in turn for characters that Matplotlib's own font lacks.
_FALLBACKS = ["Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS"]
_FONTS = ["DejaVu Sans", *[name for name in _FALLBACKS if name in font_manager.get_font_names()][:1]]

mpl.rcParams.update(
    {
        "font.family": _FONTS,
        "font.size": 10,
        "text.hinting": "none",  # so that one layout fits the picture and the PDF
        "axes.titlesize": 10.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.prop_cycle": f"cycler(color={_CLASSES})",
        "grid.color": "#e3e3e3",
        "xtick.labelsize": 9,
        "ytick.labelsize": 9,
        "legend.fontsize": 9,
        "legend.frameon": False,
        "image.interpolation": "nearest",
        "pdf.fonttype": 42,  # many journals refuse the default Type 3 fonts
    }
)


def colour(model: str) -> str:
    """A model's colour. A user's model gets the spare colour that its name picks, or the next one that is free."""
    if model not in _MODELS:
        start = zlib.crc32(model.encode()) % len(_SPARE)
        spare = _SPARE[start:] + _SPARE[:start]
        _MODELS[model] = min(spare, key=list(_MODELS.values()).count)
    return _MODELS[model]


def class_colours(n: int) -> list[str]:
    """One colour for each of `n` classes. Past ten, colour alone can't tell them apart, so label them too."""
    if n <= len(_CLASSES):
        return _CLASSES[:n]
    return [to_hex(rgba) for rgba in mpl.colormaps["turbo"](np.linspace(0.03, 0.97, n))]


def figure(rows: int = 1, cols: int = 1, width: float = 7.2, height: float | None = None, **subplots: Any) -> Any:
    """A `(Figure, axes)` pair, as from `plt.subplots`, that pyplot never sees. Sizes are in inches."""
    fig = Figure(figsize=(width, height or 1 + 2.6 * rows), layout="constrained")
    FigureCanvasAgg(fig)
    return fig, fig.subplots(rows, cols, **subplots)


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
    names = [str(name) for name in classes]
    shared = re.match(r"(.*[\W_]).+\n\1.", f"{min(names)}\n{max(names)}")  # what these two share, all share
    if shared and len(names) > 1 and max(map(len, names)) > longest:
        names = [name[shared.end(1) :] for name in names]
    short = [label(name, longest) for name in names]
    return [f"{text} ({i + 1})" if short.count(text) > 1 else text for i, text in enumerate(short)]


def class_ticks(ax: Axes, classes: Sequence[str], axis: Literal["x", "y"] = "x") -> None:
    """Name the positions 0, 1, … of an axis, in type that fits. Where even small type can't, name every few."""
    box, (width, height) = ax.get_position(), np.array(ax.figure.bbox.size) * 72 / ax.figure.dpi
    room = 0.9 * (box.width * width if axis == "x" else box.height * height) / len(classes)  # points for each class
    every = int(np.ceil(5 / room))
    size = float(np.clip(room * every, 5, 9))
    names = class_labels(classes, 20)[::every]
    turned: dict[str, Any] = {}
    if axis == "x" and max(map(len, names)) * 0.65 * size > room * every:
        turned = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if room > 14 else {"rotation": 90}
    (ax.xaxis if axis == "x" else ax.yaxis).set_ticks(range(0, len(classes), every), names, fontsize=size, **turned)


@cache
def _drawable(character: str) -> bool:
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in _FONTS)
    return any(font.get_char_index(ord(character)) for font in fonts)
