"""Learning curves, and how accuracy follows the class shares."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsnb.evidence import Run
from capsnb.metrics.intervals import average
from capsnb.plots.style import colour, figure, label


def learning_curves(models: Mapping[str, Sequence[Run]]) -> Figure:
    """Accuracy and loss by epoch, with a row for each model, a line for each seed, and a dot on the kept epoch."""
    fig, axes = figure(len(models), 2, height=0.7 + 1.9 * len(models), squeeze=False)
    for row, (name, runs) in zip(axes, models.items(), strict=True):
        for ax, key in zip(row, ("accuracy", "loss"), strict=True):
            for run in runs:
                training, validation = run.history[key], run.history.get(f"val_{key}", [])
                ax.plot(range(1, len(training) + 1), training, ".--", color=colour(name), alpha=0.6, markersize=3)
                kept = [run.info["best_epoch"]] if validation and "best_epoch" in run.info else []
                ax.plot(range(1, len(validation) + 1), validation, "o-", color=colour(name), markevery=kept)
            ax.set(title=label(name), xlabel="Epoch", ylabel=key.capitalize())
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            ax.grid(True)
    fig.legend(axes[0, 0].lines[:2], ["training", "validation"], loc="outside upper right", ncols=2)
    return fig


def class_share(sensitivities: Mapping[str, np.ndarray], index: int, name: str, share: float) -> Figure:
    """Each model's accuracy if one class made up `share` of the images, and the others split the rest evenly."""
    fig, ax = figure(height=3.4)
    lines = [(model, float(average(np.delete(rates, index))), rates[index]) for model, rates in sensitivities.items()]
    for model, others, own in [*lines, ("", 0.0, 1.0)]:
        accuracy = (1 - share) * others + share * own
        text = f"{label(model) or 'always this class'}: {accuracy:.1%}"
        style = {"color": colour(model)} if model else {"color": "black", "linestyle": ":"}
        ax.plot([0, share, 1], [others, accuracy, own], marker="o", markevery=[1], label=text, **style)
    ax.axvline(share, color="#bbbbbb", linewidth=1, zorder=0)
    ax.set(xlabel=f"Share of “{label(name)}” among the images", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1.03))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return fig
