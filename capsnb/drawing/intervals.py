"""Estimates as dots on their intervals: a row for each model, or for each class."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb.drawing.labels import class_ticks, label
from capsnb.drawing.panels import Panels, Where
from capsnb.drawing.style import colours, styled
from capsnb.metrics.estimate import Estimate


def draw_estimates(
    ax: Axes, places: Iterable[float], estimates: Sequence[Estimate], color: str, name: str = ""
) -> None:
    """A dot for each value and a line for its interval, one above another."""
    places = list(places)
    ax.hlines(places, [e.low for e in estimates], [e.high for e in estimates], color=color, linewidth=1.4)
    ax.plot([e.value for e in estimates], places, "o", color=color, markersize=4, label=name)
    ax.grid(True, axis="x")
    ax.locator_params("x", nbins=3)


def draw_band(ax: Axes, places: np.ndarray, estimates: Sequence[Estimate], color: str, name: str = "") -> None:
    """A line through the values, in a band of their intervals."""
    values, lows, highs = np.transpose([(one.value, one.low, one.high) for one in estimates])
    ax.fill_between(places, lows, highs, color=color, alpha=0.2, linewidth=0)
    ax.plot(places, values, color=color, label=name)


@styled
def draw_by_model(
    models: Mapping[str, Mapping[str, Estimate]],
    titles: Mapping[str, str],
    one_scale: bool = False,
    ax: Where = None,
    zero: bool = False,
) -> Figure:
    """A panel for each measure in `titles`, with a row for each model. `zero` draws a line at 0."""
    panels = Panels(ax, 1, len(titles), height=1 + 0.35 * len(models), sharex=one_scale, sharey=True)
    tints = colours(models)
    for panel, (key, title) in zip(panels.axes, titles.items(), strict=True):
        for row, (name, measured) in enumerate(models.items()):
            draw_estimates(panel, [row], [measured[key]], tints[name])
        if zero:
            panel.axvline(0, color="#888888", linewidth=1)
        panel.set(xlabel=title, ylim=(len(models) - 0.5, -0.5))
    panels.axes[0].set_yticks(range(len(models)), map(label, models))
    return panels.figure


@styled
def draw_by_class(
    models: Mapping[str, Sequence[Mapping[str, Estimate]]],
    classes: Sequence[str],
    titles: Mapping[str, str],
    ax: Where = None,
    only: Sequence[int] = (),
) -> Figure:
    """A panel for each measure in `titles`, with a row for each class, or `only` these, and a colour for each model."""
    if only:
        models, classes = {name: [own[at] for at in only] for name, own in models.items()}, [classes[at] for at in only]
    height = min(1.4 + len(classes) * (0.14 + 0.07 * len(models)), 14)
    panels, tints = Panels(ax, 1, len(titles), height=height), colours(models)
    for panel, (key, title) in zip(panels.axes, titles.items(), strict=True):
        for place, (name, per_class) in enumerate(models.items()):
            rows = np.arange(len(classes)) + 0.7 * ((place + 0.5) / len(models) - 0.5)
            draw_estimates(panel, rows, [measured[key] for measured in per_class], tints[name], label(name))
        between = np.arange(0.5, len(classes) - 1)
        panel.hlines(between, 0, 1, color="#e3e3e3", lw=0.6, transform=panel.get_yaxis_transform())
        panel.set(xlabel=title, ylim=(len(classes) - 0.5, -0.5), yticks=[])
    class_ticks(panels.axes[0], classes, "y")
    panels.legend("outside upper right", ncols=3)
    return panels.figure
