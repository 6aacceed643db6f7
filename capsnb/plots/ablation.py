"""What `di` achieves without some of its layers."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from capsnb.layouts import DI_LAYERS
from capsnb.metrics import Estimate
from capsnb.plots.comparison import draw_estimates
from capsnb.plots.style import colour, figure

Without = tuple[str, ...]
_TINTS = (colour("di"), "#882255", "#999933")
# Where each part of the network is drawn, and what feeds it
_PARTS = {"image": (0, 0), "conv1": (1, 1), "conv2": (1, -1), "conv3": (2, 0), "capsules": (3, 0)}
_PATHS = (("image", "conv1"), ("image", "conv2"), ("conv1", "conv3"), ("conv2", "conv3"), ("conv3", "capsules"))


def kept(without: Without) -> str:
    return " + ".join(name.capitalize() for name in DI_LAYERS if name not in without)


def readings(ways: Mapping[str, Mapping[Without, Estimate]]) -> Figure:
    """Accuracy for each choice of layers, in a panel for each way of losing the others."""
    fig, axes = figure(1, len(ways), height=3.1, sharey=True, squeeze=False)
    for ax, (way, rows), tint in zip(axes[0], ways.items(), _TINTS, strict=False):
        draw_estimates(ax, range(len(rows)), list(rows.values()), tint)
        ax.axvline(rows[()].value, color="#888888", linewidth=1, linestyle=":")
        ax.set_yticks(range(len(rows)), map(kept, rows))
        ax.set(title=way, xlabel="Accuracy", ylim=(len(rows) - 0.5, -0.5))
    return fig


def against_parameters(accuracies: Mapping[Without, Estimate], parameters: Mapping[Without, int]) -> Figure:
    fig, ax = figure(height=3.3)
    for (without, estimate), marker in zip(accuracies.items(), "o^vs*<>", strict=False):
        millions, tint = parameters[without] / 1e6, _TINTS["conv3" in without]
        ax.vlines(millions, estimate.low, estimate.high, color=tint, alpha=0.4)
        ax.plot(millions, estimate.value, marker, color=tint, markersize=7, label=kept(without))
    ax.set(xlabel="Parameters, in millions", ylabel="Accuracy")
    ax.grid(True)
    fig.legend(loc="outside right upper")
    return fig


def switched(without: Without, ways: Mapping[str, Mapping[Without, Estimate]]) -> Figure:
    """The network with these layers switched off, beside each way's accuracy."""
    fig, (sketch, ax) = figure(1, 2, height=2.8, width_ratios=(5, 4))
    for ends in _PATHS:
        sketch.plot(*zip(*(_PARTS[end] for end in ends), strict=True), color="#bbbbbb")
    for name, place in _PARTS.items():
        off = name in without
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#eeeeee" if off else colour("di"), "linewidth": 0}
        text, ink = name.capitalize() + "\noff" * off, "#555555" if off else "white"
        sketch.text(*place, text, ha="center", va="center", bbox=box, color=ink, size=9)
    sketch.set(xlim=(-0.4, 3.5), ylim=(-1.6, 1.6))
    sketch.set_axis_off()
    for row, (way, rows) in enumerate(ways.items()):
        result = "not run with all three off"
        if without in rows:
            ax.barh(row, rows[without].value, 0.4, color=_TINTS[row])
            result = f"{rows[without]:.1%}"
        ax.vlines(rows[()].value, row - 0.25, row + 0.25, color="black")
        ax.text(0.01, row - 0.3, f"{way}: {result}", size=8)
    ax.set(xlim=(0, 1.02), ylim=(len(ways) - 0.6, -0.6), yticks=[], xlabel="Accuracy", title=kept(without))
    return fig
