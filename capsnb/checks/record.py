"""What a check says, and the one rule that turns a gap into a status."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from capsnb.metrics import Estimate
from capsnb.metrics.estimate import ALPHA
from capsnb.statuses import Status

SERIOUS, TOLERATED = 0.08, 0.10
SHARED_BY = 2  # several checks look at one test set, so a problem needs a surer interval than the 95% that is shown
HOW_IT_WORKS = "reference/checks.html"


@dataclass(frozen=True)
class Check:
    id: str
    model: str | None  # None for a check of the data
    status: Status
    headline: str
    next: str
    page: str = HOW_IT_WORKS
    effect: Estimate | None = None  # the gap that decided it, where more is worse

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"effect": self.effect and self.effect.to_json()}


def grade(gaps: Collection[Estimate], tolerated: float = TOLERATED) -> Status:
    """A problem if some gap is serious and no fluke, allowing for their number. A pass if every one is surely small."""
    if any(gap.value >= SERIOUS and gap.at(ALPHA / SHARED_BY / len(gaps))[0] > 0 for gap in gaps):
        return "problem"
    return "ok" if all(gap.high < tolerated for gap in gaps) else "caution"


def is_doubtful(gaps: Collection[Estimate]) -> bool:
    """Whether chance alone could be behind all these gaps."""
    return all(gap.at(ALPHA / len(gaps))[0] <= 0 for gap in gaps)


def points(gap: Estimate) -> str:
    """Such as "12 points (3 to 20)"."""
    value, low, high = (round(100 * number) for number in (gap.value, gap.low, gap.high))
    return f"{value} point{'s' * (abs(value) != 1)} ({low} to {high})"
