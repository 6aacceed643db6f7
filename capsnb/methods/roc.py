"""ROC and PR curves: how well does a class's score separate it from the rest, and where should the line be drawn?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from capsnb.drawing import (
    Panels,
    Where,
    captioned,
    class_colours,
    class_labels,
    colours,
    draw_by_class,
    label,
    number_table,
    styled,
)
from capsnb.evidence import Choice, Evidence, Run
from capsnb.metrics import Estimate, Measures, over_seeds
from capsnb.metrics.curves import EVEN_PRECISION, Curve, area_draws, curve, ranked
from capsnb.metrics.resampling import average, averaged, class_sizes, has_validation, ratio, size_of, source
from capsnb.results import measured, results
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import each_in_words
from capsnb.selection import (
    any_finding,
    once,
    pick_class,
    pick_classes,
    questions,
    repeats_in_words,
    require,
    scored_models,
    scored_run,
)
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", True
CURVES = {"roc": "ROC", "pr": "PR"}
MeanCurve = tuple[np.ndarray, np.ndarray, float]  # across, up and the area
_SQUARE = {"xlim": (-0.03, 1.03), "ylim": (-0.03, 1.03), "xticks": [0, 0.5, 1], "yticks": [0, 0.5, 1]}
MOST_NAMED = 10  # classes that get a colour and a name
AREAS = {"roc_auc": "ROC area", "average_precision": "PR area", "equal_error_rate": "Equal error rate"}
_first_run = partial(scored_run, need="Curves need")


def applies(study: Evidence) -> bool:
    return bool(scored_models(study))


def answer(study: Evidence) -> str:
    """The models' areas, and the class that is hardest to separate, in words."""
    overall = _measured(study)
    weakest = next(iter(weakest_classes(study).values()))
    model, index = weakest["model"], pick_class(study.classes, weakest["positive_class"])
    own = overall[model].of_class(index, *AREAS)
    return (
        f"The ROC area is {each_in_words(((name, one['roc_auc'].value) for name, one in overall.items()), '.3f')}. "
        f"The hardest class is “{study.titles[index]}”, for which {model} has a ROC area of "
        f"{own['roc_auc'].value:.3f} and a PR area of {own['average_precision'].value:.3f}."
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each model's ROC area, PR area and two error rates, averaged over the classes."""
    rows, models = {}, scored_models(study)
    for name in _measured(study):
        rows[name] = measured(study)[name].overall(*AREAS, "half_total_error_rate")
    sources = " or ".join(dict.fromkeys(source(runs[0]) for runs in models.values()))
    return number_table(
        rows,
        "model",
        "With 95% intervals.",
        f"The PR area is that of “{_first_run(study, None).decision.name}”."
        if len(study.classes) == 2
        else "They are means over the classes that have test images.",
        f"The thresholds of the half total error rate come from {sources}.",
        headings=AREAS | {"half_total_error_rate": "Half total error rate"},
        sideways=True,
    )


def class_table(study: Evidence) -> pd.DataFrame:
    """Each model's areas for each class against the rest."""
    rows = {
        (model, name): areas
        for model, measures in _measured(study).items()
        for name, areas in zip(study.classes, measures.by_class(*AREAS), strict=True)
    }
    return number_table(rows, ["model", "class"], "With 95% intervals.", headings=AREAS)


def plot(study: Evidence, ax: Where = None, *, model: str | None = None, classes: Sequence[str] = ()) -> Figure:
    """The ROC and PR curves of one model's classes. With several models and none named, a curve for each model."""
    guides = "Dotted lines mark guessing on the left, and equal F1 on the right."
    if model is None and not classes and len(scored_models(study)) > 1:
        fig = draw_models(_mean_curves(study), tuple(CURVES), ax)
        return captioned(fig, *_about_the_curves(study), guides, title="ROC and PR curves of all models", of=study)
    return captioned(
        draw_curves(_first_run(study, model), study.classes, ax, pick_classes(study.classes, classes)),
        "Each class against the rest. A rare class can sag on the right and still look fine on the left.",
        guides,
        "Only the ten classes with the lowest PR area are named." if len(study.classes) > 10 else "",
        title=f"ROC and PR curves of {_first_run(study, model).name}",
        of=study,
    )


def plot_models(study: Evidence, ax: Where = None, *, kind: str = "roc") -> Figure:
    """One `kind` of curve, "roc" or "pr", for every model, with the areas in the legend."""
    fig = draw_models(_mean_curves(study), (choose("kind", kind, CURVES),), ax)
    guide = "The dotted line is guessing." if kind == "roc" else "Dotted lines join points of equal F1."
    return captioned(fig, *_about_the_curves(study), guide, title=f"{CURVES[kind]} curves on the test cases", of=study)


def plot_areas(study: Evidence, ax: Where = None, *, measure: str | None = None, classes: Sequence[str] = ()) -> Figure:
    """The ROC area, PR area and equal error rate, or one `measure`, for these `classes` or else for all."""
    titles = {measure: AREAS[choose("measure", measure, AREAS)]} if measure else AREAS
    per_class = {name: measures.by_class(*AREAS) for name, measures in _measured(study).items()}
    caption = "Each class's areas, with 95% intervals. The scales differ, and a lower equal error rate is better."
    return captioned(
        draw_by_class(per_class, study.classes, titles, ax, pick_classes(study.classes, classes)),
        caption,
        title="ROC and PR areas by class",
        of=study,
    )


def plot_costs(
    study: Evidence,
    ax: Where = None,
    *,
    positive_class: str,
    cost_of_a_miss: float = 10,
    prevalence: float = 0.1,
    model: str | None = None,
) -> Figure:
    """The cheapest threshold if a miss costs this many false alarms, and the class has this prevalence."""
    run, index = _first_run(study, model), pick_class(study.classes, positive_class)
    positive = run.test.labels == index
    share = positive.mean()
    weight = prevalence / (1 - prevalence) * (1 - share) / share  # how many positives each one here stands for
    run = ranked(run)
    chooser, scores = (run.validation if has_validation(run) else None) or run.test, run.test.scores[:, index]
    cut = curve(chooser.labels == index, chooser.scores[:, index]).threshold(cost_of_a_miss * weight)
    passed = scores.astype(float) >= cut
    outcome = f"accept from a score of {expit(cut) if run.kind == 'logits' else cut:.2f}"
    title = f"“{label(study.titles[index])}” at {100 * prevalence:g}%, and a miss costs {cost_of_a_miss:g}: "
    title += outcome if passed.any() else "accept nothing"
    if np.isnan(cut):
        title = f"Too few images of “{label(study.titles[index])}” to choose a threshold"
    return captioned(
        draw_operating_point(positive, scores, passed, title, prevalence, ax),
        "The dot is the cheapest threshold, seen on both curves. The more a miss costs, the lower that threshold lies.",
        title="The cheapest threshold",
        of=study,
    )


def weakest_classes(study: Evidence) -> dict[str, Choice]:
    """The choices of `plot_costs`, with the lowest PR area first."""
    areas = class_table(study)["average_precision"].dropna().sort_values(kind="stable")
    choices = {f"{name} ({model})": Choice(model=model, positive_class=name) for model, name in areas.index}
    return require(choices, "Curves need test images of at least two classes")


@once
def findings(study: Evidence) -> list[Finding]:
    """M6: whether PR curves show weak small classes that ROC curves hide, and not only that they are small."""
    tests = {
        "M6": ("average_precision", "PR curves show a weakness in the small classes of {} that ROC curves hide"),
        "M6-control": (EVEN_PRECISION, "The small classes of {} stay weaker in PR area when all are made one size"),
    }
    claims = [
        Claim(
            f"{key}-{name}",
            text.format(name),
            {name: runs},
            partial(_hidden_weakness, area, study.repeats()),
            measure="the large classes’ lead in PR area, less any lead in ROC area,",
            note="A small class has fewer test images than the average class.",
            skip=_obstacle(runs[0]),
            borrowed=repeats_in_words(study),
            paper=True,
        )
        for name, runs in study.core().items()
        for key, (area, text) in tests.items()
    ]
    return judge(study, STUDY, claims)


@styled
def draw_curves(run: Run, classes: Sequence[str], ax: Where = None, only: Sequence[int] = ()) -> Figure:
    """Each class against the rest. Among many classes, those with the lowest PR area are named and the rest grey."""
    lines, names = _class_curves(run), class_labels(classes)
    lines = {index: line for index, line in lines.items() if index in only or not only}
    weakest_first = sorted(lines, key=lambda index: lines[index].areas()[1])
    named = sorted(weakest_first[:MOST_NAMED])
    tints = dict(zip(named, class_colours(len(named)), strict=True))
    panels = Panels(ax, 1, 2, height=4.3)
    roc, pr = panels.axes
    _draw_frames(roc, pr)
    for index, line in lines.items():
        name = names[index] if index in named else ""
        _draw_line(roc, pr, line, line.hits[-1] / len(run.test.labels), tints.get(index, "#d5d5d5"), name)
    panels.title(label(run.name))
    if named:
        columns = 3 if max(map(len, names)) > 10 else 5
        panels.legend("outside lower center", ncols=columns)
    return panels.figure


@styled
def draw_models(models: Mapping[str, Mapping[str, MeanCurve]], kinds: Sequence[str], ax: Where = None) -> Figure:
    """A panel for each kind of curve, with each model's."""
    panels, tints = Panels(ax, 1, len(kinds), width=3.6 * len(kinds), height=3.6), colours(models)
    for panel, kind in zip(panels.axes, kinds, strict=True):
        (_draw_roc_frame if kind == "roc" else _draw_pr_frame)(panel)
        for (name, curves), dashes in zip(models.items(), cycle(["-", "--", "-."]), strict=False):
            x, y, area = curves[kind]
            panel.plot(x, y, dashes, color=tints[name], linewidth=1.3, label=f"{label(name, 20)}: {area:.3f}")
        key = panel.legend(loc="lower right" if kind == "roc" else "lower left", title="Area", fontsize=8, frameon=True)
        key.get_frame().set(linewidth=0, alpha=0.9)
        if len(kinds) == 1:  # a journal prints the caption instead
            panel.set_title("")
    return panels.figure


@styled
def draw_operating_point(
    positive: np.ndarray,
    scores: np.ndarray,
    accepted: np.ndarray,
    title: str,
    prevalence: float | None = None,
    ax: Where = None,
) -> Figure:
    """Where accepting these images lands on a class's curves, and its errors, at the test's prevalence or another."""
    prevalence = float(positive.mean()) if prevalence is None else prevalence
    sensitivity, false_rate = accepted[positive].mean(), accepted[~positive].mean()
    panels = Panels(ax, 1, 3, height=3.1, width_ratios=[3, 3, 2])
    roc, pr, errors = panels.axes
    _draw_frames(roc, pr)
    _draw_line(roc, pr, curve(positive, scores), prevalence, "#222222")
    roc.plot(false_rate, sensitivity, "o", color="#d55e00", zorder=4)
    pr.plot(sensitivity, _precision(sensitivity, false_rate, prevalence), "o", color="#d55e00", zorder=4)
    counts = 1000 * np.nan_to_num([prevalence * (1 - sensitivity), (1 - prevalence) * false_rate])
    errors.bar_label(errors.bar(["misses", "false\nalarms"], counts, color="#d55e00"), fmt="%.1f")
    errors.set(title="Per 1,000 images", yticks=[], ylim=(0, 1.15 * max(1000 * prevalence, *counts)))
    panels.title(title)
    return panels.figure


@once
def _mean_curves(study: Evidence) -> dict[str, dict[str, MeanCurve]]:
    """By the model and the kind. Each is the mean over seeds, and over the findings or over more than two classes."""
    grid, found = np.linspace(0, 1, 501), {}
    overall = {(row.model, row.measure): row.estimate.value for row in results(study) if row.is_overall}
    for name in require(scored_models(any_finding(study)), "Curves need scores, and only answers were given"):
        lines = [
            line
            for own in questions(study)
            for run in own.core()[name]
            for index, line in _class_curves(run).items()
            if len(own.classes) > 2 or index == _class_that_matters(run)
        ]
        if lines:
            sensitivity = np.mean([np.interp(grid, line.false_positive_rate, line.sensitivity) for line in lines], 0)
            precision = np.mean([line.precision[np.searchsorted(line.sensitivity, grid[1:])] for line in lines], 0)
            found[name] = {
                "roc": (np.r_[0, grid], np.r_[0, sensitivity], overall[name, "roc_auc"]),
                "pr": (grid[1:], precision, overall[name, "average_precision"]),
            }
    return found


def _class_that_matters(run: Run) -> int:
    return 1 if run.decision.index is None else run.decision.index


def _about_the_curves(study: Evidence) -> Iterator[str]:
    models = any_finding(study).core().values()
    if study.by_finding() or len(study.classes) > 2:
        yield f"Each is the mean of the curves of the {'findings' if study.by_finding() else 'classes'}."
    else:
        yield f"The positive class is “{study.titles[_class_that_matters(next(iter(models))[0])]}”."
    yield "Curves and areas are means over seeds." if any(len(runs) > 1 for runs in models) else ""


def _measured(study: Evidence) -> dict[str, Measures]:
    _first_run(study, None)  # some model must have scores
    return {name: measured(study)[name] for name in scored_models(study)}


def _class_curves(run: Run) -> dict[int, Curve]:
    """By the class's index. A class needs both its own test images and others."""
    lines = {index: curve(run.test.labels == index, scores) for index, scores in enumerate(ranked(run).test.scores.T)}
    return {index: line for index, line in lines.items() if line.defined}


def _draw_frames(roc: Axes, pr: Axes) -> None:
    _draw_roc_frame(roc)
    _draw_pr_frame(pr)


def _draw_roc_frame(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], ":", color="#999999", linewidth=1)
    ax.set(xlabel="False positive rate", ylabel="Sensitivity", title="ROC", **_SQUARE)


