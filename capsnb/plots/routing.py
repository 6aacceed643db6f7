"""Routing: what the number of iterations does, and how the couplings move."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from capsnb.metrics import Estimate
from capsnb.plots.style import class_colours, class_ticks, colour, figure, label


def sweeps(panels: Mapping[str, Mapping[str, Mapping[int, Estimate]]]) -> Figure:
    """A panel for each rate, with each model's estimates against the number of iterations."""
    fig, axes = figure(1, len(panels), height=3.2, squeeze=False)
    for ax, (title, models) in zip(axes[0], panels.items(), strict=True):
        for name, estimates in models.items():
            value, low, high = 100 * np.array([(e.value, e.low, e.high) for e in estimates.values()]).T
            ax.fill_between(list(estimates), low, high, color=colour(name), alpha=0.15, linewidth=0)
            ax.plot(list(estimates), value, "o-", color=colour(name), markersize=4, label=label(name))
        ax.axvline(3, color="#888888", linewidth=1, linestyle=":")
        ax.set(xlabel="Iterations", ylabel=title, xticks=sorted({n for counts in models.values() for n in counts}))
        ax.grid(True, axis="y")
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return fig


def couplings(
    shares: np.ndarray, lengths: np.ndarray, step: int, classes: Sequence[str], truth: int, image: np.ndarray | None
) -> Figure:
    """One image's couplings (iterations, children, classes) and class lengths (iterations, classes), at `step`."""
    fig, axes = figure(2, 2, height=4.8, sharex="col", width_ratios=(1, 4), height_ratios=(1, 2))
    (picture, bars), (key, grid) = axes
    picture.set_axis_off()
    if image is not None:
        picture.imshow(image.squeeze(), cmap="gray", vmin=0, vmax=255)
    now = lengths[step - 1]
    bars.bar(range(len(classes)), now, color=np.where(np.arange(len(classes)) == truth, "#009e73", "#999999"))
    answer, true = (label(classes[index], 18) for index in (now.argmax(), truth))
    bars.set(ylabel="Length", ylim=(0, 1), title=f"Predicted: {answer}\nTrue: {true}")
    fig.suptitle(f"Iteration {step}")
    # One logarithmic scale for all iterations, on which an even split is white
    logs, even = np.log(np.maximum(shares.astype(float), 1e-3 / len(classes))), -np.log(len(classes))
    ticks = [min(logs.min(), even - 0.05), even, max(logs.max(), even + 0.05)]
    cells = grid.imshow(logs[step - 1], aspect="auto", cmap="PuOr", norm=TwoSlopeNorm(even, ticks[0], ticks[2]))
    grid.set(ylabel=f"The {shares.shape[1]} longest children", xlabel="Class capsule", yticks=[])
    class_ticks(grid, classes)
    key.set_axis_off()
    scale = fig.colorbar(cells, key.inset_axes((0.6, 0, 0.12, 1)), label="Coupling", ticklocation="left")
    scale.set_ticks(ticks, labels=[f"{share:.2f}" for share in np.exp(ticks)])
    return fig


def votes(cast: np.ndarray, shares: np.ndarray, parents: np.ndarray, names: Sequence[str], title: str = "") -> Figure:
    """Two-dimensional votes (children, parents, 2), each as thick as its coupling, and the parents that they make."""
    fig, axes = figure(1, len(names), height=3.9, sharey=True)
    reach = 1.15 * max(1, np.abs(cast).max())
    for j, ax in enumerate(axes):
        ax.add_patch(Circle((0, 0), 1, fill=False, color="#bbbbbb", linestyle=":"))
        for i, tint in enumerate(class_colours(len(cast))):
            _arrow(ax, cast[i, j], tint, 0.3 + 5 * shares[i, j], f"child {i + 1}: {shares[i, j]:.2f}")
        _arrow(ax, parents[j], "black", 2, "parent")
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        ax.set_title(f"{names[j]}: length {np.linalg.norm(parents[j]):.2f}")
        ax.spines[:].set_visible(False)
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2)
    fig.suptitle(title)
    return fig


def _arrow(ax: Axes, tip: np.ndarray, tint: str, width: float, name: str) -> None:
    ax.plot([0, tip[0]], [0, tip[1]], "o-", color=tint, linewidth=width, markevery=[1], markersize=7, label=name)
