"""ROC and PR curves, and one point on them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb.evidence import Run
from capsnb.metrics.curves import Curve, curve
from capsnb.metrics.intervals import ratio
from capsnb.plots.style import class_colours, class_labels, figure, label

NAMED = 10  # the most classes that get a colour and a name


def _frames(roc: Axes, pr: Axes) -> None:
    roc.plot([0, 1], [0, 1], ":", color="#999999", linewidth=1)
    for f1 in (0.2, 0.4, 0.6, 0.8):
        sensitivity = np.linspace(f1 / (2 - f1), 1, 40)
        pr.plot(sensitivity, f1 * sensitivity / (2 * sensitivity - f1), ":", color="#999999", linewidth=1)
        pr.text(0.97, f1 / (2 - f1) - 0.02, f"F1 {f1}", size=7, color="#666666", ha="right", va="top")
    roc.set(xlabel="False positive rate", ylabel="Sensitivity", title="ROC")
    pr.set(xlabel="Sensitivity", ylabel="Precision", title="PR")
    for ax in (roc, pr):
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _precision(sensitivity: np.ndarray | float, false_rate: np.ndarray | float, prevalence: float) -> np.ndarray:
    return ratio(prevalence * sensitivity, prevalence * sensitivity + (1 - prevalence) * false_rate)


def _draw(roc: Axes, pr: Axes, line: Curve, prevalence: float, color: str, name: str = "") -> None:
    x, y = line.false_positive_rate, line.sensitivity
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, 2000)))  # as many points as a picture can show
    x, y = x[kept], y[kept]
    style = {"color": color, "linewidth": 1.3, "zorder": 3 if name else 2}
    roc.plot(x, y, label=name, **style)  # type: ignore[arg-type]
    precision = _precision(y, x, prevalence)
    pr.plot(y, np.r_[precision[1], precision[1:]], drawstyle="steps-pre", **style)  # type: ignore[arg-type]


def curves(run: Run, classes: Sequence[str]) -> Figure:
    """Each class against the rest. Among many classes, those with the lowest PR area are named and the rest grey."""
    test, names = run.test, class_labels(classes)
    lines = {index: curve(test.labels == index, test.scores[:, index]) for index in range(len(classes))}
    lines = {index: line for index, line in lines.items() if line.defined}
    named = sorted(sorted(lines, key=lambda index: lines[index].areas()[1])[:NAMED])
    colours = dict(zip(named, class_colours(len(named)), strict=True))
    fig, (roc, pr) = figure(1, 2, height=4.3)
    fig.suptitle(label(run.name))
    _frames(roc, pr)
    for index, line in lines.items():
        name = names[index] if index in named else ""
        _draw(roc, pr, line, line.hits[-1] / len(test.labels), colours.get(index, "#d5d5d5"), name)
    if named:
        fig.legend(loc="outside lower center", ncols=3 if max(map(len, names)) > 10 else 5)
    return fig


def operating_point(
    positive: np.ndarray, scores: np.ndarray, accepted: np.ndarray, title: str, prevalence: float | None = None
) -> Figure:
    """Where accepting these images lands on a class's curves, and its errors, at the test's prevalence or another."""
    prevalence = float(positive.mean()) if prevalence is None else prevalence
    sensitivity, false_rate = accepted[positive].mean(), accepted[~positive].mean()
    fig, (roc, pr, errors) = figure(1, 3, height=3.1, width_ratios=[3, 3, 2])
    fig.suptitle(title)
    _frames(roc, pr)
    _draw(roc, pr, curve(positive, scores), prevalence, "#222222")
    roc.plot(false_rate, sensitivity, "o", color="#d55e00", zorder=4)
    pr.plot(sensitivity, _precision(sensitivity, false_rate, prevalence), "o", color="#d55e00", zorder=4)
    counts = 1000 * np.nan_to_num([prevalence * (1 - sensitivity), (1 - prevalence) * false_rate])
    errors.bar_label(errors.bar(["misses", "false\nalarms"], counts, color="#d55e00"), fmt="%.1f")
    errors.set(title="Per 1,000 images", yticks=[], ylim=(0, 1.15 * max(1000 * prevalence, *counts)))
    return fig
