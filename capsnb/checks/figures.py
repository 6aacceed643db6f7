"""How good a model is, in the few sentences that go with its verdict."""

from collections.abc import Iterator

import numpy as np

from capsnb.checks.errors import Error
from capsnb.checks.ranking import grade
from capsnb.evidence import Evidence
from capsnb.metrics import Measures
from capsnb.metrics.decision import by_top_score
from capsnb.results import by_source, measured, results
from capsnb.results.models import fold_spread, without_leaks
from capsnb.runtime.messages import number_of
from capsnb.selection import cases, chooser_of_the_best, counted

SCALE = "Guessing gives 0.5, and 1 is perfect."


def in_words(study: Evidence, name: str, is_the_best: bool) -> str:
    sentences = list(_of_findings(study, name) if study.by_finding() else _of_classes(study, name))
    if len(study.models) > 1 and is_the_best:
        rows = chooser_of_the_best(study)
        sentences.append(f"It is the best of {len(study.models)} models on the {rows} {cases(study)}.")
    return " ".join(sentences)


def _of_findings(study: Evidence, name: str) -> Iterator[str]:
    rows = [row for row in results(study) if (row.model, row.measure, row.subgroup) == (name, "roc_auc", None)]
    means = {row.source: row.estimate for row in rows if row.of_class is None}
    area, count = means.pop(None), number_of(len(study.by_finding()), "finding")
    if not np.isfinite(area.value):
        yield f"The model {name} gives answers for {count}."
        return
    yield f"The model {name} scores {count}, with a mean ROC area of {area:.2f}. {SCALE}"
    each = sorted((row.estimate.value, row.of_class) for row in rows if row.source is None and row.of_class)
    yield f"It runs from {each[-1][0]:.2f} for {each[-1][1]} down to {each[0][0]:.2f} for {each[0][1]}."
    yield from (f"In “{source}” that is {there:.2f}." for source, there in means.items())


def _of_classes(study: Evidence, name: str) -> Iterator[str]:
    runs, measures, elsewhere = study.core()[name], measured(study)[name], by_source(study)[name]
    if all(seeds[0].flag and by_top_score(seeds[0]).flag for seeds in study.core().values()):
        yield f"No model learned to tell the classes apart: {name} {runs[0].flag}."
    if elsewhere:  # which is nearer to real use, so it comes first
        key = "roc_auc" if runs[0].is_unset else "accuracy"
        source = min(elsewhere, key=lambda source: np.nan_to_num(elsewhere[source][key].value, nan=1))
        rows = f"{elsewhere[source].rows:,} {cases(study)}"
        yield f"In “{source}”, the model {name} {_figures(study, elsewhere[source], rows)}"
    subject = "In its own test set, it" if elsewhere else f"The model {name}"
    honest = without_leaks(study).get(name)
    shown = honest or measures
    rows = counted(study, shown.tests[0]) + (" that have no copy or patient in training" if honest else "")
    yield f"{subject} {_figures(study, shown, rows)}"
    if honest:
        whole = f"{measures['roc_auc']:.2f}" if runs[0].is_unset else f"{measures['accuracy']:.0%}"
        yield f"With those that leak, the figure is {whole}, as in the rest of this report."
    elif len(() if study.card.leaked is None else study.card.leaked) == len(runs[0].test.rows):
        yield "Every test case has a copy or its patient in training, so there is no honest figure."
    if len(study.classes) == 2 and np.isfinite((area := shown["roc_auc"]).value):
        yield SCALE if runs[0].is_unset else f"Its ROC area is {area:.2f}. {SCALE}"
    if measures.decision.ranks:
        yield f"Its quadratic kappa is {measures['quadratic_kappa']:.2f}."
    if study.folds is not None and not runs[0].is_unset:
        spread = fold_spread(study, name)
        yield f"From fold to fold, its accuracy runs from {spread['lowest']:.0%} to {spread['highest']:.0%}."


def _figures(study: Evidence, measures: Measures, rows: str) -> str:
    """Of the class that matters, or else of the one that is most surely missed."""
    index = measures.decision.index
    if index is not None and measures.runs[0].is_unset and all(measures.support):
        area = measures["roc_auc"]
        return f"tells “{study.titles[index]}” from the rest {grade(area)} in {rows}, with a ROC area of {area:.2f}."
    is_named = index is not None and measures.support[index] > 0
    if index is None or not is_named:
        index = min(np.flatnonzero(measures.support).tolist(), key=lambda one: measures["sensitivity", one].high)
    missed = Error("missed", index, study.titles[index], cases(study))
    found, right = missed.in_words(missed.measured(measures)), f"is right on {measures['accuracy']:.0%} of {rows}"
    if not is_named:
        return f"{right}. It {found}, its weakest class."
    false = measures["precision", index].scaled(-1, 1)
    alarms = f"{false:.0%} of its alarms are false" if np.isfinite(false.value) else "raises no alarm"
    return f"{found}, and {alarms}. In all, it {right}."
