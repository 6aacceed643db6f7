"""The long table: one row for each measure of each model, source, subgroup and class."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite, nan
from typing import Any

import numpy as np
import pandas as pd

from capsnb.evidence import Evidence
from capsnb.metrics import Estimate, Measures, difference
from capsnb.metrics.curves import AREAS
from capsnb.metrics.measures import AS_RISKS, CALIBRATION, CLASS_ANSWERS, OF_ANSWERS, RATES
from capsnb.metrics.mending import FEWEST_CASES
from capsnb.results import models, unset, untaught
from capsnb.selection import once
from capsnb.verdicts.rules import holm, p_value

TEST, WITHOUT_LEAKS = "test", "test without leaks"
OF_THE_CONFIDENCE = ("temperature", *CALIBRATION, "log_loss")
MENDED = ("log_loss_mended", "ece_mended")
OF_A_CLASS = ("prevalence", *CLASS_ANSWERS, *AREAS, *AS_RISKS, "net_benefit")
IN_A_SUBGROUP, OF_A_CLASS_IN_A_SUBGROUP = ("accuracy", "balanced_accuracy"), (*RATES, "roc_auc")
COMPARED = ("accuracy", "balanced_accuracy", "macro_f1", "mcc")  # in pairs, beside the ROC area
OF_A_SEED_OR_FOLD = (*COMPARED, "roc_auc", "average_precision")
REFERRAL = ("referral_threshold", "answered", "error")
MEANS = ("prevalence", "roc_auc", "average_precision", "sensitivity", "specificity", "precision")  # over findings
MEAN_INTERVALS = (
    "A mean's interval is the mean of the findings' intervals, which is safe however their errors are linked."
)


@dataclass(frozen=True)
class Result:
    """One row. `n` is the number of rows that were tested there, or of those that have the class."""

    measure: str
    estimate: Estimate
    n: int
    of_class: str | None = None
    model: str = ""
    source: str | None = None  # None for the test rows
    subgroup: models.Subgroup | None = None
    distance: int | None = None  # of `by_distance`: how many grades too high

    @property
    def is_overall(self) -> bool:
        """Whether it is of all the test rows and every class."""
        return (self.of_class, self.source, self.subgroup) == (None, None, None)


def rows_of(measures: Measures, classes: Sequence[str], only: int | None = None) -> Iterator[Result]:
    """Everything about one model on one set of rows, or `only` what is about one class."""
    overall = [*OF_ANSWERS, *AREAS, "half_total_error_rate", *_graded(measures)] if only is None else []
    for name in (*overall, *(OF_THE_CONFIDENCE if measures.has_risks else ())):
        yield Result(name, measures[name], measures.rows)
    for distance, share in measures.by_distance.items():
        yield Result("by_distance", share, measures.rows, distance=distance)
    for index in range(len(classes)) if only is None else [only]:
        for name in OF_A_CLASS:
            yield Result(name, measures[name, index], measures.support[index], classes[index])
    if (decision := measures.decision).threshold is not None and decision.index is not None:
        threshold = Estimate(decision.threshold, *decision.threshold_range)
        yield Result("threshold", threshold, measures.support[decision.index], classes[decision.index])


@once
def results(study: Evidence) -> list[Result]:
    """Of the core study. With several findings, each is a class, and a measure of everything is their mean."""
    if not (each := study.by_finding()):
        return [row for name in study.models for row in _of_model(study, name)]
    rows = [row for finding, own in each.items() for row in rows_of_a_finding(finding, own)]
    return [*_means(rows, each.values()), *rows]


def rows_of_a_finding(finding: str, own: Evidence) -> list[Result]:
    """What its study of two classes says of the confidence is about the finding too."""
    index = own.classes.index(finding)
    return [replace(row, of_class=finding) for name in own.models for row in _of_model(own, name, index)]


def frame(study: Evidence, repeats: bool = False, folds: bool = False, differences: bool = False) -> pd.DataFrame:
    """What `Study.results` returns."""
    rows = [_cells(row) for row in results(study)]
    each: list[tuple[str | None, Evidence]] = [*study.by_finding().items()] or [(None, study)]
    for finding, own in each:
        only = None if finding is None else own.classes.index(finding)
        for name, runs in own.core().items():
            parts: list[tuple[str, object, Measures]] = [
                ("repeat", seed, Measures([run])) for seed, run in enumerate(runs) if repeats
            ]
            parts += [("fold", *one) for one in models.by_fold(own)[name].items() if folds]
            for key, value, measures in parts:
                found = _in_part(measures, own.classes, only, OF_A_SEED_OR_FOLD, (*CLASS_ANSWERS, *AREAS))
                rows += [_cells(replace(row, model=name)) | {key: value} for row in found]
        rows += _differences(own, finding) if differences else []
    for (first, second), gap in mean_differences(study).items() if differences else ():
        count = max(models.measured(own)[first].rows for _, own in each)
        rows.append(_difference(Result("roc_auc", gap, count, None, first), second))
    extra = [*["repeat"] * repeats, *["fold"] * folds, *["versus", "p"] * differences]
    table = pd.DataFrame(rows, columns=[*_cells(Result("", Estimate(nan), 0)), *extra])
    return table.assign(p_holm=_corrected(table)) if differences else table


def _corrected(table: pd.DataFrame) -> pd.Series:
    """By Holm's method, among the rows of one measure. A mean over findings stands apart."""
    tested = table.dropna(subset="p")
    families = tested.groupby(["measure", tested["class"].isna()])["p"]
    return pd.Series({row: p for _, family in families for row, p in holm(family.to_dict()).items()}, dtype=float)


