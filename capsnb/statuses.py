"""The checks' questions and statuses, for whatever makes or shows them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

Status = Literal["problem", "caution", "ok", "not run"]
HEADINGS: dict[Status, str] = {"problem": "Problems", "caution": "Cautions", "ok": "Passed", "not run": "Not run"}
# By id, with the gravest first
QUESTIONS = {
    "external-drop": "Does it hold on data from elsewhere?",
    "leak": "Is the test set kept apart from training?",
    "baseline": "Does it beat a trivial answer?",
    "weak-subgroup": "Does it work for everyone?",
    "weak-class": "Does it find every class?",
    "shortcut": "Could it be cheating?",
    "too-few": "Is the test set large enough?",
    "suspect-labels": "Are the labels right?",
    "fragile": "Does it survive small changes?",
    "calibration": "Can its confidence be believed?",
    "overfit": "Has it learned the training set by heart?",
}


def by_status(
    checks: Iterable[Mapping[str, Any]], models: Iterable[str | None]
) -> dict[Status, list[Mapping[str, Any]]]:
    """The checks in summary.json that are about these models, where None is the data."""
    wanted = set(models)
    own = [check for check in checks if check["model"] in wanted]
    return {status: found for status in HEADINGS if (found := [check for check in own if check["status"] == status])}
