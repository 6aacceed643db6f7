"""The rules that turn a method's claims into findings.

models = study.core()
claim = Claim("di-beats-dr", "di is more accurate than dr", pick(models, "di", "dr"), difference)
findings = judge(study, "core", [claim])
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any, Literal

from capsnb.evidence import Evidence, Run
from capsnb.metrics.effects import greatest, least
from capsnb.metrics.intervals import Estimate

Verdict = Literal["supported", "contradicted", "inconclusive", "not assessed", "warning"]  # the last is about data
Effect = Estimate | Mapping[str, Estimate]  # by case, if a claim of "above" or "below" must hold in each


@dataclass(frozen=True)
class Finding:
    id: str
    study: str
    verdict: Verdict
    text: str
    effect: Estimate | None = None
    unit: str = ""  # of the effect; "points" are shown as hundredths of it
    claimed: tuple[float, float] = (-inf, inf)  # where the claim says that the effect lies

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"id": self.id, "study": self.study, "verdict": self.verdict, "text": self.text}
        claimed = [end if isfinite(end) else None for end in self.claimed]
        return found | {"effect": self.effect and self.effect.to_json(), "unit": self.unit, "claimed": claimed}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Finding":
        low, high = stored["claimed"]
        claimed = (-inf if low is None else low, inf if high is None else high)
        effect = stored["effect"] and Estimate.from_json(stored["effect"])
        return cls(**{**stored, "effect": effect, "claimed": claimed})


@dataclass(frozen=True)
class Claim:
    """A statement that an effect lies above `bound`, below it, or within `margin` of it ("same")."""

    id: str
    text: str  # the claim, with no full stop
    runs: Mapping[str, Sequence[Run]]  # what it rests on, by name; an empty list is a missing model
    # The effect, or a function that is given each list of `runs` in turn, and is called only if none is empty
    effect: Effect | Callable[..., Effect] | None = None
    expect: Literal["above", "below", "same"] = "above"
    measure: str = "the difference"  # what the effect is, as the subject of a sentence
    unit: str = "points"  # "points" shows a difference of rates in hundredths; any other unit, or "", is only named
    bound: float = 0.0
    margin: float = 0.01
    limits: tuple[float, float] = (-inf, inf)  # what the effect can't pass, however wide its interval is made
    architecture: bool = True  # False if training again could not change it, or it is only about the models at hand
    note: str = ""  # sentences to add after the effect
    skip: str = ""  # why it can't be assessed, if the chapter knows a reason


def pick(models: Mapping[str, Sequence[Run]], *names: str) -> dict[str, Sequence[Run]]:
    """The `runs` of a claim about these models, whether or not they were trained."""
    return {name: models.get(name, []) for name in names}


def verdict(effect: Estimate, expect: str = "above", bound: float = 0.0, margin: float = 0.01) -> Verdict:
    """Supported if the whole interval lies where the claim says, and contradicted if none of it does."""
    low, high = effect.low - bound, effect.high - bound
    if expect == "same":
        inside, outside = -margin <= low and high <= margin, low > margin or high < -margin
    else:
        inside, outside = (low > 1e-12, high < -1e-12) if expect == "above" else (high < -1e-12, low > 1e-12)
    return "supported" if inside else "contradicted" if outside else "inconclusive"


def judge(evidence: Evidence, study: str, claims: Sequence[Claim]) -> list[Finding]:
    """Judge one chapter's claims together. Each finding shows the interval that decided it.

    Holm's correction: while k claims are open, their intervals are widened to a level of 1 - 0.05 / k. Those that are
    then decided close, and the rest are tried again. An exact effect, whose interval has no width, is not counted.
    """
    found: dict[int, Finding] = {}
    pending: dict[int, tuple[Claim, Estimate]] = {}
    for index, claim in enumerate(claims):
        reason, effect = _obstacle(evidence, claim), None
        if not reason:
            effect = claim.effect(*claim.runs.values()) if callable(claim.effect) else claim.effect
        if isinstance(effect, Mapping):
            claim, effect = _worst_case(claim, effect)
        if effect is None or not isfinite(effect.value):
            reason = reason or "its measure is undefined on these data"
            found[index] = Finding(claim.id, study, "not assessed", f"{claim.text}. Not assessed: {reason}.")
        elif effect.low < effect.high:
            pending[index] = claim, effect
        else:
            found[index] = _finding(claim, study, effect, 1)
    while pending:
        tried = {index: _finding(claim, study, effect, len(pending)) for index, (claim, effect) in pending.items()}
        found |= tried
        still = {index: pending[index] for index in pending if tried[index].verdict == "inconclusive"}
        pending = still if len(still) < len(pending) else {}
    return [found[index] for index in range(len(claims))]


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


def _finding(claim: Claim, study: str, effect: Estimate, family: int) -> Finding:
    effect = effect.one_of(family)
    effect = replace(effect, low=max(effect.low, claim.limits[0]), high=min(effect.high, claim.limits[1]))
    value, low, high = (_number(x, claim.unit) for x in (effect.value, effect.low, effect.high))
    spread = f" (95% interval {low} to {high}{', with Holm’s correction' if family > 1 else ''})"
    if not effect.low < effect.high:
        spread = "" if isfinite(effect.low) else ", with too few test groups for an interval"
    subject = claim.measure[:1].upper() + claim.measure[1:]
    sentences = [f"{claim.text}.", f"{subject} is {f'{value} {claim.unit}'.strip()}{spread}.", claim.note]
    if claim.architecture and not effect.across_seeds:
        models = "this trained model" if sum(map(len, claim.runs.values())) == 1 else "these trained models"
        sentences.append(f"The variance between seeds is unknown, so this speaks only of {models}.")
    text = " ".join(filter(None, sentences))
    below, above = {"above": (0, inf), "below": (inf, 0), "same": (claim.margin, claim.margin)}[claim.expect]
    decided = verdict(effect, claim.expect, claim.bound, claim.margin)
    return Finding(claim.id, study, decided, text, effect, claim.unit, (claim.bound - below, claim.bound + above))


def _number(x: float, unit: str) -> str:
    return f"{100 * x:+.2f}" if unit == "points" else f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}"
