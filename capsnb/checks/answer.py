"""The few sentences that a report opens with, and the checks as plain text."""

from collections.abc import Iterator, Sequence

import numpy as np

from capsnb.checks.errors import Error
from capsnb.checks.record import HEADINGS, QUESTIONS, Check, by_status, gravest
from capsnb.evidence import Evidence, Run
from capsnb.methods import comparison, operating
from capsnb.metrics import Estimate
from capsnb.metrics.comparison import accuracy
from capsnb.metrics.decision import by_top_score
from capsnb.metrics.measures import graded
from capsnb.metrics.rates import Errors
from capsnb.metrics.resampling import has_validation
from capsnb.selection import best_model, cases, counted, without_leaks
from capsnb.specs import Json

VERDICTS = {
    "problem": "Don't rely on it yet.",
    "caution": "No problem was shown, but not all are ruled out.",
    "ok": "It passed every check that could be run.",
}


def answer(study: Evidence, checks: Sequence[Check]) -> Json:
    """The `answer` in summary.json: the best model, its gravest status, how good it is, and where it fails."""
    name = best_model(study)
    runs, own = study.core()[name], [check for check in checks if check.model in (None, name)]
    status = gravest(check.status for check in own)
    elsewhere = {source: found.models[name] for source, found in study.external().items() if name in found.models}
    sentences = []
    if has_failed := all(seeds[0].flag and by_top_score(seeds[0]).flag for seeds in study.core().values()):
        sentences.append(f"No model learned to tell the classes apart: {name} {runs[0].flag}.")
    if elsewhere:  # which is nearer to real use, so it comes first
        source = min(elsewhere, key=lambda source: accuracy(elsewhere[source]).value)
        rows = f"{len(elsewhere[source][0].test.labels):,} {cases(study)}"
        sentences.append(f"In “{source}”, the model {name} {_figures(study, elsewhere[source], rows)}")
    subject = "In its own test set, it" if elsewhere else f"The model {name}"
    honest = without_leaks(study, name)
    rows = counted(study, (honest or runs)[0].test) + (" that have no copy or patient in training" if honest else "")
    sentences.append(f"{subject} {_figures(study, honest or runs, rows)}")
    if honest:
        sentences.append(f"With those that leak, the figure is {accuracy(runs):.0%}, as in the rest of this report.")
    elif len(() if study.card.leaked is None else study.card.leaked) == len(runs[0].test.rows):
        sentences.append("Every test case has a copy or its patient in training, so there is no honest figure.")
    if kappa := graded(runs).get("quadratic_kappa"):
        sentences.append(f"Its quadratic kappa is {Estimate.from_json(kappa):.2f}.")
    if study.folds is not None:
        low, high = comparison.fold_table(study).loc[name, ["lowest", "highest"]]
        sentences.append(f"From fold to fold, its accuracy runs from {low:.0%} to {high:.0%}.")
    if len(study.models) > 1 and not has_failed:
        rows = "validation" if all(has_validation(seeds[0]) for seeds in study.core().values()) else "test"
        sentences.append(f"It is the best of {len(study.models)} models on the {rows} {cases(study)}.")
    return {
        "model": name,
        "status": status,
        "verdict": VERDICTS[status],
        "text": " ".join(sentences),
        "decision": runs[0].decision.text,
        "operating_points": list(operating.in_words(study, name)),
    }


def _figures(study: Evidence, runs: Sequence[Run], rows: str) -> str:
    """Of the class that matters, or else of the one that is most surely missed."""
    errors, index = Errors([run.test for run in runs]), runs[0].decision.index
    is_named = index is not None and errors.support[index] > 0
    if index is None or not is_named:
        index = max(np.flatnonzero(errors.support).tolist(), key=lambda one: errors.missed(one).rate.low)
    found = Error("missed", index, study.titles[index], cases(study)).in_words(errors.missed(index))
    right = f"is right on {accuracy(runs):.0%} of {rows}"
    if not is_named:
        return f"{right}. It {found}, its weakest class."
    false = errors.false_answers(index)
    alarms = f"{false.rate:.0%} of its alarms are false" if false.cases else "raises no alarm"
    return f"{found}, and {alarms}. In all, it {right}."


def in_lines(said: Json, checks: Sequence[Json]) -> Iterator[str]:
    """An answer and its checks for a terminal. The other models get only their problems."""
    yield from (f"{said['verdict']} {said['text']}", said["decision"], *said["operating_points"])
    checks = [check for check in checks if not check.get("class") or check["status"] == "problem"]  # of many findings
    for status, found in by_status(checks, [None, said["model"]]).items():
        yield from ("", HEADINGS[status])
        for check in found:
            yield f"  [{check['id']}] {QUESTIONS[check['id']]} {check['headline']}"
            if status != "ok":
                yield f"    Next: {check['next']}"
    others = [check for check in checks if check["model"] not in (None, said["model"]) and check["status"] == "problem"]
    if others:
        yield from ("", "Problems of the other models", *(f"  [{check['id']}] {check['headline']}" for check in others))
