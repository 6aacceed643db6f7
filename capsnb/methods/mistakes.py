"""Mistakes and suspect labels: where is a model surest that the label is wrong, and which of the two is right?"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb import checks
from capsnb.drawing import Where, captioned, class_labels, colour, label, number_table, one_panel, styled
from capsnb.evidence import Evidence, Run
from capsnb.methods.data import draw_gallery
from capsnb.metrics import Estimate, rate_interval
from capsnb.metrics.calibration import doubts
from capsnb.metrics.decision import by_top_score, confidence
from capsnb.results import measured
from capsnb.selection import (
    best_model,
    once,
    pick_class,
    pick_model,
    require,
    require_images,
    risk_models,
    row_names,
    rule_in_words,
    scored_run,
)
from capsnb.specs import Json
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", True
MOST_PICTURED, PICTURE_SIDE = 15, 160
MOST_IN_SUMMARY = 1000
STEPS = 5  # from the least sure fifth of the rows to the surest
_first_run = partial(scored_run, need="Doubting a label needs", best_first=True, risks=True)


@once
def wrong_label_shares(study: Evidence) -> dict[str, Estimate]:
    """For each model that has scores, the share of labels that disagree with it however sure it is."""
    return {name: measured(study)[name]["wrong_labels"] for name in risk_models(study)}


def table(study: Evidence) -> pd.DataFrame:
    """Each model's number of mistakes, and the share of labels that it suggests are wrong."""
    _first_run(study, None)
    judges = {check.model for check in checks.run_checks(study, ids=["suspect-labels"]) if check.effect}
    rows = {
        name: {
            "mistakes": int(np.sum(~study.core()[name][0].test.correct)),
            "wrong_labels": share if name in judges else Estimate(np.nan),
        }
        for name, share in wrong_label_shares(study).items()
    }
    caption = "For each model's first seed. A dash marks one that misses too much of some class to judge the labels."
    headings = {"wrong_labels": "labels that seem wrong"}
    return number_table(rows, "model", caption, headings=headings, formats={"wrong_labels": ".0%"})


def mistake_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """Every test row that a model's first seed gets wrong, surest first. Grades go by how far off they are."""
    run = study.core()[pick_model(study, study.core(), model or best_model(study))][0]
    wrong, scores = _surest_first(run)
    frame = _listed(study, run, wrong, "predicted").assign(confidence=scores if run.has_risks else np.nan)
    order = "surest first" if run.has_risks else "in the table's order"
    if ranks := run.decision.ranks:
        off = np.take(ranks, run.test.predicted[wrong]) - np.take(ranks, run.test.labels[wrong])
        frame = frame.assign(grades_off=off).iloc[np.argsort(-np.abs(off), kind="stable")].reset_index(drop=True)
        order = "with the furthest from the truth first"
    frame.attrs["caption"] = f"The mistakes of {run.name}, {order}. {rule_in_words(study, run.name)}"
    return frame


def suspect_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """The labels that a model rejects, most doubtful first, by its answer's probability minus the label's."""
    run = by_top_score(_first_run(study, model))
    doubted, margins = (found[: 0 if run.flag else None] for found in doubts(run))  # one that learned nothing has none
    frame = _listed(study, run, doubted, "suggested").assign(margin=margins)
    frame.attrs["caption"] = f"The labels that {run.name} doubts most. A report lists all in data/suspect-labels.csv."
    return frame


def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """How often a model disagrees with the label, from the rows that it is least sure of to the surest."""
    run = _first_run(study, model)
    return captioned(
        draw_disagreement(run, ax),
        "A model's own errors fade towards the right. If the line levels off well above 0, suspect the labels.",
        "Lines are 95% intervals.",
        title=f"Mistakes by confidence, for {run.name}",
        of=study,
    )


def plot_gallery(study: Evidence, ax: Where = None, *, model: str | None = None, of_class: str | None = None) -> Figure:
    """The images that a model gets wrong most confidently, of one true class or of any."""
    run = study.core()[pick_model(study, study.core(), model or best_model(study))][0]
    wrong, scores = _surest_first(run)
    if of_class is not None:
        kept = run.test.labels[wrong] == pick_class(study.classes, of_class)
        wrong, scores = wrong[kept], scores[kept]
    require(len(wrong), f"{run.name} makes no such mistake")
    shown, names = run.test.where(wrong[:MOST_PICTURED]), class_labels(study.classes, 15)
    titles = [
        f"{label(str(file).rpartition('/')[2], 21)}\nlabel: {names[true]}\nsaid: {names[said]} ({sure:.2f})"
        for file, true, said, sure in zip(
            row_names(study, shown.rows), shown.labels, shown.predicted, scores, strict=False
        )
    ]
    return captioned(
        draw_gallery(require_images(study, shown.rows, PICTURE_SIDE), titles, 5, ax),
        "Each has its file or row number, its label, and the model's answer and score.",
        title=f"The most confident mistakes of {run.name}",
        of=study,
    )


def best_first(study: Evidence) -> list[str]:
    """The models, starting with the one that a report's first page is about."""
    return list(dict.fromkeys([best_model(study), *study.models]))


def models(study: Evidence) -> list[str]:
    """Those of them that have scores. There must be one."""
    _first_run(study, None)
    return [name for name in best_first(study) if name in risk_models(study)]


def as_json(study: Evidence, model: str) -> list[Json]:
    """A model's `suspect_labels` in summary.json."""
    return suspect_table(study, model).head(MOST_IN_SUMMARY).to_dict("records") if model in risk_models(study) else []


@once
def findings(study: Evidence) -> list[Finding]:
    """The check of whether the labels are right."""
    return checks.shown(study, "suspect-labels")


@styled
def draw_disagreement(run: Run, ax: Where = None) -> Figure:
    """The error rate in each fifth of the rows, by confidence."""
    test = by_top_score(run).test
    order = np.lexsort([np.random.default_rng(0).random(len(test.labels)), confidence(test, run.kind)])
    parts = [test.where(rows) for rows in np.array_split(order, STEPS)]
    rates = [rate_interval(~part.correct, groups=part.groups) for part in parts]
    panels, panel = one_panel(ax, height=3)
    panel.vlines(
        range(STEPS), [100 * rate.low for rate in rates], [100 * rate.high for rate in rates], colour(run.name)
    )
    panel.plot([100 * rate.value for rate in rates], "o-", color=colour(run.name))
    panel.set_xticks(range(STEPS), ["least sure", *[""] * (STEPS - 2), "surest"])
    panel.set(xlabel="Fifths of the test rows", ylabel="Disagreement with the label, %", ylim=(0, None))
    panel.set_title(label(run.name))
    panel.grid(True, axis="y")
    return panels.figure


def _surest_first(run: Run) -> tuple[np.ndarray, np.ndarray]:
    wrong = np.flatnonzero(~run.test.correct)
    sure = confidence(run.test.where(wrong), run.kind)
    order = np.argsort(-sure, kind="stable")
    return wrong[order], sure[order]


def _listed(study: Evidence, run: Run, places: np.ndarray, answer: str) -> pd.DataFrame:
    rows, classes = run.test.where(places), np.array(study.classes, object)
    names = row_names(study, rows.rows)
    return pd.DataFrame({"id": names, "label": classes[rows.labels], answer: classes[rows.predicted]})
