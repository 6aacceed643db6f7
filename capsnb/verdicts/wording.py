"""A finding's sentences. The first says what was found, and never states an open question as a fact."""

from math import ceil, inf, isfinite, sqrt

from capsnb.metrics import Estimate
from capsnb.metrics.estimate import ALPHA
from capsnb.verdicts.fairness import seed_counts, shortfalls, weak_rival
from capsnb.verdicts.records import Claim, Verdict

MOST_TIMES = 100  # as much evidence


def not_assessed(claim: Claim, reason: str) -> list[str]:
    return [f"It was not assessed whether {_clause(claim)}.", f"The reason: {reason}."]


def assessed(claim: Claim, decided: Verdict, effect: Estimate, family: int, p_holm: float | None) -> list[str]:
    """`effect` has the interval that decided the claim, while `family` claims were open."""
    sentences = [_what_was_found(claim, decided), _effect(claim, effect, family, p_holm)]
    sentences += [_still_open(claim, effect) if decided == "inconclusive" and claim.paper else "", claim.note]
    sentences += [_seeds(claim, effect), weak_rival(claim)]
    if decided == "not reproduced here":
        sentences.append(f"That falls short of a contradiction, since {', and '.join(shortfalls(claim, effect))}.")
    return list(filter(None, sentences))


def _what_was_found(claim: Claim, decided: Verdict) -> str:
    return {
        "supported": f"{claim.text}.",
        "contradicted": f"{claim.otherwise or f'It is not true that {_clause(claim)}'}.",
        "not reproduced here": f"Our runs do not show that {_clause(claim)}.",
        "inconclusive": f"It is unclear whether {_clause(claim)}.",
    }[decided]


def _clause(claim: Claim) -> str:
    """The claim inside another sentence. A model's name, or a word such as PR, keeps its capitals."""
    keeps_capital = claim.text.startswith(tuple(claim.runs)) or claim.text[:2].isupper()
    return claim.text if keeps_capital else claim.text[:1].lower() + claim.text[1:]


def _effect(claim: Claim, effect: Estimate, family: int, p_holm: float | None) -> str:
    value, low, high = (_number(x, claim.unit) for x in (effect.value, effect.low, effect.high))
    spread = "" if isfinite(effect.low) else ", with no interval"
    if p_holm is not None:
        parts = [f"95% interval {low} to {high}"]
        if p_holm < ALPHA:  # a large one would read as evidence that there is no effect
            parts.append("p < 0.001" if p_holm < 0.001 else f"p = {p_holm:.3f}")
        if claim.bound or claim.expect == "same":
            ends = (_number(end, claim.unit) for end in claim.claimed if isfinite(end))
            parts.append(f"against a limit of {' and '.join(ends)}")
        spread = f" ({', '.join(parts)}{', widened for several tests by Holm’s method' if family > 1 else ''})"
    subject = claim.measure[:1].upper() + claim.measure[1:]
    return f"{subject} is {f'{value} {claim.unit}'.strip()}{spread}."


def _still_open(claim: Claim, effect: Estimate) -> str:
    """What the evidence does rule out, and how much would settle it. An interval shrinks with the root of that."""
    known = f"So it is under {f'{_number(effect.high, claim.unit)} {claim.unit}'.strip()}."
    known = "" if effect.high >= min(claim.limits[1], 1 if claim.unit == "points" else inf) else f"{known} "
    distance = effect.value - claim.bound
    reach = effect.value - effect.low if distance > 0 else effect.high - effect.value
    if claim.expect == "same" or not isfinite(reach):
        return ""
    if reach >= sqrt(MOST_TIMES) * abs(distance):
        return f"{known}It lies too near the claim's limit for any practical experiment to settle it."
    times = ceil((reach / distance) ** 2)
    seeds = f"{times * max(seed_counts(claim))} seeds of each model and " if effect.across_seeds else ""
    return f"{known}If it is as measured, up to {seeds}{times} times the test images would settle it."


def _seeds(claim: Claim, effect: Estimate) -> str:
    if not (counts := seed_counts(claim)):
        return "The count is exact, so no seed plays a part."
    fewest, most = min(counts), max(counts)
    seeds = "one seed" if most == 1 else f"{most} seeds" if fewest == most else f"{fewest} to {most} seeds"
    basis = f"It rests on {seeds}{' of each model' if len(counts) > 1 else ''}"
    if not effect.across_seeds:
        models = "this trained model" if sum(counts) == 1 else "these trained models"
        return f"{basis}, and speaks only of {models}."
    if fewest == 1:
        which = "so" if most == 1 else "and where there is one"
        return f"{basis}, {which} the variance between seeds is borrowed from {claim.borrowed}."
    return f"{basis}."


def _number(x: float, unit: str) -> str:
    return f"{100 * x:+.2f}" if unit == "points" else f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}"
