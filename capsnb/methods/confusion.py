"""The confusion matrix and its rates: which classes does a model get wrong, and what does it take them for?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from capsnb import checks
from capsnb.drawing import (
    Panels,
    Where,
    captioned,
    class_labels,
    class_ticks,
    draw_by_class,
    label,
    number_table,
    one_panel,
    styled,
)
from capsnb.evidence import Choice, Evidence
from capsnb.metrics.confusion import confusion_matrix
from capsnb.metrics.resampling import ratio
from capsnb.results import measured
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import option
from capsnb.selection import failure_warnings, once, pick_class, pick_classes, pick_model, require, rule_in_words
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", True
MOST_SHOWN = 20  # images of one cell
MEASURES = {
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "kappa": "Kappa",
    "macro_f0.5": "Macro F0.5",
    "macro_f1": "Macro F1",
    "macro_f2": "Macro F2",
}
RATES = ("sensitivity", "precision", "specificity")


def table(study: Evidence) -> pd.DataFrame:
    """Each model's measures of the whole matrix."""
    rows = {name: measures.overall(*MEASURES) for name, measures in measured(study).items()}
    caption = "Measures of the whole matrix, with 95% intervals. Averages skip any class with no test images."
    return number_table(rows, "model", caption, rule_in_words(study), headings=MEASURES, sideways=True)


def class_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """One model's rates for each class against the rest."""
    model = pick_model(study, study.core(), model)
    measures, keys = measured(study)[model], (*RATES, "accuracy", "f0.5", "f1", "f2")
    rows = {
        name: {"test_images": images} | {key: rates[key].value for key in keys}
        for name, images, rates in zip(study.classes, measures.support, measures.by_class(*keys), strict=True)
    }
    caption = f"Each class against the rest, for {model}. A dash is undefined, which is not the same as 0."
    return number_table(rows, "class", caption, rule_in_words(study, model))


def grade_table(study: Evidence) -> pd.DataFrame:
    """Where the classes are grades: each model's quadratic kappa, and its answers by their distance from the truth."""
    require(study.options.ordered, f"If the classes are grades, give {option('ordered')} to measure how far off it is")
    rows = {}
    for name, measures in measured(study).items():
        shares = {f"{distance:+} grades": share for distance, share in measures.by_distance.items()}
        rows[name] = measures.overall("quadratic_kappa") | shares
    caption = (
        "Kappa is 1 for no errors and 0 for luck. The other rows are the shares of answers so far above the truth."
    )
    return number_table(rows, "model", caption, rule_in_words(study), sideways=True)


def matrix_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """The counts of one model's first seed, with a row for each true class."""
    counts = _counts(study, pick_model(study, study.core(), model))
    return pd.DataFrame(counts, pd.Index(study.classes, name="true"), pd.Index(study.classes, name="predicted"))


def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """The confusion matrix of this model, or else of the first."""
    model = pick_model(study, study.core(), model)
    return captioned(
        draw_matrix(_counts(study, model), study.classes, model, ax),
        "Each cell off the diagonal is a class (the row) that is taken for another (the column).",
        "These counts are of the first seed." if len(study.core()[model]) > 1 else "",
        rule_in_words(study, model),
        title=f"Confusion matrix of {model}",
        warnings=failure_warnings(study.core()[model]),
        of=study,
    )


def plot_rates(study: Evidence, ax: Where = None, *, rate: str | None = None, classes: Sequence[str] = ()) -> Figure:
    """Sensitivity, precision and specificity, or one `rate`, for these `classes` or else for all."""
    per_class = {name: measures.by_class(*RATES) for name, measures in measured(study).items()}
    titles = {key: key.capitalize() for key in (RATES if rate is None else [choose("rate", rate, RATES)])}
    return captioned(
        draw_by_class(per_class, study.classes, titles, ax, pick_classes(study.classes, classes)),
        "Lines are 95% intervals, and the panels' scales differ.",
        "Where there is no dot, the rate is undefined.",
        rule_in_words(study),
        title="Rates by class",
        of=study,
    )


def plot_cell(study: Evidence, ax: Where = None, *, true: str, predicted: str, model: str | None = None) -> Figure:
    """The images of one true class that a model takes for one class, or their rows where there are no images."""
    model = pick_model(study, study.core(), model)
    test = study.core()[model][0].test
    place = pick_class(study.classes, true), pick_class(study.classes, predicted)
    rows = test.rows[(test.labels == place[0]) & (test.predicted == place[1])][:MOST_SHOWN]
    names = rows if study.ids is None else study.ids[rows]
    images, means = study.images(rows), None
    caption = f"Up to {MOST_SHOWN} images from the outlined cell."
    if images is None and study.card.means is not None:
        means = study.card.means[list(place)]
        caption = "The mean image of each of the two classes."
    elif images is None:
        caption = f"This lists up to {MOST_SHOWN} rows of the outlined cell."
    fig = draw_cell(_counts(study, model), study.classes, place, names, images, ax, means)
    return captioned(fig, caption, of=study)  # with no title, so that these cases are never saved for a paper


