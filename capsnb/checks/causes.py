"""Say a thing once. Checks that fail for one reason, on any number of findings, are one cause."""

from collections.abc import Sequence
from dataclasses import dataclass

from capsnb.checks.record import HEADINGS, QUESTIONS, TOPICS, Check
from capsnb.specs import Json

# What a model that has learned nothing is bound to fail too
_FOLLOW_FROM_GUESSING = ("weak-class", "weak-subgroup", "suspect-labels", "unknown-input", "fragile", "calibration")
# What is told first. A problem with the setting can be mended, and a caution about the test is only a doubt.
_LAST = {"problem": ("setting",), "caution": ("setting", "test")}


@dataclass(frozen=True)
class Cause:
    checks: tuple[Check, ...]  # the first speaks for them all

    @property
    def lead(self) -> Check:
        return self.checks[0]

    @property
    def findings(self) -> list[str]:
        """Where a row can have several, those for which it is as grave."""
        alike = (self.lead.status, self.lead.about)
        named = (check.of_class for check in self.checks if (check.status, check.about) == alike)
        return list(dict.fromkeys(filter(None, named)))

    def in_a_summary(self) -> Json:
        lead = self.lead
        said = {
            "id": lead.id,
            "status": lead.status,
            "about": lead.about,
            "question": lead.question,
            "reason": lead.headline,
        }
        places = {"checks": list(dict.fromkeys(check.id for check in self.checks)), "classes": self.findings}
        return said | {"details": list(lead.details), "next": lead.next, "page": lead.page} | places


def causes(checks: Sequence[Check]) -> list[Cause]:
    """Of one model's checks and the data's, with the gravest first."""
    problems = {(check.id, check.of_class) for check in checks if check.status == "problem" and _is_a_root(check)}
    by_root: dict[str, list[Check]] = {}
    for check in (check for check in checks if check.status in _LAST):
        by_root.setdefault(_root(check, problems), []).append(check)
    found = [Cause(_with_the_lead_first(root, some)) for root, some in by_root.items()]
    return sorted(found, key=lambda cause: (*_gravity(cause.lead), -len(cause.findings), _place(cause.lead)))


def _is_a_root(check: Check) -> bool:
    """Trailing a simpler model, or a poor threshold, explains no other fault."""
    return check.gist == TOPICS[check.id].gist


def _root(check: Check, problems: set[tuple[str, str | None]]) -> str:
    if check.is_unsettled or (check.status == "caution" and ("too-few", check.of_class) in problems):
        return "too-few"
    if check.id in _FOLLOW_FROM_GUESSING and ("baseline", check.of_class) in problems:
        return "baseline"
    if check.about == "setting" and check.id in ("baseline", "weak-class"):
        return "threshold"
    return check.id if check.id == "weak-subgroup" or _is_a_root(check) else f"{check.id} {check.gist}"


def _with_the_lead_first(root: str, checks: list[Check]) -> tuple[Check, ...]:
    def order(check: Check) -> tuple[object, ...]:
        least = check.effect.low if check.effect else 0
        return list(HEADINGS).index(check.status), check.id != root, _gravity(check), -least, check.of_class or ""

    return tuple(sorted(checks, key=order))


def _gravity(check: Check) -> tuple[int, int]:
    last = _LAST[check.status]
    return list(HEADINGS).index(check.status), last.index(check.about) if check.about in last else -1


def _place(check: Check) -> int:
    """Among cautions, errors that are common everywhere matter more than a moderate gap somewhere."""
    return -1 if (check.status, check.id) == ("caution", "weak-class") else list(QUESTIONS).index(check.id)
