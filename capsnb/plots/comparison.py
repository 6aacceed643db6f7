"""Estimates side by side, and what other test sets might have shown."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb.evidence import Run
from capsnb.metrics.intervals import Estimate, Z
from capsnb.plots.style import colour, figure, label


def draw_estimates(
    ax: Axes, places: Sequence[float], estimates: Sequence[Estimate], color: str, name: str = ""
) -> None:
    """A dot for each value and a line for its interval, one above another."""
    ax.hlines(places, [e.low for e in estimates], [e.high for e in estimates], color=color, linewidth=1.4)
    ax.plot([e.value for e in estimates], places, "o", color=color, markersize=4, label=name)
    ax.grid(True, axis="x")
    ax.locator_params("x", nbins=3)


def measures(
    models: Mapping[str, Mapping[str, Estimate]], titles: Mapping[str, str], one_scale: bool = False
) -> Figure:
    """A panel for each measure in `titles`, with a row for each model."""
    fig, axes = figure(1, len(titles), height=1 + 0.35 * len(models), sharex=one_scale, sharey=True, squeeze=False)
    for ax, (key, title) in zip(axes[0], titles.items(), strict=True):
        for row, (name, measured) in enumerate(models.items()):
            draw_estimates(ax, [row], [measured[key]], colour(name))
        ax.set(xlabel=title, ylim=(len(models) - 0.5, -0.5))
    axes[0, 0].set_yticks(range(len(models)), map(label, models))
    return fig


def differences(pairs: Mapping[tuple[str, str], tuple[Estimate, Estimate]]) -> Figure:
    """Each pair's difference in accuracy: for the trained models, and with the variance between seeds if known."""
    fig, ax = figure(height=1.4 + 0.45 * len(pairs))
    rows, (trained, widened) = np.arange(len(pairs)), zip(*pairs.values(), strict=True)
    draw_estimates(ax, list(rows), trained, "#222222", "these trained models")
    if any(estimate.across_seeds for estimate in widened):
        draw_estimates(ax, list(rows + 0.25), widened, "#882255", "with the variance between seeds")
    ax.axvline(0, color="#888888", linewidth=1)
    ax.set_yticks(rows, [f"{label(a, 18)} − {label(b, 18)}" for a, b in pairs])
    ax.locator_params("x", nbins=8)
    ax.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}")
    ax.set(xlabel="Difference in accuracy, in points", ylim=(len(pairs) - 0.4, -0.5))
    fig.legend(loc="outside upper right", ncols=2)
    return fig


def repeats(first: Run, second: Run, images: int) -> Figure:
    """The paired interval in 40 imagined test sets of this size, each drawn from the real one."""
    gaps = first.test.correct.astype(int) - second.test.correct
    losses, _, wins = np.random.default_rng(0).multinomial(images, np.bincount(gaps + 1, None, 3) / len(gaps), 40).T
    mean = 100 * (wins - losses) / images
    half = Z * np.sqrt(np.maximum(100**2 * (wins + losses) / images - mean**2, 0) / images)
    ahead, behind = mean - half > 0, mean + half < 0
    colours = np.select([ahead, behind], [colour(first.name), colour(second.name)], "#c4c4c4")
    fig, ax = figure(height=3.2)
    ax.vlines(range(1, 41), mean - half, mean + half, colors=colours)
    ax.scatter(range(1, 41), mean, s=12, c=colours)
    ax.axhline(0, color="#222222", linewidth=1)
    ax.axhline(100 * gaps.mean(), color="#222222", linewidth=1, linestyle=":")
    a, b = label(first.name, 16), label(second.name, 16)
    ax.set_title(f"{a} wins {ahead.sum()} times, {b} {behind.sum()}; {40 - (ahead | behind).sum()} are inconclusive")
    ax.set(xlabel=f"Imagined test sets of {images:,} images", ylabel="Difference in accuracy, in points")
    return fig