def _of_model(study: Evidence, name: str, only: int | None = None) -> Iterator[Result]:
    own = models.measured(study)[name]
    places = models.everywhere(study, name)
    if clean := models.without_leaks(study).get(name):
        places[WITHOUT_LEAKS] = clean
    for source, measures in places.items():
        rows = list(rows_of(measures, study.classes, only))
        if point := models.referrals(study).get((name, source)):
            found = (Estimate(point.threshold), point.answered, point.error)
            rows += [Result(key, one, measures.rows) for key, one in zip(REFERRAL, found, strict=True)]
        yield from (replace(row, model=name, source=source) for row in rows)
    if own.has_risks:
        yield Result("wrong_labels", own["wrong_labels"], own.rows, model=name)
    yield from (replace(row, model=name) for row in (*_mended(own, study.classes, only), *_unset(study, name)))
    for subgroup, measures in models.by_subgroup(study)[name].items():
        yield from (replace(row, model=name, subgroup=subgroup) for row in _in_part(measures, study.classes, only))
    for (model, source), one in untaught.measured(study).items():
        if model == name:
            yield Result("answered", one.answered, one.rows, None, name, source)
            yield Result("roc_auc", one.roc_auc, one.rows, None, name, source)


def _mended(own: Measures, classes: Sequence[str], only: int | None) -> Iterator[Result]:
    """The risks after the map, on rows that it didn't see."""
    if (mended := own.mended) is None:
        return
    for name in MENDED:
        yield Result(name, mended[name.removesuffix("_mended")], own.rows)
    for index, cases in enumerate(own.support):
        for name in AS_RISKS if only in (None, index) and cases >= FEWEST_CASES else ():
            yield Result(f"{name}_mended", mended[name, index], cases, classes[index])


def _unset(study: Evidence, name: str) -> Iterator[Result]:
    """With no threshold chosen: at each usual target, and at the threshold at which sets of rows are compared."""
    if name not in unset.costs(study):
        return
    shared = unset.compared(study)[name]
    index = shared.whole.decision.index or 0

    def rates(ending: str, measures: Measures, **place: Any) -> Iterator[Result]:
        found = {"threshold": Estimate(measures.decision.threshold or 0)} | measures.of_class(index, *RATES)
        for measure, value in found.items():
            yield Result(f"{measure}_{ending}", value, measures.support[index], study.classes[index], **place)

    for share, measures in unset.costs(study)[name].items():
        yield from rates(f"at_{100 * share:.0f}", measures)
    yield from rates("as_compared", shared.whole)
    for subgroup, measures in shared.subgroups.items():
        yield from rates("as_compared", measures, subgroup=subgroup) if measures.support[index] else ()
    for source, measures in shared.sources.items():
        yield from rates("as_compared", measures, source=source)


