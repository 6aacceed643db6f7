"""The book's one look. It holds only while capsnb draws, so the user's Matplotlib settings stay as they are."""

import zlib
from collections.abc import Callable, Iterable
from functools import cache, wraps
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.colors import to_hex

from capsnb.runtime.errors import Arguments, Result

# Okabe and Ito's colours for our networks, and Paul Tol's for users' models. Both sets suit colour-blind readers.
_NETWORKS = {
    "di": "#0072b2",
    "dr": "#d55e00",
    "cnnwp": "#555555",
    "vcapss": "#009e73",
    "vcapsd": "#cc79a7",
    "vcapst": "#e69f00",
    "capsem": "#56b4e9",
}
_LATER = {
    "efficient": "#999933",
    "resnet18": "#332288",
    "resnet18-caps": "#6699cc",
    "dinov2": "#882255",
    "dinov2-caps": "#cc6677",
}
_SPARE = ["#332288", "#cc6677", "#117733", "#999933", "#aa4499", "#44aa99", "#882255", "#6699cc"]
_CLASSES = [*(c for name, c in _NETWORKS.items() if name != "cnnwp"), "#332288", "#999933", "#882255", "#555555"]
# By a finding's label. Green and red are kept for what is good and bad for the user.
VERDICT_COLOURS = {
    "good news": "#00694d",
    "bad news": "#b3261e",
    "found": "#1f5fa8",
    "supported": "#1f5fa8",
    "contradicted": "#6a1b9a",
    "not reproduced here": "#7a5c3e",
    "inconclusive": "#5b5b6e",
    "not assessed": "#737373",
    "warning": "#8a5a00",
}
STATUS_COLOURS = {"problem": "#b3261e", "caution": "#8a5a00", "ok": "#00694d", "not run": "#737373"}
# Tried in turn for characters that Matplotlib's own font lacks
_FALLBACK_FONTS = ["Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS"]
_SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "text.hinting": "none",  # so that one layout fits the picture and the PDF
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # so that titles needn't search for a place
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


def styled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function draw in the book's look, but for any setting that the user has changed."""

    @wraps(function)
    def draw(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        ours: dict[Any, Any] = _SETTINGS | {"font.family": fonts()}
        with mpl.rc_context({key: one for key, one in ours.items() if mpl.rcParams[key] == mpl.rcParamsDefault[key]}):
            return function(*arguments, **keywords)

    return draw


@cache
def fonts() -> list[str]:
    installed = [name for name in _FALLBACK_FONTS if name in font_manager.get_font_names()]
    return ["DejaVu Sans", *installed[:1]]


def colour(model: str) -> str:
    """A model's colour, which depends on its name alone."""
    return colours([model])[model]


def colours(models: Iterable[str]) -> dict[str, str]:
    """The colours of the models in one figure. Where two names pick the same, the later one takes the next free."""
    if own := _users_colours():
        return dict(zip(dict.fromkeys(models), cycle(own), strict=False))
    chosen: dict[str, str] = {}
    for model in sorted(set(models)):
        start = zlib.crc32(model.encode()) % len(_SPARE)
        preferred = _SPARE[start:] + _SPARE[:start]
        least_used = min(preferred, key=list(chosen.values()).count)
        chosen[model] = (_NETWORKS | _LATER).get(model, least_used)
    return chosen


def class_colours(n: int) -> list[str]:
    """One colour for each of `n` classes. Past ten, colour alone can't tell them apart, so label them too."""
    if n <= len(tints := _users_colours() or _CLASSES):
        return tints[:n]
    return [to_hex(rgba) for rgba in mpl.colormaps["turbo"](np.linspace(0.03, 0.97, n))]


def _users_colours() -> list[str]:
    """Those of Matplotlib's cycle, if the user has set one."""
    now, usual = (
        list(map(to_hex, settings["axes.prop_cycle"].by_key().get("color", ())))
        for settings in (mpl.rcParams, mpl.rcParamsDefault)
    )
    return [] if now in (usual, _CLASSES) else now
