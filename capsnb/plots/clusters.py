"""t-SNE and UMAP maps of pixels and of features."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsnb.evidence import Probe
from capsnb.plots.style import class_colours, class_labels, figure, label

METHODS = {"tsne": "t-SNE", "umap": "UMAP"}
MOST_TAGS = 20


def class_map(
    ax: Axes, places: np.ndarray, labels: np.ndarray, classes: Sequence[str], only: int | None = None
) -> None:
    """A dot for each image, in its class's colour. Each class's tag sits above the dot nearest to its middle."""
    labels = labels[: len(places)]
    shown = np.ones(len(labels), bool) if only is None else labels == only
    size = np.clip(3000 / len(places), 4, 16)
    ax.scatter(places[~shown, 0], places[~shown, 1], s=size, c="#dddddd", linewidths=0)
    colours = to_rgba_array(class_colours(len(classes)))[labels[shown]]
    ax.scatter(places[shown, 0], places[shown, 1], s=size, c=colours, linewidths=0)
    for index in np.unique(labels) if only is None and len(classes) <= MOST_TAGS else ():
        members = places[labels == index]
        middle = members[np.linalg.norm(members - np.median(members, 0), axis=1).argmin()]
        box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.7}
        above: dict[str, Any] = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
        ax.annotate(_tags(classes)[index], middle, fontsize=8, bbox=box, in_layout=False, **above)
    ax.margins(0.08)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#bbbbbb")


def maps(probe: Probe, name: str, methods: Sequence[str], classes: Sequence[str], only: int | None = None) -> Figure:
    """The pixels, the untrained copy and the trained model side by side, with a row for each method."""
    found = probe.arrays
    titles = {"pixels": "pixels", "untrained": f"{label(name, 16)}, untrained", "trained": label(name)}
    spaces = [space for space in titles if f"{space}.tsne" in found]
    fig, axes = figure(len(methods), len(spaces), height=0.9 + 2.4 * len(methods), squeeze=False)
    for row, method in zip(axes, methods, strict=True):
        row[0].set_ylabel(METHODS[method])
        for ax, space in zip(row, spaces, strict=True):
            class_map(ax, found[f"{space}.{method}"], found["labels"], classes, only)
            ax.set_xlabel(f"trustworthiness {found[f'{space}.{method}_trust']:.2f}", fontsize=8)
    for ax, space in zip(axes[0], spaces, strict=True):
        ax.set_title(titles[space])
    names, colours = class_labels(classes, 16), class_colours(len(classes))
    if listed := [only] if only is not None else range(len(classes)) if len(classes) <= MOST_TAGS else ():
        dots = [Line2D([], [], color=colours[i], marker="o", linestyle="") for i in listed]
        tags = _tags(classes) if only is None else names
        texts = [names[i] if tags[i] == names[i] else f"{tags[i]}: {names[i]}" for i in listed]
        fig.legend(dots, texts, loc="outside lower center", ncols=5, fontsize=7.5, handletextpad=0, columnspacing=0.6)
    return fig


def _tags(classes: Sequence[str]) -> list[str]:
    """The classes' names if all are very short, and otherwise letters."""
    return class_labels(classes) if max(map(len, classes)) <= 3 else list(ascii_uppercase[: len(classes)])
