"""The checks of the data, which hold for every model."""

from math import ceil

import numpy as np
import pandas as pd

from capsnb.checks.gaps import POINTS, Gap, judged, roughly
from capsnb.checks.record import Check
from capsnb.data.cues import told_by
from capsnb.data.kinds import one_hot
from capsnb.evidence import Evidence, Run, Scored
from capsnb.metrics import Estimate
from capsnb.metrics.order import class_ranks, in_own_order
from capsnb.metrics.rates import balanced_accuracy
from capsnb.metrics.resampling import folds
from capsnb.results import unset
from capsnb.runtime.messages import option, plural
from capsnb.selection import best_model, cases, counted, subgroups_of
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING, Status

SHORTCUT_LIMIT = 0.10
# The widths of intervals: of the accuracy, and of a class's sensitivity
USELESS, ENOUGH, ENOUGH_FOR_A_CLASS = 0.25, 0.10, 0.20
FEWEST_CASES = 10  # of either of two classes


def shortcut(study: Evidence) -> Check:
    """Can the border, or a column of the metadata, tell the class?"""
    test = study.runs("core")[0].test
    guessing = 1 / len(np.unique(test.labels))
    cues = {
        f"The column “{name}”": (_told_by(values, study.card.labels, test), guessing)
        for name, values in subgroups_of(study).columns.items()
    }
    if border := study.card.audit.get("shortcut", {}):
        cues["The border of the image"] = Estimate.from_json(border["balanced_accuracy"]), border["guessing"]
    for fact, score in border.get("files", {}).items():
        cues[f"Each file's {fact}"] = Estimate.from_json(score), border["guessing"]
    if all(runs[0].kind == "measurements" for runs in study.core().values()):
        return Check("shortcut", None, "not run", "A measurement wasn't learned, so it can't have learned a shortcut.")
    if not cues or guessing == 1:
        why = "There are no images and no other columns to look for a shortcut in."
        return Check("shortcut", None, "not run", why, "Add columns such as site or scanner to the table.")
    remedy, gaps = "A model can score well without looking at the subject. Test it where that cue is absent.", []
    remedy += (
        f" If a column is only the label in another form, name the others with {option('by')}."
        if subgroups_of(study).columns
        else ""
    )
    for cue, (score, chance) in cues.items():
        headline = f"{cue} alone gets the class right {score:.0%} of the time, with every class counted equally."
        lead = score.scaled(1 / POINTS, -chance / POINTS)
        limit, details = SHORTCUT_LIMIT / POINTS, (f"Guessing gets {chance:.0%}.",)
        gaps.append(Gap(lead, headline, remedy, len(test.labels), f"test {cases(study)}", limit, details=details))
    return judged(study, "shortcut", None, gaps, "Nothing. A shortcut of another kind would go unseen.")


def too_few(study: Evidence) -> Check:
    """Is the test set large enough to say, and about how large would be?"""
    test, noun = _test_rows(study), cases(study)
    measures = unset.compared(study)[best_model(study)].whole
    support, errors = np.array(measures.support), measures.errors  # at the printed threshold, however it was chosen
    rates = [errors.wrong().rate, *(errors.missed(index).rate for index in range(len(support)))]
    width, widths = rates[0].high - rates[0].low, np.array([rate.high - rate.low for rate in rates[1:]])
    vague = np.flatnonzero(~(widths <= ENOUGH_FOR_A_CLASS) & np.isin(range(len(support)), study.card.labels))
    margin = round(50 * width) or float(f"{50 * width:.1g}")  # never ±0
    margin = ceil(500 * width) / 10 if width > ENOUGH and margin == 50 * ENOUGH else margin
    is_chosen_here = measures.runs[0].is_tested_where_chosen
    accuracy = "accuracy" if measures.decision.threshold is None else "accuracy at one threshold"
    said = [f"With {counted(study, test)}, {accuracy} is known to about ±{margin:g} {plural('point', margin)}."]
    if is_chosen_here:
        said.append("Its interval elsewhere is wider, since other cases would have chosen another threshold.")
    advice = []
    if width > ENOUGH:
        more = roughly(len(test.labels) * ((width / ENOUGH) ** 2 - 1))
        new = "" if test.groups is None else ", from new patients,"
        advice.append(f"About {more:,} more test {noun}{new} would tell its accuracy to ±{50 * ENOUGH:.0f}.")
    if len(vague):
        smallest = vague[support[vague].argmin()]
        few = f"There are too few test {noun} to judge {len(vague)} of the {len(support)} classes."
        has = f"“{study.titles[smallest]}” has {support[smallest] or 'none'}."
        count = f"{support[smallest] or 'no'} {plural(noun[:-1], support[smallest])}"
        only = f"The test has {count} of “{study.titles[smallest]}”, which is too few to be sure."
        said = [only, *said] if len(support) == 2 else [few, has, *said]
        advice.append(f"A class needs up to 100 independent {noun}, to tell the share that is found to ±10 points.")
    options = Json()
    if advice and any(runs[0].is_trained_here and runs[0].validation for runs in study.core().values()):
        advice.append(f"Meanwhile, {option('folds', 5)} tests every image that you have.")
        options = {"folds": 5}
    is_useless = width > USELESS or (len(support) == 2 and support.min() < FEWEST_CASES)
    status: Status = "problem" if is_useless else "caution" if advice else "ok"
    return Check(
        "too-few", None, status, said[0], " ".join(advice) or NOTHING, details=tuple(said[1:]), options=options
    )


def _test_rows(study: Evidence) -> Scored:
    return study.core()[study.models[0]][0].test


def _told_by(values: pd.Categorical, labels: np.ndarray, test: Scored) -> Estimate:
    """The balanced accuracy of naming, for each value, the class that has it most often in other rows."""
    classes, codes, answers = test.scores.shape[1], values.codes.astype(int), np.empty(len(test.labels), int)
    cue = np.broadcast_to(np.sqrt(np.pi + codes[test.rows])[:, None], test.scores.shape)  # the halves ignore the models
    labels = class_ranks(test.labels, test.labels, cue)[labels]  # so that no tie is broken by a class's name
    (test,) = in_own_order([Scored(test.rows, labels[test.rows], cue, test.groups)])
    for _, mask in folds(Run("", "labels", test)):
        teachers = np.delete(np.arange(len(labels)), test.rows[mask])
        answers[mask] = told_by(codes, labels, teachers, test.rows[mask])
    score = balanced_accuracy([Scored(test.rows, test.labels, one_hot(answers, classes), test.groups)])
    # Where each half of the test rows teaches the other, one fluke counts twice.
    wider = np.sqrt(1 + len(test.labels) / len(labels))
    return score.scaled(wider, (1 - wider) * score.value).within(0, 1)