def cells(study: Evidence) -> dict[str, Choice]:
    """The choices of `plot_cell`, with the commonest mistakes first."""
    matrices = [_counts(study, model) for model in study.core()]
    total = np.sum(matrices, 0)

    def order(place: tuple[int, int]) -> tuple[bool, bool, int]:
        return place[0] == place[1], matrices[0][place] == 0, -total[place]

    places = sorted(((row, column) for row, column in np.argwhere(total)), key=order)
    classes, titles = study.classes, study.titles
    return {f"{titles[a]} → {titles[b]}": Choice(true=classes[a], predicted=classes[b]) for a, b in places}


@once
def findings(study: Evidence) -> list[Finding]:
    """The check of whether each model finds every class."""
    return checks.shown(study, "weak-class")


@styled
def draw_matrix(counts: np.ndarray, classes: Sequence[str], model: str, ax: Where = None) -> Figure:
    """Counts, written in where they fit, and shaded by their share of the row."""
    panels, panel = one_panel(ax, height=min(2.8 + 0.25 * len(classes), 7))
    panel.figure.colorbar(_shade(panel, counts), ax=panel, label="Share of the true class")
    panel.set_title(f"Confusion matrix of {label(model)}")
    class_ticks(panel, classes, "x")
    class_ticks(panel, classes, "y")
    if len(classes) * len(str(counts.max())) <= 60 and len(classes) <= 26:
        for row, column in np.argwhere(counts):
            ink = "white" if counts[row, column] > 0.4 * counts[row].sum() else "black"
            panel.text(column, row, counts[row, column], color=ink, ha="center", va="center", size=8, in_layout=False)
    return panels.figure


@styled
def draw_cell(
    counts: np.ndarray,
    classes: Sequence[str],
    place: tuple[int, int],
    rows: np.ndarray,
    images: np.ndarray | None,
    ax: Where = None,
    means: np.ndarray | None = None,
) -> Figure:
    """One cell of the matrix, beside the images of its `rows`, or else its classes' `means`, or else the rows' ids."""
    (true, predicted), names = place, class_labels(classes)
    panels = Panels(ax, 1, 2, main=1, height=3.4, width_ratios=[2, 3])
    left, right = panels.axes
    _shade(left, counts)
    left.add_patch(Rectangle((predicted - 0.5, true - 0.5), 1, 1, fill=False, color="#d55e00", lw=2, clip_on=False))
    left.set(xticks=[], yticks=[])
    right.set_axis_off()
    if not len(rows):
        right.text(0.5, 0.5, "This cell is empty.", ha="center", va="center")
    elif means is not None:
        framed = np.pad(means, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=255)
        right.imshow(np.hstack(list(framed)), cmap="gray", vmin=0, vmax=255)
        right.set_title("The mean of the true class, and of the predicted one", size=9)
    elif images is None:
        heading = "Rows, counting from 0:" if rows.dtype.kind == "i" else "Ids:"
        lines = [", ".join(label(row, 12) for row in rows[start : start + 4]) for start in range(0, len(rows), 4)]
        right.text(0.5, 0.5, "\n".join([heading, *lines]), ha="center", va="center", linespacing=1.8)
    else:
        framed = np.pad(images, [(0, MOST_SHOWN - len(images)), (1, 1), (1, 1), (0, 0)], constant_values=255)
        sheet = np.vstack([np.hstack(list(line)) for line in np.split(framed, 4)])
        right.imshow(sheet, cmap="gray", vmin=0, vmax=255)
    panels.title(f"True “{names[true]}”, predicted “{names[predicted]}”: {counts[place]:,} of {counts[true].sum():,}")
    return panels.figure


def _counts(study: Evidence, model: str) -> np.ndarray:
    test = study.core()[model][0].test
    return confusion_matrix(test.labels, test.predicted, len(study.classes))


def _shade(ax: Axes, counts: np.ndarray) -> AxesImage:
    ax.set(xlabel="Predicted class", ylabel="True class")
    rare_errors_show = PowerNorm(0.5, vmin=0, vmax=1)
    return ax.imshow(ratio(counts, counts.sum(1, keepdims=True)), cmap="Blues", norm=rare_errors_show, aspect="auto")