def _in_part(
    measures: Measures,
    classes: Sequence[str],
    only: int | None,
    overall: Sequence[str] = IN_A_SUBGROUP,
    of_a_class: Sequence[str] = OF_A_CLASS_IN_A_SUBGROUP,
) -> Iterator[Result]:
    """In a subgroup, a fold or a seed."""
    for name in (*overall, *_graded(measures)) if only is None else ():
        yield Result(name, measures[name], measures.rows)
    for index in np.flatnonzero(measures.support).tolist():
        for name in of_a_class if only in (None, index) else ():
            yield Result(name, measures[name, index], measures.support[index], classes[index])


def _graded(measures: Measures) -> list[str]:
    return ["quadratic_kappa"] if measures.decision.ranks else []


def _means(rows: Sequence[Result], findings: Iterable[Evidence]) -> Iterator[Result]:
    tested: dict[tuple[str, str | None], int] = {}
    for own in findings:
        for name in own.models:
            for source, measures in models.everywhere(own, name).items():
                tested[name, source] = max(tested.get((name, source), 0), measures.rows)
    for (name, source), count in tested.items():
        here = [row for row in rows if (row.model, row.source, row.subgroup) == (name, source, None)]
        for measure in MEANS:
            yield Result(
                measure, mean_of(row.estimate for row in here if row.measure == measure), count, None, name, source
            )


def mean_of(estimates: Iterable[Estimate]) -> Estimate:
    """Over findings."""
    defined = [(one.value, one.low, one.high) for one in estimates if isfinite(one.value)]
    return Estimate(*np.mean(defined, 0).tolist()) if defined else Estimate(nan)


def _differences(study: Evidence, finding: str | None) -> Iterator[dict[str, object]]:
    core = study.core()
    for at, first in enumerate(core):
        for second in list(core)[at + 1 :]:
            gap_in = partial(difference, core[first], core[second], borrowed=study.repeats())
            gaps = {} if finding else {name: gap_in(name) for name in COMPARED}
            if area := models.area_differences(study).get((first, second)):
                gaps["roc_auc"] = area
            for measure, gap in gaps.items():
                yield _difference(Result(measure, gap, len(core[first][0].test.labels), finding, first), second)


def _difference(row: Result, versus: str) -> dict[str, object]:
    p = p_value(row.estimate, (0, np.inf)) if isfinite(row.estimate.low) else nan
    return _cells(row) | {"versus": versus, "p": p}


def mean_differences(study: Evidence) -> dict[tuple[str, str], Estimate]:
    """With several findings: each pair's difference in mean ROC area, paired on the same rows."""
    each = [models.area_differences(own) for own in study.by_finding().values()]
    return {pair: mean_of(gaps[pair] for gaps in each) for pair in (each[0] if each else ())}


def area_gaps(study: Evidence) -> dict[tuple[str, str], Estimate]:
    """Each pair's difference in ROC area, or in its mean over findings."""
    return mean_differences(study) if study.by_finding() else models.area_differences(study)


def source_name(source: str | None) -> str:
    """In the table, where the test rows have a name too."""
    return TEST if source is None else f"external {TEST}" if source == TEST else source


def _cells(row: Result) -> dict[str, object]:
    column, subgroup = row.subgroup or (None, None)
    place: dict[str, object] = {
        "model": row.model,
        "source": source_name(row.source),
        "column": column,
        "subgroup": subgroup,
        "class": row.of_class,
    }
    numbers = {"value": row.estimate.value, "low": row.estimate.low, "high": row.estimate.high, "n": row.n}
    return place | {"measure": row.measure if row.distance is None else f"{row.measure} {row.distance}"} | numbers
