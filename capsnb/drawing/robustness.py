"""What the chapters on biased data share: accuracy against magnitude, transformed images, and the runs behind them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsnb.drawing.labels import class_labels, label
from capsnb.drawing.panels import Panels, Where
from capsnb.drawing.style import colours, styled
from capsnb.drawing.tables import number_table
from capsnb.evidence import Run
from capsnb.metrics.calibration import probabilities
from capsnb.metrics.retrained import spec_of
from capsnb.metrics.robustness import AccuracyCurve
from capsnb.specs import ModelSpec
from capsnb.transforms import TRANSFORMATIONS, transform

Curves = Mapping[str, AccuracyCurve]  # by model


def run_table(runs: Sequence[Run], *caption: str, warnings: Sequence[str] = ()) -> pd.DataFrame:
    """Each model's size and schedule, from its runs' specs. What isn't known of a user's model is undefined."""
    rows = {}
    for run in runs:
        spec = spec_of(run)
        ours = spec.model if isinstance(spec.model, ModelSpec) else None
        rows[run.name] = {
            "width": ours.width if ours else np.nan,
            "first_stride": ours.stride if ours else np.nan,
            "parameters": run.info.get("parameters", np.nan),
            "most_epochs": spec.training.epochs or np.nan,
            "images_an_epoch": spec.training.images or sum(run.info.get("train_counts", [np.nan])),
            "seeds": spec.seed + 1,
            "test_images": len(run.test.rows),
        }
    formats = {"width": "g", "first_stride": "g", "most_epochs": "g", "parameters": ",.0f", "images_an_epoch": ",.0f"}
    headings = {"most_epochs": "epochs, at most"}
    return number_table(rows, "model", *caption, headings=headings, formats=formats, warnings=warnings)


def curve_table(found: Mapping[str, Curves], columns: Mapping[str, str], caption: str = "") -> pd.DataFrame:
    """Some of `AccuracyCurve.summary` for every curve, under the headings in `columns`."""
    rows = {}
    for name, models in found.items():
        for model, curve in models.items():
            summary = curve.summary()
            rows[name, model] = {key: summary[key] for key in columns}
    return number_table(rows, ["transformation", "model"], caption, headings=columns)


@styled
def draw_accuracy_curves(found: Mapping[str, Curves], sparse: bool = False, ax: Where = None) -> Figure:
    """A panel for each transformation: all four, or one."""
    side = 2 if len(found) > 1 else 1
    panels = Panels(ax, side, side, sharey=True)
    for panel, (name, models) in zip(panels.axes, found.items(), strict=True):
        _draw_curves(panel, models, name, sparse)
    panels.legend("outside upper center", _key(next(iter(found.values()))), ncols=5)
    return panels.figure


@styled
def draw_magnitudes(image: np.ndarray, magnitudes: Mapping[str, Sequence[float]], ax: Where = None) -> Figure:
    """One image on its canvas: a row for each transformation, at these magnitudes."""
    longest = max(map(len, magnitudes.values()))
    panels = Panels(ax, len(magnitudes), height=len(magnitudes) * (0.3 + min(0.9, 6 / longest)))
    for panel, (name, sizes) in zip(panels.axes, magnitudes.items(), strict=True):
        change: dict[str, Any] = {name: sizes}
        _draw_strip(panel, transform(np.repeat(image[None], len(sizes), 0), **change))
        panel.set_xticks(range(len(sizes)), [f"{size:g}" for size in sizes])
        panel.set_ylabel(name, rotation=0, ha="right", va="center")
        panel.set_anchor("W")
    return panels.figure


@styled
def draw_answers(
    models: Curves,
    name: str,
    step: int,
    classes: Sequence[str],
    images: np.ndarray | None,
    sparse: bool = False,
    ax: Where = None,
) -> Figure:
    """The curves with one magnitude marked, over the example `images` at that magnitude and each model's answers."""
    magnitude, names = TRANSFORMATIONS[name].grid[step], class_labels(classes, 13)
    places = next(iter(models.values())).probe.arrays["examples"][: 10 if max(map(len, names)) < 5 else 5]
    slots = max(5, len(places))
    panels = _stacked_panels(ax, image_side=6 / slots, answers_height=0.24 * len(models))
    top, middle, bottom = panels.axes

    _draw_curves(top, models, name, sparse)
    top.axvline(magnitude, color="#222222", linewidth=1)
    middle.set_axis_off()
    if images is not None:
        cropped = all(spec_of(curve.runs[0]).model.pretrained for curve in models.values())
        change: dict[str, Any] = {name: magnitude, "canvas": images.shape[1:] if cropped else None}
        _draw_strip(middle, transform(images[: len(places)], **change))
    _draw_answer_grid(bottom, models, name, step, places, names)
    for panel in (middle, bottom):
        panel.set_xlim((len(places) - 1 - slots) / 2, (len(places) - 1 + slots) / 2)
    panels.title(f"{TRANSFORMATIONS[name].title}: {magnitude:g}")
    panels.legend("lower center", _key(models), ncols=5)
    return panels.figure


