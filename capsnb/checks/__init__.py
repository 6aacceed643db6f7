"""Can I trust this model, and what do I do next? A check reads the results, and says what they mean.

Each check's module has its rule and its words, and `gaps` has the rule that they share. See `reference/checks.md`.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from capsnb.checks import (
    baseline,
    calibration,
    classes,
    data,
    fragile,
    insides,
    labels,
    leak,
    overfit,
    subgroups,
    unknown,
)
from capsnb.checks.answer import answer
from capsnb.checks.record import HEADINGS, QUESTIONS, Check
from capsnb.evidence import Evidence
from capsnb.selection import best_model, finding_pages
from capsnb.verdicts import Finding

__all__ = ["HEADINGS", "Check", "answer", "run_checks", "shown"]

_OF_THE_DATA = {"leak": leak.leak, "shortcut": data.shortcut, "too-few": data.too_few}
_OF_A_MODEL: dict[str, Callable[..., Check | list[Check]]] = {
    "batch-dependence": insides.batch_dependence,
    "routing-rule": insides.routing_rule,
    "external-drop": subgroups.external_drop,
    "baseline": baseline.baseline,
    "weak-subgroup": subgroups.weak_subgroup,
    "weak-class": classes.weak_class,
    "suspect-labels": labels.suspect_labels,
    "unknown-input": unknown.unknown_input,
    "fragile": fragile.fragile,
    "calibration": calibration.calibration,
    "overfit": overfit.overfit,
}


def run_checks(study: Evidence, studies: Collection[str] = ("core",), ids: Collection[str] = QUESTIONS) -> list[Check]:
    """The checks of the data and of each core model: problems first, then cautions, passes and those not run.

    With several findings in a row, each has all the checks, and names its finding as `of_class`.

    >>> from capsnb import Study
    >>> study = Study.from_arrays([0, 1] * 100, [0.1, 0.2] * 100, threshold=0.5)  # it never answers 1
    >>> next((check.status, check.about) for check in run_checks(study) if check.id == "weak-class")
    ('problem', 'setting')
    """
    found = [check for id in QUESTIONS if id in ids for check in _checks(study, id, "corruption" in studies)]
    return sorted(found, key=lambda check: list(HEADINGS).index(check.status))


def shown(study: Evidence, *ids: str) -> list[Finding]:
    """Those of these checks that could be run, as a chapter shows them. Each one's `id` ends with its model."""
    found = run_checks(study, ("core", "corruption") if "fragile" in ids else ("core",), ids)
    found.sort(key=lambda check: (list(HEADINGS).index(check.status), check.model != best_model(study)))
    return [replace(check, id=f"{check.id}-{check.model or 'data'}") for check in found if check.status != "not run"]


def _checks(study: Evidence, id: str, has_corruptions: bool) -> list[Check]:
    key = (run_checks, id, has_corruptions and id == "fragile")
    if key not in study.computed:
        if study.by_finding():
            found = _of_each_finding(study, id)
        elif id in _OF_THE_DATA:
            found = [_OF_THE_DATA[id](study)]
        else:
            check = partial(fragile.fragile, has_corruptions=has_corruptions) if id == "fragile" else _OF_A_MODEL[id]
            each = [check(study, name) for name in study.models]
            found = [one for some in each for one in (some if isinstance(some, list) else [some])]
        study.computed[key] = found
    return study.computed[key]


def _of_each_finding(study: Evidence, id: str) -> list[Check]:
    """A leak or a fault inside the model is the same for them all, and so is the want of something to check."""
    found, shared = [], dict[str | None, Check]()
    for finding, page in finding_pages(study).items():
        for check in _checks(study.by_finding()[finding], id, False):
            if id in ("leak", "batch-dependence", "routing-rule") or (
                check.status == "not run" and id != "suspect-labels"
            ):
                shared.setdefault(check.model, replace(check, chapter=page))
            else:
                found.append(replace(check, of_class=finding, chapter=page))
    return [*found, *shared.values()]
