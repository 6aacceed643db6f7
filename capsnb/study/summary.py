"""summary.json: the answer and its checks, the data, the models' results and every finding."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING

from capsnb import checks, methods
from capsnb.checks.record import MANUAL
from capsnb.evidence import Evidence
from capsnb.methods import data, mistakes, several, subgroups
from capsnb.metrics import Measures
from capsnb.metrics.measures import RATES
from capsnb.results import Result, Subgroup, by_source, measured, models, results, untaught
from capsnb.results.table import MEAN_INTERVALS, WITHOUT_LEAKS, area_gaps, rows_of_a_finding
from capsnb.runtime.processes import can_fork, in_forks
from capsnb.runtime.progress import waiting
from capsnb.selection import any_finding, questions, scored_models
from capsnb.specs import Json
from capsnb.study.decision import guess_in_words
from capsnb.study.model_json import about_the_model, as_json

if TYPE_CHECKING:
    from capsnb.study import Study

FORMAT = 1
HEADLINES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "macro_f1": "Macro F1",
    "roc_auc": "ROC area",
    "average_precision": "PR area",
}
OVERALL = HEADLINES | {"quadratic_kappa": "Quadratic kappa"}
Places = dict[tuple[str | None, Subgroup | None], list[Result]]  # one model's rows, by their source and subgroup


@waiting("Measuring the models")
def summarise(study: Evidence, studies: Collection[str] = ("core",)) -> Json:
    """The contents of summary.json for these studies. `models` and `checks` hold the core study's."""
    chapters = ["several"] if study.by_finding() else methods.chapters_of(studies)
    findings = [finding for chapter in chapters for finding in methods.findings_of(chapter, study)]
    return {
        "format": FORMAT,
        **answered(study, studies),
        "data": about_the_data(study, "core" in studies),
        "models": {name: _model(study, name) for name in study.models if "core" in studies},
        "findings": [finding.to_json() for finding in findings if finding.is_an_answer and not finding.status],
    }


@waiting("Checking the models")
def answered(study: Evidence, studies: Collection[str] = ("core",)) -> Json:
    """Its `answer` and `checks` alone, which are known sooner than the rest."""
    if "core" not in studies:
        return {"answer": None, "checks": []}
    absent = methods.by_chapter().keys() - methods.chapters_for(study, studies)  # from this study's report
    found = [
        replace(one, chapter=MANUAL) if one.chapter in absent else one for one in checks.run_checks(study, studies)
    ]
    return {"answer": checks.answer(study, found), "checks": [check.in_a_summary() for check in found]}


def check_findings_side_by_side(study: "Study") -> None:
    """With several findings, work out each one's checks and results ahead, on every core that a fork can use."""
    each = study.by_finding()

    def worked_out(finding: str) -> "Study":
        checks.run_checks(each[finding])
        rows_of_a_finding(finding, each[finding])
        return each[finding]

    if each and can_fork():
        each.update(zip(each, in_forks("Checking each finding", worked_out, list(each)), strict=True))


def about_the_data(study: Evidence, has_core: bool = True) -> Json:
    """Its `data` alone."""
    audit, each = study.card.audit, study.by_finding()
    unused = subgroups.unused_columns(any_finding(study)) if has_core else []
    if not each:
        return audit | data.as_json(study) | {"notes": [*audit["notes"], *unused, *guess_in_words(study)]}
    said = {key: [line for own in each.values() for line in own.card.audit[key]] for key in ("notes", "warnings")}
    lines = {key: list(dict.fromkeys(lines)) for key, lines in (said | {"notes": said["notes"] + unused}).items()}
    counts = {finding: int(sum(own.card.labels == own.classes.index(finding))) for finding, own in each.items()}
    tested = max(measured(own)[study.models[0]].rows for own in each.values())
    return audit | lines | {"classes": list(each), "counts": counts, "parts": {}, "tested": tested}


def _model(study: Evidence, name: str) -> Json:
    places: Places = defaultdict(list)
    for row in results(study):
        if row.model == name:
            places[row.source, row.subgroup].append(row)
    by_subgroup = Json()
    for (_, subgroup), rows in places.items():
        if subgroup:
            size = max(one.rows for own in questions(study) if (one := models.by_subgroup(own)[name].get(subgroup)))
            by_subgroup.setdefault(subgroup[0], {})[subgroup[1]] = {"n": size} | as_json(rows)
    notes = {source: found.notes for own in questions(study) for source, found in own.external().items()}
    external = {source: _tested(study, name, source, places) for source in notes if (source, None) in places}
    found = _tested(study, name, None, places) | {
        "subgroups": by_subgroup,
        "external": {source: one | {"notes": [*notes[source], *one["notes"]]} for source, one in external.items()},
        "roc_auc_minus": {other: gap.to_json() for (first, other), gap in area_gaps(study).items() if first == name},
    }
    return found if study.by_finding() else found | _of_one_class_each(study, name, places)


def _tested(study: Evidence, name: str, source: str | None, places: Places) -> Json:
    """On the test rows, or on another source."""
    found, asked = as_json(places[source, None]), study.options
    if study.by_finding():
        first = measured(any_finding(study))[name]
        rule = "threshold" if asked.threshold or asked.sensitivity else "highest score"
        decision = {"rule": rule, "class": None, "threshold": None}
        thresholds = {finding: several.threshold(own.core()[name][0]) for finding, own in study.by_finding().items()}
        per_class = {finding: {"threshold": thresholds[finding]} | own for finding, own in found["per_class"].items()}
        about = {"decision": decision, "kind": first.kind, "seeds": len(first.runs), "notes": [MEAN_INTERVALS]}
        return found | about | {"per_class": per_class}
    measures = measured(study)[name] if source is None else by_source(study)[name][source]
    is_set = (asked.threshold or asked.sensitivity) and name in scored_models(study)
    point = models.referrals(study).get((name, source))
    return (
        found
        | about_the_model(measures, study.classes)
        | {
            "operating_point": _operating_point(measures, found, study.classes) if is_set else None,
            "referral": point and found["referral"] | {"target": point.target, "chosen_on": _rows(point.chosen_on)},
        }
    )


def _operating_point(measures: Measures, found: Json, classes: Sequence[str]) -> Json:
    decision = measures.decision
    name = classes[decision.index or 0]
    undefined = dict.fromkeys(("value", "low", "high"))
    rates = {rate: undefined if decision.threshold is None else found["per_class"][name][rate] for rate in RATES}
    about = {"class": name, "target": decision.target, "threshold": decision.threshold}
    return about | rates | {"chosen_on": _rows(decision.chosen_on)}


def _rows(part: str | None) -> str:
    return f"the {part} rows" if part else ""


def _of_one_class_each(study: Evidence, name: str, places: Places) -> Json:
    unknown = {
        source: {"n": one.rows, "threshold": one.threshold}
        | {row.measure: row.estimate.to_json() for row in places[source, None]}
        for (model, source), one in untaught.measured(study).items()
        if model == name
    }
    clean = models.without_leaks(study).get(name)
    spread = None if study.folds is None else models.fold_spread(study, name)
    return {
        "unknown": unknown,
        "without_leaks": clean and as_json(places[WITHOUT_LEAKS, None]) | about_the_model(clean, study.classes),
        "suspect_labels": mistakes.as_json(study, name),
        "folds": spread and {key: float(number) if isfinite(number) else None for key, number in spread.items()},
    }
