"""Several findings in one image. Each is a question of two classes, and this sets their answers side by side."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb import results
from capsnb.drawing import Where, captioned, label, number_table, one_panel, styled
from capsnb.evidence import EVERY_DIGIT, Evidence, Run
from capsnb.methods import calibration, roc, subgroups
from capsnb.metrics import Estimate
from capsnb.results.table import MEAN_INTERVALS, mean_differences, mean_of
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import each_in_words
from capsnb.selection import best_model, once, require
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", True
MEASURES = {
    "prevalence": "Prevalence",
    "roc_auc": "ROC area",
    "average_precision": "PR area",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
}
VIEWS: dict[str, Callable[..., Figure]] = {
    "curves": roc.plot,
    "calibration": calibration.plot_class,
    "subgroups": subgroups.plot,
}


def applies(study: Evidence) -> bool:
    return bool(study.by_finding())


def estimates(study: Evidence, model: str) -> dict[str | None, dict[str, Estimate]]:
    """By the finding and the measure. Their means come last, under None."""
    each = {
        finding: results.measured(own)[model].of_class(own.classes.index(finding), *MEASURES)
        for finding, own in _each(study).items()
    }
    means = {name: mean_of(found[name] for found in each.values()) for name in MEASURES}
    return dict([*each.items(), (None, means)])


def threshold(run: Run) -> float:
    return 0.5 if run.decision.threshold is None else run.decision.threshold


def answer(study: Evidence) -> str:
    """The best model's mean ROC area, and the findings that it finds least and most, in words."""
    model = best_model(study)
    found = table(study, model)["sensitivity"].iloc[:-1].dropna().sort_values()
    ends = each_in_words(((f"“{name}”", share) for name, share in found.iloc[[0, -1]].items()), ".0%")
    area = estimates(study, model)[None]["roc_auc"].value
    return f"The mean ROC area of {model} is {area:.2f}. The share that it finds lies between {ends}."


def table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """One model's measures for each finding, at that finding's own threshold, and their means."""
    model = choose("model", model or best_model(study), study.models)
    thresholds: dict[str | None, float] = {name: threshold(own.core()[model][0]) for name, own in _each(study).items()}
    rows = {
        finding or "mean": {"threshold": thresholds.get(finding, np.nan)} | {key: found[key] for key in MEASURES}
        for finding, found in estimates(study, model).items()
    }
    formats = dict.fromkeys(("sensitivity", "specificity", "precision"), ".0%") | {
        "prevalence": ".1%",
        "roc_auc": ".2f",
        "average_precision": ".2f",
        "threshold": EVERY_DIGIT,
    }
    caption = f"The findings of {model}: threshold, prevalence, areas, sensitivity, specificity and precision."
    headings = MEASURES | {"threshold": "Threshold", "sensitivity": "Found", "specificity": "Cleared"}
    return number_table(rows, "finding", caption, MEAN_INTERVALS, headings=headings, formats=formats)


@styled
def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """The share of each finding that is found, in each subgroup."""
    model, rows = choose("model", model or best_model(study), study.models), {}
    for finding, own in _each(study).items():
        index = own.classes.index(finding)
        places = {subgroups.EVERYONE: results.measured(own)[model]} | results.by_subgroup(own)[model]
        rows[finding] = {key: (one["sensitivity", index], one.support[index]) for key, one in places.items()}
    columns = list(dict.fromkeys(key for places in rows.values() for key in places))
    cells = [[places.get(key, (Estimate(np.nan), 0)) for key in columns] for places in rows.values()]
    panels, panel = one_panel(ax, height=2.2 + 0.26 * len(rows))
    shades = panel.imshow(
        [[rate.value for rate, _ in row] for row in cells], cmap="Blues", vmin=0, vmax=1, aspect="auto"
    )
    for (row, column), _ in np.ndenumerate(np.zeros((len(rows), len(columns) * (len(columns) <= 24)))):
        (rate, cases), (overall, _) = cells[row][column], cells[row][0]
        weight, ink = "bold" if rate.high < overall.low else "normal", "white" if rate.value > 0.6 else "black"
        text = (f"{100 * rate.value:.0f}" if cases >= 20 else f"({100 * rate.value:.0f})") if cases else ""
        panel.text(
            column,
            row,
            text + ("▼" if weight == "bold" else ""),
            ha="center",
            va="center",
            color=ink,
            size=8,
            weight=weight,
        )
    panel.set_yticks(range(len(rows)), [label(finding, 22) for finding in rows])
    names = [f"{label(column, 16)}: {label(value, 14)}" for column, value in columns]
    panel.set_xticks(range(len(columns)), names, rotation=40, ha="right", rotation_mode="anchor")
    panel.figure.colorbar(shades, ax=panel, label="Share found", format=PercentFormatter(1))
    panel.set_title(label(model))
    return captioned(
        panels.figure,
        "The percentage of each finding that is found. ▼ marks a subgroup that lies clearly below the first column,",
        "and brackets one with fewer than 20 cases.",
        title=f"Findings by subgroup, for {model}",
        of=study,
    )


def plot_finding(study: Evidence, ax: Where = None, *, finding: str, view: str = "curves") -> Figure:
    """One finding of the best model, in one of `VIEWS`."""
    own = _each(study)[choose("finding", finding, _each(study))]
    return VIEWS[choose("view", view, VIEWS)](own, ax, model=best_model(study))


@once
def findings(study: Evidence) -> list[Finding]:
    """For each pair of models, whether the first has the higher mean ROC area."""
    cores = (own.core() for own in _each(study).values())  # a rare finding may never be reported, which is no failure
    first = min(cores, key=lambda models: any(run.flag for runs in models.values() for run in runs))
    claims = [
        Claim(
            f"{a}-beats-{b}",
            f"{a} has a higher mean ROC area than {b}",
            {name: first[name] for name in (a, b)},
            gap,
            architecture=False,
            otherwise=f"{a} has a lower mean ROC area than {b}",
        )
        for (a, b), gap in mean_differences(study).items()
    ]
    return judge(study, STUDY, claims)


def _each(study: Evidence) -> Mapping[str, Evidence]:
    return require(
        study.by_finding(), "This is for data with several findings in one image, and here each has one class"
    )
