"""Reliability diagrams, and accuracy against coverage."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb.evidence import Run
from capsnb.metrics.calibration import BINS, calibrated, calibration_error, coverage_curve, probabilities, reliability
from capsnb.metrics.intervals import wilson
from capsnb.plots.style import colour, figure, label


def draw_reliability(ax: Axes, chances: np.ndarray, run: Run, title: str) -> None:
    """Accuracy against confidence with Wilson's intervals, over bars of each bin's share of the images."""
    confidence, correct, color = chances.max(1), run.test.correct, colour(run.name)
    stated, observed, counts = reliability(confidence, correct)
    ends = [wilson(rate * count, count) for rate, count in zip(observed, counts, strict=True)]
    ax.stairs(
        np.histogram(confidence, BINS, (0, 1))[0] / len(correct), np.linspace(0, 1, BINS + 1), fill=True, fc="#ddd"
    )
    ax.plot([0, 1], [0, 1], ":", color="#222222", linewidth=1)
    ax.vlines(stated, [end.low for end in ends], [end.high for end in ends], color=color, linewidth=1)
    ax.plot(stated, observed, "o-", color=color, markersize=4)
    ax.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.03), ylim=(0, 1.03))
    ax.set_title(f"{title}: ECE {calibration_error(confidence, correct):.3f}")


def before_and_after(run: Run, temperature: float | None = None) -> Figure:
    """The reliability diagram at T = 1, and at this temperature or else the fitted one."""
    if temperature is None:
        scaled, temperature = calibrated(run)
    else:
        scaled = probabilities(run.test.scores, run.kind, temperature)
    fig, (left, right) = figure(1, 2, height=3.3)
    fig.suptitle(label(run.name))
    draw_reliability(left, probabilities(run.test.scores, run.kind), run, "T = 1")
    draw_reliability(right, scaled, run, f"T = {temperature:.2f}")
    return fig


def coverage(models: Mapping[str, Run]) -> Figure:
    """Each model's accuracy on the images that it is surest of."""
    fig, ax = figure(height=3.4)
    for name, run in models.items():
        share, accuracy = coverage_curve(probabilities(run.test.scores, run.kind).max(1), run.test.correct)
        kept = np.unique(np.searchsorted(share, np.linspace(0.05, 1, 400)))
        ax.plot(share[kept], accuracy[kept], "o-", markevery=[-1], color=colour(name), label=label(name))
    ax.set(xlabel="Coverage: the share of images answered", ylabel="Accuracy on those images", xlim=(0, 1.02))
    ax.grid(True)
    ax.legend()
    return fig
