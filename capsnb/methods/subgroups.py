"""Subgroups and other sources: is there a hospital, an age band or a camera for which a model fails?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb import checks
from capsnb.checks.errors import at_which_threshold
from capsnb.drawing import (
    Panels,
    Where,
    captioned,
    colours,
    draw_by_class,
    draw_estimates,
    label,
    number_table,
    one_panel,
    styled,
)
from capsnb.evidence import Choice, Evidence
from capsnb.metrics import Estimate, Measures
from capsnb.results import Subgroup, by_source, by_subgroup, measured, unset
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import listed, option
from capsnb.selection import best_model, class_to_show, once, pick_model, require, rule_in_words, subgroups_of
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", True
MEASURES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
OF_A_CLASS = {
    "sensitivity": "Share of “{}” found",
    "specificity": "Share without “{}” cleared",
    "roc_auc": "ROC area of “{}”",
}
EVERYONE, ELSEWHERE = ("all", "test rows"), "other source"
NO_COLUMNS = "There is no column to divide the test rows by. Add one such as site, sex or age to the table."


def applies(study: Evidence) -> bool:
    return bool(columns(study) or study.external())


def columns(study: Evidence) -> dict[str, pd.Categorical]:
    """Every row's subgroup, in each column that was asked for, or else in each that could describe the cases."""
    return subgroups_of(study).columns


def unused_columns(study: Evidence) -> list[str]:
    """A note on each reason for which some columns are no subgroups."""
    names: dict[str, list[str]] = {}
    for name, reason in subgroups_of(study).left_out.items():
        names.setdefault(reason, []).append(name)
    return [f"Not used as a subgroup, since {reason}: {listed(found)}." for reason, found in names.items()]


def table(study: Evidence) -> pd.DataFrame:
    """Each model's accuracy and balanced accuracy on all its test rows, on each subgroup and on each other source."""
    rows = {
        (name, *subgroup): {"rows": found.rows} | found.overall(*MEASURES)
        for name, subgroups in _with_sources(study).items()
        for subgroup, found in subgroups.items()
    }
    caption = "With 95% intervals, each taken alone. Balanced accuracy skips the classes that a subgroup lacks."
    return number_table(rows, ["model", "column", "subgroup"], caption, _rule(study), headings=MEASURES)


def class_table(study: Evidence, of_class: str | None = None, model: str | None = None) -> pd.DataFrame:
    """One class's rates and ROC area in each subgroup and source. By default it is the class that matters."""
    model = pick_model(study, study.core(), model or best_model(study))
    index = class_to_show(study, study.core()[model][0], of_class)
    rows = {
        subgroup: {"cases": found.support[index]}
        | found.of_class(index, "sensitivity", "precision", "specificity", "roc_auc")
        for subgroup, found in _with_sources(study)[model].items()
    }
    caption = f"“{study.titles[index]}” against the rest, for {model}, with 95% intervals."
    return number_table(rows, ["column", "subgroup"], caption, _rule(study, model), headings={"roc_auc": "ROC area"})


def plot(
    study: Evidence,
    ax: Where = None,
    *,
    model: str | None = None,
    measure: str | None = None,
    of_class: str | None = None,
) -> Figure:
    """Every subgroup and source on one axis, for this model or else the best.

    `measure` is `accuracy` or `balanced_accuracy`, or for a class `sensitivity`, `specificity` or `roc_auc`. By default
    it is the sensitivity if a class is named or matters, and otherwise the accuracy.
    """
    model = pick_model(study, study.core(), model or best_model(study))
    run = study.core()[model][0]
    measure = choose(
        "measure", measure or ("sensitivity" if of_class or run.decision.name else "accuracy"), MEASURES | OF_A_CLASS
    )
    index = class_to_show(study, run, of_class)
    title = (MEASURES | OF_A_CLASS)[measure].format(study.titles[index])
    rows = {
        subgroup: (found[measure], found.rows)
        if measure in MEASURES
        else (found[measure, index], found.support[index] if measure == "sensitivity" else found.rows)
        for subgroup, found in _with_sources(study)[model].items()
    }
    return captioned(
        draw_subgroups(rows, title, model, ax),
        "A line wholly to the left of the dotted one is a weak subgroup. Lines are 95% intervals, each taken alone,",
        "so among many a few will stray by chance. The number of cases behind each is in brackets.",
        _rule(study, model),
        "" if columns(study) else NO_COLUMNS,
        title=f"{title} by subgroup, for {model}",
        of=study,
    )


