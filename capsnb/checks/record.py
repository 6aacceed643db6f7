"""What a check says: its question, its status, what it is about, what was found and what to do next."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from capsnb.specs import Json
from capsnb.verdicts import Finding
from capsnb.verdicts.records import NOTHING, About, Status, Verdict

MANUAL = "reference/checks"  # the page for a check whose evidence no chapter shows


@dataclass(frozen=True)
class Topic:
    question: str
    about: About  # unless the check says otherwise
    gist: str  # a few words for a row of a table, if it doesn't pass
    chapter: str  # which shows the evidence


HEADINGS: dict[Status, str] = {"problem": "Problems", "caution": "Cautions", "ok": "Passed", "not run": "Not run"}
TOO_FEW = "too few cases to judge"
# By id, with the gravest first
TOPICS = {
    "batch-dependence": Topic("Is an image's answer its own?", "test", "it depends on its batch", "insides"),
    "external-drop": Topic("Does it hold on data from elsewhere?", "model", "worse on other data", "subgroups"),
    "leak": Topic("Is the test set kept apart from training?", "test", "the test leaks", "data"),
    "baseline": Topic("Does it beat a trivial answer?", "model", "little better than guessing", "confusion"),
    "weak-subgroup": Topic("Does it work for everyone?", "model", "uneven among subgroups", "subgroups"),
    "weak-class": Topic("Does it find every class?", "model", "misses many", "confusion"),
    "shortcut": Topic("Could it be cheating?", "test", "something else gives it away", "data"),
    "too-few": Topic("Is the test set large enough?", "test", TOO_FEW, "data"),
    "suspect-labels": Topic("Are the labels right?", "test", "its labels aren't confirmed", "mistakes"),
    "unknown-input": Topic("Does it know what it wasn't taught?", "model", "sure of unknown inputs", "unknown"),
    "fragile": Topic("Does it survive small changes?", "model", "upset by small changes", "corruption"),
    "routing-rule": Topic("Does it route as a capsule network should?", "model", "its routing is unusual", "insides"),
    "calibration": Topic("Can its confidence be believed?", "setting", "its scores aren't risks", "calibration"),
    "overfit": Topic("Has it learned the training set by heart?", "model", "learned by heart", "learning"),
}
QUESTIONS = {id: topic.question for id, topic in TOPICS.items()}
_IS_A_PROBLEM: dict[Status, Verdict] = {"problem": "supported", "caution": "inconclusive", "ok": "contradicted"}


class Check(Finding):
    """A `Finding` that answers one of the checks' questions, for one model or for the data."""

    status: Status

    def __init__(
        self, id: str, model: str | None, status: Status, headline: str, next: str = NOTHING, **more: Any
    ) -> None:
        fields: Json = asdict(TOPICS[id]) if id in TOPICS else {}
        fields |= {"study": "core"} | more | {"verdict": _IS_A_PROBLEM.get(status, "not assessed")}
        super().__init__(id, model=model, status=status, headline=headline, next=next, **fields)

    def doubted(self, sentence: str, advice: str, status: Status = "caution", **more: Any) -> "Check":
        """With something that it couldn't see, or that no gap shows. That rules out a pass.

        If that is now its gravest point, `more` replaces such fields as `about` and `gist`.
        """
        is_as_grave = gravest([self.status, status]) == self.status
        if is_as_grave and not (self.is_unsettled and status == self.status):
            return replace(self, details=(*self.details, sentence))
        fields: Json = asdict(TOPICS[self.id]) | {"chapter": self.chapter, "options": {}, "is_unsettled": False}
        details = (self.headline, *self.details)
        return replace(self, status=status, headline=sentence, details=details, next=advice, **fields | more)

    @property
    def page(self) -> str:
        """In a report."""
        return f"{MANUAL if self.status == 'not run' else self.chapter}.html"

    def in_a_summary(self) -> Json:
        """One of `checks` in summary.json, whose `headline` is the whole text."""
        said = {"id": self.id, "model": self.model, "status": self.status, "about": self.about}
        said |= {"class": self.of_class, "headline": self.text, "next": self.next, "page": self.page}
        return said | {
            "effect": self.effect and self.effect.to_json(),
            "limit": self.limit,
            "sentences": self.sentences,
        }


def gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(HEADINGS).index)


def by_status(checks: Iterable[Json], models: Iterable[str | None]) -> dict[Status, list[Json]]:
    """The checks in summary.json that are about these models, where None is the data."""
    wanted = set(models)
    own = [check for check in checks if check["model"] in wanted]
    return {status: found for status in HEADINGS if (found := [check for check in own if check["status"] == status])}


def headline_of(check: Json) -> str:
    """One of `checks` in summary.json, after the finding that it is about, if there are several."""
    return f"{check['class']}: {check['headline']}" if check.get("class") else check["headline"]
