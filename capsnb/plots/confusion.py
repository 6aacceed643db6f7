"""The confusion matrix, the images in one of its cells, and each class's rates."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from capsnb.metrics.intervals import Estimate, ratio
from capsnb.plots.comparison import draw_estimates
from capsnb.plots.style import class_labels, class_ticks, colour, figure, label

SHOWN = 20  # the most images of one cell


def _shade(ax: Axes, counts: np.ndarray) -> AxesImage:
    ax.set(xlabel="Predicted class", ylabel="True class")
    rare_errors_show = PowerNorm(0.5, vmin=0, vmax=1)
    return ax.imshow(ratio(counts, counts.sum(1, keepdims=True)), cmap="Blues", norm=rare_errors_show, aspect="auto")


def matrix(counts: np.ndarray, classes: Sequence[str], model: str) -> Figure:
    """Counts, written in where they fit, and shaded by their share of the row."""
    fig, ax = figure(height=min(2.8 + 0.25 * len(classes), 7))
    fig.colorbar(_shade(ax, counts), label="Share of the true class")
    ax.set_title(f"Confusion matrix of {label(model)}")
    class_ticks(ax, classes, "x")
    class_ticks(ax, classes, "y")
    if len(classes) * len(str(counts.max())) <= 60 and len(classes) <= 26:
        for row, column in np.argwhere(counts):
            ink = "white" if counts[row, column] > 0.4 * counts[row].sum() else "black"
            ax.text(column, row, counts[row, column], color=ink, ha="center", va="center", size=8, in_layout=False)
    return fig


def cell(
    counts: np.ndarray, classes: Sequence[str], place: tuple[int, int], rows: np.ndarray, images: np.ndarray | None
) -> Figure:
    """One cell of the matrix, beside the images of its `rows`, or their numbers where there are no images."""
    (true, predicted), names = place, class_labels(classes)
    fig, (left, right) = figure(1, 2, height=3.4, width_ratios=[2, 3])
    fig.suptitle(f"True “{names[true]}”, predicted “{names[predicted]}”: {counts[place]:,} of {counts[true].sum():,}")
    _shade(left, counts)
    left.add_patch(Rectangle((predicted - 0.5, true - 0.5), 1, 1, fill=False, color="#d55e00", lw=2, clip_on=False))
    left.set(xticks=[], yticks=[])
    right.set_axis_off()
    if images is None or not len(rows):
        lines = [", ".join(map(str, rows[start : start + 4])) for start in range(0, len(rows), 4)]
        heading = "Rows, counting from 0:" if lines else "This cell is empty."
        right.text(0.5, 0.5, "\n".join([heading, *lines]), ha="center", va="center", linespacing=1.8)
        return fig
    framed = np.pad(images, [(0, SHOWN - len(images)), (1, 1), (1, 1), (0, 0)], constant_values=255)
    right.imshow(np.vstack([np.hstack(list(line)) for line in np.split(framed, 4)]), cmap="gray", vmin=0, vmax=255)
    return fig


def class_measures(
    models: Mapping[str, Sequence[Mapping[str, Estimate]]], classes: Sequence[str], titles: Mapping[str, str]
) -> Figure:
    """A panel for each measure in `titles`, with a row for each class and a colour for each model."""
    height = min(1.4 + len(classes) * (0.14 + 0.07 * len(models)), 14)
    fig, (axes,) = figure(1, len(titles), height=height, squeeze=False)
    for ax, (key, title) in zip(axes, titles.items(), strict=True):
        for i, (name, per_class) in enumerate(models.items()):
            places = np.arange(len(classes)) + 0.7 * ((i + 0.5) / len(models) - 0.5)
            draw_estimates(ax, list(places), [row[key] for row in per_class], colour(name), label(name))
        ax.hlines(np.arange(0.5, len(classes) - 1), 0, 1, color="#e3e3e3", lw=0.6, transform=ax.get_yaxis_transform())
        ax.set(xlabel=title, ylim=(len(classes) - 0.5, -0.5), yticks=[])
    class_ticks(axes[0], classes, "y")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return fig