def _draw_pr_frame(ax: Axes) -> None:
    for f1 in (0.2, 0.4, 0.6, 0.8):
        sensitivity = np.linspace(f1 / (2 - f1), 1, 40)
        ax.plot(sensitivity, f1 * sensitivity / (2 * sensitivity - f1), ":", color="#999999", linewidth=1)
        ax.text(0.97, f1 / (2 - f1) - 0.02, f"F1 {f1}", size=7, color="#666666", ha="right", va="top")
    ax.set(xlabel="Sensitivity", ylabel="Precision", title="PR", **_SQUARE)


def _draw_line(roc: Axes, pr: Axes, line: Curve, prevalence: float, color: str, name: str = "") -> None:
    x, y = line.false_positive_rate, line.sensitivity
    kept = np.unique(np.searchsorted(x + y, np.linspace(0, 2, 2000)))  # as many points as a picture can show
    x, y = x[kept], y[kept]
    style: dict[str, Any] = {"color": color, "linewidth": 1.3, "zorder": 3 if name else 2}
    roc.plot(x, y, label=name, **style)
    precision = _precision(y, x, prevalence)
    pr.plot(y, np.r_[precision[1], precision[1:]], drawstyle="steps-pre", **style)


def _precision(sensitivity: np.ndarray | float, false_rate: np.ndarray | float, prevalence: float) -> np.ndarray:
    return ratio(prevalence * sensitivity, prevalence * sensitivity + (1 - prevalence) * false_rate)


def _obstacle(run: Run) -> str:
    if run.kind == "labels":
        return "curves need scores, and only predicted labels were given"
    _, support = np.unique(run.test.labels, return_counts=True)
    return "no class is twice the size of another" if support.max() < 2 * support.min() else ""


def _hidden_weakness(pr_area: str, repeats: list[list[Run]], runs: Sequence[Run]) -> Estimate:
    test = runs[0].test
    present, support = np.unique(test.labels, return_counts=True)
    small, large = present[support < support.mean()], present[support >= support.mean()]

    def large_minus_small(run: Run, area: str) -> np.ndarray:
        draws = area_draws(ranked(run).test, area)
        return average(draws[:, large]) - average(draws[:, small])

    def hidden(run: Run) -> np.ndarray:
        return large_minus_small(run, pr_area) - np.maximum(large_minus_small(run, "roc_auc"), 0)

    sizes = class_sizes(test.labels, test.scores.shape[1], test.groups)
    size = averaged([sizes[index] for index in small]).within(size_of(test))
    copies = [seeds for seeds in repeats if len(runs) == 1 and seeds[0].name == runs[0].name]
    return over_seeds([hidden(run) for run in runs], [[hidden(run)[0] for run in seeds] for seeds in copies], size)