def _stacked_panels(ax: Where, image_side: float, answers_height: float) -> Panels:
    """Laid out in inches, so that each image stands over its column and nothing moves between frames."""
    height = 3.9 + image_side + answers_height
    panels = Panels(ax, 3, height=height)
    if ax is None:
        panels.figure.set_layout_engine("none")
        bases = (1.5 + answers_height + image_side, 0.95 + answers_height, 0.9)
        for panel, base, tall in zip(panels.axes, bases, (2, image_side, answers_height), strict=True):
            panel.set_position((1 / 7.2, base / height, 6 / 7.2, tall / height))
    return panels


def _draw_curves(ax: Axes, models: Curves, name: str, sparse: bool) -> None:
    """A line and an interval for each model, over the trained values or the familiar range. Flagged ones are dotted."""
    kind, tints = TRANSFORMATIONS[name], colours(models)
    if sparse:
        ax.vlines(kind.sparse, 0, 1, color="#e3e3e3", linewidth=6, zorder=0)
    else:
        ax.axvspan(*kind.familiar, color="#ececec", zorder=0)
    for model, curve in models.items():
        low, high = zip(*((point.low, point.high) for point in curve.points()), strict=True)
        ax.fill_between(curve.magnitudes, low, high, color=tints[model], alpha=0.18, linewidth=0)
        style = ".:" if any(run.flag for run in curve.runs) else ".-"
        ax.plot(curve.magnitudes, curve.accuracy, style, color=tints[model], linewidth=1.3, markersize=4)
    ax.set(xlabel=f"{kind.title} ({kind.unit})", ylabel="Accuracy", ylim=(0, 1.02))


def _draw_strip(ax: Axes, images: np.ndarray) -> None:
    framed = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=255)
    ax.imshow(np.hstack(list(framed)), cmap="gray", vmin=0, vmax=255, extent=(-0.5, len(images) - 0.5, 0, 1))
    ax.set(yticks=[], frame_on=False)


def _draw_answer_grid(ax: Axes, models: Curves, name: str, step: int, places: np.ndarray, classes: list[str]) -> None:
    """Each model's answer for each example, shaded by its score for the true class."""
    truth, shades = next(iter(models.values())).runs[0].test.labels[places], []
    for row, curve in enumerate(models.values()):
        scores = curve.probe.arrays[f"{name}.scores"][step].astype(float)
        scores = probabilities(scores, "logits") if curve.runs[0].kind == "logits" else scores
        shades.append(scores[np.arange(len(places)), truth])
        for column, answer in enumerate(curve.probe.arrays[name][step, places]):
            text = classes[answer] + (" ✗" if answer != truth[column] else "")
            ax.text(column, row, text, ha="center", va="center", size=8, in_layout=False)
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1.9, aspect="auto")
    ax.set_yticks(range(len(models)), [label(model, 12) for model in models])
    ax.set_xticks(range(len(places)), [classes[true] for true in truth], fontsize=8)
    ax.set_xlabel("True class")


def _key(models: Curves) -> dict[str, Line2D]:
    tints = colours(models)
    return {
        name: Line2D([], [], color=tints[model])
        for model, name in zip(models, class_labels(list(models), 14), strict=True)
    }
