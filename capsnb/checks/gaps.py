"""The one rule that turns gaps into a status. Every gap is measured in units of a serious one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import asin, ceil, floor, inf, isfinite, log10, sqrt
from typing import Any

from capsnb.checks.record import TOO_FEW, Check
from capsnb.evidence import Evidence
from capsnb.metrics import Estimate
from capsnb.metrics.estimate import ALPHA, minus
from capsnb.runtime.messages import plural
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING, Status

SERIOUS, NOTICEABLE, TOLERATED = 1.0, 0.5, 5 / 3
SMALL_EFFECT = 0.2  # Cohen's h between two rates, or the logarithm of a ratio
CUSHION = 0.01  # rates are kept this far from 0 and 1, so that one error in a hundred against none isn't serious
POINTS = 0.08  # what is serious, for a gap that is no rate of errors
OTHERS = 15  # several checks look at one test set, so each allows for this many comparisons beside its own


@dataclass(frozen=True, eq=False)
class Gap:
    """One comparison that a check makes."""

    size: Estimate  # more is worse
    headline: str
    remedy: str  # if it is real
    cases: int = 0  # how many rows it rests on
    of: str = ""  # what they are, such as "cases of “flu” where site is “A”"
    limit: float = TOLERATED
    is_a_miss: bool = False  # among serious gaps, these are told first
    is_a_target: bool = False  # the user set it, so missing it is worth a caution however many gaps there are
    details: tuple[str, ...] = ()
    fields: Json = field(default_factory=dict)  # for its check if it is real, such as what that is `about`


def on_scale(rate: float) -> float:
    """Chance moves every rate equally far on this scale. So 2% to 9% is a larger step than 50% to 60%."""
    return 2 * asin(sqrt(CUSHION + (1 - 2 * CUSHION) * min(max(rate, 0), 1))) / SMALL_EFFECT


def excess(errors: Estimate, usual: Estimate | float) -> Estimate:
    """How far one rate of errors lies above another."""
    if isinstance(usual, Estimate):
        return minus(errors.mapped(on_scale), usual.mapped(on_scale))
    return errors.mapped(lambda rate: on_scale(rate) - on_scale(usual))


def judged(study: Evidence, id: str, model: str | None, gaps: Iterable[Gap], passed: str = NOTHING) -> Check:
    """A problem if some gap is serious and no fluke, allowing for their number. A pass if every one is surely small."""
    gaps = [gap for gap in gaps if isfinite(gap.size.value)]
    if not gaps:
        return Check(id, model, "not run", "There is too little to compare.", "Test more cases, of every class.")
    alpha = ALPHA / (len(gaps) + OTHERS) / study.questions
    least = {gap: gap.size.at(alpha)[0] for gap in gaps}
    gaps.sort(key=lambda gap: -least[gap])
    real = [gap for gap in gaps if least[gap] > 0]
    worst_of = f"That is the worst of {len(gaps):,} comparisons."

    def check(status: Status, gap: Gap, advice: str, basis: str = worst_of, **fields: Any) -> Check:
        said: Json = {"headline": gap.headline, "effect": gap.size, "limit": gap.limit, "details": gap.details}
        return Check(id, model, status, next=advice, basis=basis if len(gaps) > 2 else "", **said | fields)

    for gap in sorted((gap for gap in real if gap.size.value >= SERIOUS), key=lambda gap: not gap.is_a_miss):
        return check("problem", gap, gap.remedy, **gap.fields)
    for gap in (gap for gap in real if gap.size.value >= NOTICEABLE):
        advice = "That gap is moderate, and no fluke. Decide whether it matters where the model will be used."
        return check("caution", gap, gap.remedy if gap.fields.get("options") else advice, **gap.fields)
    for gap in (gap for gap in gaps if gap.is_a_target and gap.size.low > 0):
        return check("caution", gap, gap.remedy, **gap.fields)
    if unsettled := [gap for gap in gaps if not gap.size.high < gap.limit]:
        gap = max(unsettled, key=lambda gap: gap.size.value / max(gap.size.value - gap.size.low, 1e-9))
        advice = _to_settle(gap, {one: _times_as_many(one, least[one]) for one in unsettled})
        basis = f"In all, {len(unsettled):,} of {len(gaps):,} comparisons need more cases."
        said: Json = {"headline": f"Too few to be sure: {gap.headline}", "about": "test", "gist": TOO_FEW}
        return check("caution", gap, advice, basis, is_unsettled=True, **_place(gap), **said)
    return check("ok", gaps[0], passed, **_place(gaps[0]))


def _place(gap: Gap) -> Json:
    return {name: value for name, value in gap.fields.items() if name == "chapter"}


def _times_as_many(gap: Gap, least: float) -> float:
    """An interval shrinks with the root of the cases. It is settled once it clears the limit, or else 0."""
    value = gap.size.value
    to_pass = (gap.size.high - value) / (gap.limit - value) if value < gap.limit else inf
    to_show = (value - least) / value if value >= NOTICEABLE else inf
    return min(to_pass, to_show) ** 2


def _to_settle(gap: Gap, times: Mapping[Gap, float]) -> str:
    """`times` says how much larger a test each unsettled gap needs."""
    doubt = "That may be chance." if gap.size.value >= NOTICEABLE else "A serious gap isn't ruled out."
    if not gap.cases or not isfinite(times[gap]):
        return f"{doubt} Test more cases before you rely on it."
    advice = f"{doubt} About {roughly(gap.cases * (times[gap] - 1)):,} more {gap.of} would settle it."
    most = max(filter(isfinite, times.values()))
    return f"{advice} The others need a test about {ceil(most):,} times as large." if most > times[gap] else advice


def roughly(number: float) -> int:
    """Rounded up to two digits, and to at least tens."""
    unit = 10 ** max(floor(log10(max(number, 1))) - 1, 1)
    return max(ceil(number / unit), 1) * unit


def points(gap: Estimate) -> str:
    """Such as "12 points (3 to 20)"."""
    value, low, high = (round(100 * number) for number in (gap.value, gap.low, gap.high))
    return f"{value} {plural('point', value)} ({low} to {high})"
