"""The rules that turn a method's claims into findings.

models = study.core()
claim = Claim("di-beats-dr", "di is more accurate than dr", pick(models, "di", "dr"), difference)
findings = judge(study, "core", [claim])
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, inf, isfinite, log
from typing import TypeVar

from capsnb.evidence import Evidence
from capsnb.metrics.estimate import ALPHA, Estimate, greatest, least
from capsnb.verdicts import wording
from capsnb.verdicts.fairness import seed_counts, shortfalls
from capsnb.verdicts.records import Claim, Finding, News, Verdict

Key = TypeVar("Key")
SMALLEST_P, LARGEST_P = 1e-9, 0.999
_OPPOSITE: dict[News, News] = {"good": "bad", "bad": "good", "neutral": "neutral"}


def verdict(effect: Estimate, expect: str = "above", bound: float = 0.0, margin: float = 0.01) -> Verdict:
    """Supported if the whole interval lies where the claim says, and contradicted if none of it does."""
    low, high = effect.low - bound, effect.high - bound
    if expect == "same":
        inside, outside = -margin <= low and high <= margin, low > margin or high < -margin
    else:
        inside, outside = (low > 1e-12, high < -1e-12) if expect == "above" else (high < -1e-12, low > 1e-12)
    return "supported" if inside else "contradicted" if outside else "inconclusive"


def p_value(effect: Estimate, claimed: tuple[float, float]) -> float:
    """The two-sided p-value: the least share of misses at which the interval lies wholly inside or outside a range."""
    from scipy.optimize import brentq

    def clearance(log_alpha: float) -> float:
        (low, high), (start, end) = effect.at(exp(log_alpha)), claimed
        return max(min(low - start, end - high), start - high, low - end) - 1e-12

    if clearance(log(SMALLEST_P)) > 0:
        return SMALLEST_P
    if not clearance(log(LARGEST_P)) > 0:
        return 1.0
    return exp(brentq(clearance, log(SMALLEST_P), log(LARGEST_P), xtol=1e-6))


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's adjusted p-values: the smallest of k is multiplied by k, the next by k - 1, and none may fall."""
    adjusted, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[key])
        adjusted[key] = min(highest, 1.0)
    return adjusted


def judge(evidence: Evidence, study: str, claims: Sequence[Claim]) -> list[Finding]:
    """Judge one chapter's claims together, with Holm's correction. An exact effect isn't counted."""
    found: dict[int, Finding] = {}
    measured: dict[int, tuple[Claim, Estimate]] = {}
    for index, claim in enumerate(claims):
        reason, effect = _obstacle(evidence, claim), None
        if not reason:
            effect = claim.effect(*claim.runs.values()) if callable(claim.effect) else claim.effect
        if isinstance(effect, Mapping):
            claim, effect = _worst_case(claim, effect)
        if effect is None or not isfinite(effect.value):
            sentences = wording.not_assessed(claim, reason or "its measure is undefined on these data")
            found[index] = replace(_about(claim, study, sentences), lacks_runs=not all(claim.runs.values()))
        else:
            measured[index] = claim, effect.within(*_limits(claim, effect))

    p_values = {
        i: p_value(effect, claim.claimed) for i, (claim, effect) in measured.items() if effect.low < effect.high
    }
    adjusted, families = holm(p_values), _families(p_values)
    for index, (claim, effect) in measured.items():
        finding = _finding(claim, study, effect, families.get(index, 1), adjusted.get(index))
        found[index] = replace(finding, p_value=p_values.get(index))
    return [found[index] for index in range(len(claims))]


def _limits(claim: Claim, effect: Estimate) -> tuple[float, float]:
    """Two seeds can leave an interval hundreds of points wide, but rates differ by at most a hundred."""
    most = 1 if claim.unit == "points" and abs(effect.value) <= 1 else inf
    return max(claim.limits[0], -most), min(claim.limits[1], most)


def _families(p_values: Mapping[int, float]) -> dict[int, int]:
    """How many claims were open when Holm's steps reached each. Its interval is widened for that many."""
    families: dict[int, int] = {}
    still_open = list(p_values)
    while still_open:
        families |= dict.fromkeys(still_open, len(still_open))
        undecided = [key for key in still_open if p_values[key] * len(still_open) >= ALPHA]
        still_open = undecided if len(undecided) < len(still_open) else []
    return families


def _obstacle(evidence: Evidence, claim: Claim) -> str:
    if missing := [name for name, runs in claim.runs.items() if not runs]:
        return f"there is no run of {' or '.join(missing)}"
    if claim.skip:
        return claim.skip
    if not evidence.assessed:
        return "the smoke profile's runs are too short to judge"
    for name, runs in claim.runs.items():
        for run in runs:
            if flag := run.flag:
                return f"{'a run of ' if len(runs) > 1 else ''}{name} {flag}"
    return ""


def _worst_case(claim: Claim, cases: Mapping[str, Estimate]) -> tuple[Claim, Estimate]:
    """The effect that fits the claim worst, and the claim with a note that names its case."""
    worst, choose = (greatest, max) if claim.expect == "below" else (least, min)
    name = choose(cases, key=lambda case: cases[case].value, default="")
    return replace(claim, note=f"It comes from {name}. {claim.note}".strip()), worst(cases.values())


def _finding(claim: Claim, study: str, effect: Estimate, family: int, p_holm: float | None) -> Finding:
    effect = effect.one_of(family)
    decided = verdict(effect, claim.expect, claim.bound, claim.margin)
    if decided == "contradicted" and claim.paper and shortfalls(claim, effect):
        decided = "not reproduced here"
    news = None if claim.paper else {"supported": claim.news, "contradicted": _OPPOSITE[claim.news]}.get(decided)
    return replace(
        _about(claim, study, wording.assessed(claim, decided, effect, family, p_holm)),
        verdict=decided,
        effect=effect,
        unit=claim.unit,
        claimed=claim.claimed,
        news=news,
        p_holm=p_holm,
        seeds=min(seed_counts(claim), default=None),
    )


def _about(claim: Claim, study: str, sentences: Sequence[str]) -> Finding:
    headline, *details = sentences
    return Finding(
        claim.id, study, "not assessed", headline, details=tuple(details), claim=claim.text, paper=claim.paper
    )
