"""Figures of a data set: its counts, its images and its shortcut test."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from capsnb.plots.style import class_colours, class_ticks, figure


def part_counts(ax: Axes, parts: Mapping[str, Mapping[str, int]]) -> None:
    """One bar for each class, divided into its training, validation and test images."""
    classes = list(next(iter(parts.values())))
    left = np.zeros(len(classes))
    for (part, counts), colour in zip(parts.items(), class_colours(len(parts)), strict=True):
        widths = [counts[name] for name in classes]
        ax.barh(range(len(classes)), widths, left=left, color=colour, label=part)
        left += widths
    class_ticks(ax, classes, "y")
    ax.set(xlabel="images", xlim=(0, 1.03 * left.max()), ylim=(len(classes) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.legend(ncols=len(parts), loc="lower center", bbox_to_anchor=(0.5, 1))


def gallery(images: np.ndarray, titles: Sequence[str] = (), columns: int = 8) -> Figure:
    """A grid of uint8 images. The titles must be safe already: see `style.label`."""
    rows = ceil(len(images) / columns)
    tall = min(7.2 / columns * images.shape[1] / images.shape[2], 1.6)
    lines = max((title.count("\n") + 1 for title in titles), default=0)
    fig, axes = figure(rows, columns, height=rows * (tall + 0.15 * lines) + 0.1, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    for position, (ax, image) in enumerate(zip(axes.flat, images, strict=False)):
        ax.imshow(image, cmap="gray", vmin=0, vmax=255)
        if titles:
            ax.set_title(titles[position], fontsize=8, pad=3)
    return fig


def shortcut_bars(ax: Axes, shortcut: Mapping[str, Any]) -> None:
    """The accuracy from border pixels, with its interval, beside that of always naming the largest class."""
    value, low, high = (shortcut["accuracy"][end] for end in ("value", "low", "high"))
    names = [f"largest class: {shortcut['baseline']:.1%}", f"eight border pixels: {value:.1%}"]
    ax.barh(names, [shortcut["baseline"], value], color=["#999999", *class_colours(1)])
    if low is not None:
        ax.errorbar(value, 1, xerr=[[value - low], [high - value]], color="black", capsize=4)
    ax.set(xlim=(0, 1), xlabel="test accuracy")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
