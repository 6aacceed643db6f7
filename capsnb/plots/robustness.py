"""Accuracy against magnitude, transformed images with each model's answers, and the runs behind them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsnb.evidence import Run
from capsnb.metrics.calibration import probabilities
from capsnb.metrics.robustness import AccuracyCurve
from capsnb.plots.style import class_labels, colour, figure, label
from capsnb.transforms import TRANSFORMATIONS, transform

Curves = Mapping[str, AccuracyCurve]


def settings(runs: Sequence[Run]) -> pd.DataFrame:
    """Each model's size and schedule, from its runs' specs."""
    rows = {}
    for run in runs:
        assert run.spec is not None
        model, training = run.spec.model, run.spec.training
        rows[run.name] = {
            "width": "yours" if model.own else f"{model.width:g}",
            "first stride": "yours" if model.own else model.stride,
            "parameters": f"{run.info['parameters']:,}" if "parameters" in run.info else "unknown",
            "epochs, at most": training.epochs,
            "images an epoch": "–" if model.pretrained else f"{training.images:,}" if training.images else "all",
            "seeds": run.spec.seed + 1,
            "test images": f"{len(run.test.rows):,}",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def summaries(found: Mapping[str, Curves], columns: Mapping[str, str]) -> pd.DataFrame:
    """Some of `AccuracyCurve.summary` for every curve, under the headings in `columns`."""
    rows = {(name, model): curve.summary() for name, models in found.items() for model, curve in models.items()}
    return pd.DataFrame({title: {row: str(rows[row][key]) for row in rows} for key, title in columns.items()})


def draw_curves(ax: Axes, models: Curves, name: str, sparse: bool) -> None:
    """A line and an interval for each model, over the trained values or the familiar range. Flagged ones are dotted."""
    kind = TRANSFORMATIONS[name]
    if sparse:
        ax.vlines(kind.sparse, 0, 1, color="#e3e3e3", linewidth=6, zorder=0)
    else:
        ax.axvspan(*kind.familiar, color="#ececec", zorder=0)
    for model, curve in models.items():
        low, high = zip(*((point.low, point.high) for point in curve.points()), strict=True)
        ax.fill_between(curve.magnitudes, low, high, color=colour(model), alpha=0.18, linewidth=0)
        style = ".:" if any(run.flag for run in curve.runs) else ".-"
        ax.plot(curve.magnitudes, curve.accuracy, style, color=colour(model), linewidth=1.3, markersize=4)
    ax.set(xlabel=f"{kind.title} ({kind.unit})", ylabel="Accuracy", ylim=(0, 1.02))


def accuracy_curves(found: Mapping[str, Curves], sparse: bool = False) -> Figure:
    fig, axes = figure(2, 2, sharey=True)
    for ax, (name, models) in zip(axes.flat, found.items(), strict=True):
        draw_curves(ax, models, name, sparse)
    _legend(fig, found["rotation"])
    return fig


def gallery(image: np.ndarray, magnitudes: Mapping[str, Sequence[float]]) -> Figure:
    """One image on its canvas: a row for each transformation, at these magnitudes."""
    longest = max(map(len, magnitudes.values()))
    fig, axes = figure(len(magnitudes), height=len(magnitudes) * (0.3 + min(0.9, 6 / longest)), squeeze=False)
    for ax, (name, sizes) in zip(axes.flat, magnitudes.items(), strict=True):
        _strip(ax, transform(np.repeat(image[None], len(sizes), 0), **{name: sizes}))  # type: ignore[arg-type]
        ax.set_xticks(range(len(sizes)), [f"{size:g}" for size in sizes])
        ax.set_ylabel(name, rotation=0, ha="right", va="center")
        ax.set_anchor("W")
    return fig


def answers(
    models: Curves, name: str, step: int, classes: Sequence[str], images: np.ndarray | None, sparse: bool = False
) -> Figure:
    """The curves with one magnitude marked, over the example `images` at that magnitude and each model's answers."""
    first, magnitude = next(iter(models.values())), TRANSFORMATIONS[name].grid[step]
    names = class_labels(classes, 13)
    places = first.probe.arrays["examples"][: 10 if max(map(len, names)) < 5 else 5]
    truth, slots = first.runs[0].test.labels[places], max(5, len(places))
    # Laid out in inches, so that each image stands over its column and nothing moves between frames
    side, rows = 6 / slots, 0.24 * len(models)
    fig = Figure(figsize=(7.2, height := 3.9 + side + rows))
    top, middle, bottom = (
        fig.add_axes((1 / 7.2, base / height, 6 / 7.2, tall / height))
        for base, tall in ((1.5 + rows + side, 2), (0.95 + rows, side), (0.9, rows))
    )
    fig.suptitle(f"{TRANSFORMATIONS[name].title}: {magnitude:g}")
    draw_curves(top, models, name, sparse)
    top.axvline(magnitude, color="#222222", linewidth=1)
    _legend(fig, models, "lower center")
    middle.set_axis_off()
    if images is not None:
        cropped = all(curve.runs[0].spec and curve.runs[0].spec.model.pretrained for curve in models.values())
        change: dict[str, Any] = {name: magnitude, "canvas": images.shape[1:] if cropped else None}
        _strip(middle, transform(images[: len(places)], **change))
    shades = []
    for row, curve in enumerate(models.values()):
        scores = curve.probe.arrays[f"{name}.scores"][step].astype(float)
        scores = probabilities(scores, "logits") if curve.runs[0].kind == "logits" else scores
        shades.append(scores[np.arange(len(places)), truth])
        for column, answer in enumerate(curve.probe.arrays[name][step, places]):
            text = names[answer] + (" ✗" if answer != truth[column] else "")
            bottom.text(column, row, text, ha="center", va="center", size=8, in_layout=False)
    bottom.imshow(shades, cmap="Blues", vmin=0, vmax=1.9, aspect="auto")
    bottom.set_yticks(range(len(models)), [label(model, 12) for model in models])
    bottom.set_xticks(range(len(places)), [names[true] for true in truth], fontsize=8)
    bottom.set_xlabel("True class")
    for ax in (middle, bottom):
        ax.set_xlim((len(places) - 1) / 2 + np.array([-0.5, 0.5]) * slots)
    return fig


def _strip(ax: Axes, images: np.ndarray) -> None:
    framed = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    ax.imshow(np.hstack(list(framed)), cmap="gray", vmin=0, vmax=255, extent=(-0.5, len(images) - 0.5, 0, 1))
    ax.set(yticks=[], frame_on=False)


def _legend(fig: Figure, models: Curves, place: str = "outside upper center") -> None:
    lines = [Line2D([], [], color=colour(model)) for model in models]
    fig.legend(lines, [label(model, 14) for model in models], loc=place, ncols=5)  # type: ignore[call-overload]