@styled
def plot_compared(
    study: Evidence, ax: Where = None, *, model: str | None = None, of_class: str | None = None
) -> Figure:
    """What the checks compare in each subgroup and source: a class's share found, its false alarms and its area."""
    model = pick_model(study, study.core(), model or best_model(study))
    at_one_threshold, own = unset.compared(study)[model], _with_sources(study)[model]
    index = class_to_show(study, study.core()[model][0], of_class)
    places = [at_one_threshold.whole, *at_one_threshold.subgroups.values(), *at_one_threshold.sources.values()]
    columns = {
        "Found": [measures["sensitivity", index] for measures in places],
        "False alarms": [measures["specificity", index].scaled(-1, 1) for measures in places],
        "ROC area": [measures["roc_auc", index] for measures in own.values()],
    }
    columns = {title: values for title, values in columns.items() if np.isfinite(values[0].value)}
    require(columns, f"There are no test rows of “{study.titles[index]}” to compare")
    panels = Panels(ax, 1, len(columns), height=min(1.1 + 0.24 * len(own), 30), sharey=True)
    for panel, (title, values) in zip(panels.axes, columns.items(), strict=True):
        _draw_dots(panel, list(own), values, model)
        panel.set_title(title)
        panel.locator_params("x", nbins=3)
        if title != "ROC area":
            panel.xaxis.set_major_formatter(PercentFormatter(1))
    _name_rows(panels.axes[0], {key: measures.support[index] for key, measures in own.items()})
    return captioned(
        panels.figure,
        f"“{study.titles[index]}” in each subgroup, with its number of cases.",
        "The dotted lines are for all the test rows, and the others are 95% intervals.",
        *(at_which_threshold(study, places[0].runs[0]) or [_rule(study, model)]),
        title=f"{study.titles[index]} by subgroup, as the checks compare {model}",
        of=study,
    )


def plot_sources(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """Each class's sensitivity on the test rows and on each other source."""
    require(study.external(), f"There is no data from another source. Give some with {option('external')}")
    model = pick_model(study, study.core(), model or best_model(study))
    sources = {
        key[1]: found.by_class("sensitivity")
        for key, found in _with_sources(study)[model].items()
        if key[0] in ("all", ELSEWHERE)
    }
    notes = [f"{name}: {note}" for name, source in study.external().items() for note in source.notes]
    return captioned(
        draw_by_class(sources, study.classes, {"sensitivity": f"Share of the class that {label(model)} finds"}, ax),
        "Each class in each source, with 95% intervals. A class with no dot has no rows in that source.",
        title=f"Sensitivity by source, for {model}",
        warnings=notes,
        of=study,
    )


def measures(study: Evidence) -> dict[str, Choice]:
    """The choices of `plot`: the two accuracies, and then each class's measures, from the largest class."""
    sizes = np.bincount(study.core()[study.models[0]][0].test.labels)
    largest = {study.titles[at]: study.classes[at] for at in np.argsort(-sizes, kind="stable") if sizes[at]}
    whole = {title.lower(): Choice(measure=key) for key, title in MEASURES.items()}
    found = {f"{title} found": Choice(of_class=name) for title, name in largest.items()}
    areas = {f"ROC area of {title}": Choice(of_class=name, measure="roc_auc") for title, name in largest.items()}
    return whole | found | areas


@once
def findings(study: Evidence) -> list[Finding]:
    """The checks of whether each model works in every subgroup, and on each other source."""
    return checks.shown(study, "weak-subgroup", "external-drop")


@styled
def draw_subgroups(rows: Mapping[Subgroup, tuple[Estimate, int]], title: str, model: str, ax: Where = None) -> Figure:
    """A dot on its interval for each subgroup, and a dotted line through the first."""
    panels, panel = one_panel(ax, height=min(1.2 + 0.24 * len(rows), 30))
    _draw_dots(panel, list(rows), [estimate for estimate, _ in rows.values()], model)
    _name_rows(panel, {subgroup: count for subgroup, (_, count) in rows.items()})
    panel.set(xlim=(-0.02, 1.02), xlabel=label(title, 50), title=label(model))
    panel.set_xticks(np.linspace(0, 1, 5))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    return panels.figure


def _draw_dots(panel: Axes, subgroups: list[Subgroup], values: list[Estimate], model: str) -> None:
    draw_estimates(panel, range(len(values)), values, colours([model])[model])
    panel.axvline(values[0].value, color="#222222", linestyle=":", linewidth=1)
    for place in np.flatnonzero(np.diff(pd.factorize(pd.Series([column for column, _ in subgroups]))[0])):
        panel.axhline(place + 0.5, color="#bbbbbb", linewidth=0.6)
    panel.set_ylim(len(values) - 0.5, -0.5)


def _name_rows(panel: Axes, counts: Mapping[Subgroup, int]) -> None:
    names = [f"{label(column, 14)}: {label(value, 26)} ({count:,})" for (column, value), count in counts.items()]
    panel.set_yticks(range(len(counts)), names)


def _rule(study: Evidence, model: str | None = None) -> str:
    wider = " Only the intervals of all the test rows allow for that choice, so they can be the widest."
    is_chosen_here = any(runs[0].is_tested_where_chosen for runs in study.core().values())
    return rule_in_words(study, model) + (wider if is_chosen_here else "")


def _with_sources(study: Evidence) -> dict[str, dict[Subgroup, Measures]]:
    return {
        name: {EVERYONE: whole}
        | by_subgroup(study)[name]
        | {(ELSEWHERE, source): found for source, found in by_source(study)[name].items()}
        for name, whole in measured(study).items()
    }
