"""From scores to answers. Every count in the product is of the answers that are given here."""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from math import ceil, floor, isfinite, log, log10, nan

import numpy as np
from scipy.special import expit, logit

from capsnb.evidence import Decision, Run, Scored
from capsnb.metrics.calibration import probabilities
from capsnb.metrics.intervals import rate_interval
from capsnb.options import Kind

TAIL = 10  # scores, from which the tail's length is judged


def from_zero_to_one(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """What thresholds apply to: the scores as the model gives them, or the probabilities of logits."""
    return probabilities(scores, kind) if kind == "logits" else scores.astype(float)


def confidence(scored: Scored, kind: Kind) -> np.ndarray:
    """Each row's score for the answer that it gets."""
    return from_zero_to_one(scored.scores, kind)[np.arange(len(scored.labels)), scored.predicted]


def threshold_to_find(own_scores: np.ndarray, share: float) -> float:
    """The highest threshold that this share of a class's scores reach.

    >>> threshold_to_find(np.array([0.1, 0.4, 0.7, 0.9]), 0.75)
    0.4
    """
    allowed_misses = floor(len(own_scores) * (1 - share) + 1e-9)
    return float(np.sort(own_scores)[allowed_misses]) if len(own_scores) else nan


def threshold_to_promise(own_scores: np.ndarray, share: float) -> float:
    """The highest that finds this share of new cases, on average. With too few to promise that, the lowest score.

    A new case is as likely to fall into any of the n + 1 gaps between n scores, so it counts as one more miss.
    """
    return threshold_to_find(own_scores, min(share * (len(own_scores) + 1) / max(len(own_scores), 1), 1))


def cases_to_promise(share: float) -> float:
    """The fewest cases with which `threshold_to_promise` keeps its promise."""
    return ceil(share / (1 - share) - 1e-9) if share < 1 else np.inf


def digits(threshold: float) -> int:
    """Three, and more near 1, where a sure model's thresholds lie."""
    return 3 + int(-log10(1 - threshold)) if 0 < threshold < 1 else 3


def shortest(threshold: float, scores: np.ndarray) -> float:
    """The threshold with the fewest digits that gives these scores the same answers. It is printed."""
    if not isfinite(threshold):
        return threshold
    stored, exact = scores.astype(np.float32), np.float32(threshold)
    next_below = stored[stored < exact].max(initial=-np.inf)
    for count in range(digits(threshold), 9):
        rounded = float(Context(count, ROUND_FLOOR).create_decimal(str(exact)))
        if np.float32(rounded) > next_below:
            return rounded
    return float(str(exact))


def answered(scored: Scored, kind: Kind, index: int, threshold: float) -> Scored:
    """With a class said from this score up, and otherwise the best of the rest."""
    scores = from_zero_to_one(scored.scores, kind)
    rest = replace(scored, scores=np.where(np.arange(scores.shape[1]) == index, -np.inf, scored.scores))
    is_reached = scores[:, index].astype(np.float32) >= np.float32(threshold)  # as scores are stored
    return replace(scored, answers=np.where(is_reached, index, rest.top))


def at_its_decision(run: Run, other: Scored) -> Scored:
    """Other rows of a run's model, with the answers that its decision gives."""
    decision = run.decision
    if decision.threshold is None or decision.index is None:
        return other
    return answered(other, run.kind, decision.index, decision.threshold)


def at_threshold(run: Run, index: int, threshold: float) -> Run:
    return with_decision(run, replace(run.decision, rule="threshold", index=index, threshold=threshold))


def with_decision(run: Run, decision: Decision) -> Run:
    run = replace(run, decision=decision)
    return _each_part(run, lambda part: at_its_decision(run, part))


def at_sensitivity(run: Run, index: int, target: float) -> Run:
    """At a threshold that is chosen on the validation rows, or if they lack the class, on the test rows."""
    chooser = run.validation if run.validation is not None and index in run.validation.labels else run.test
    own = chooser.where(chooser.labels == index)
    run = replace(run, decision=replace(run.decision, index=index, target=target, chosen_from=len(own.labels)))
    if not len(own.labels):
        return run
    scores, tested = (from_zero_to_one(part.scores, run.kind)[:, index] for part in (own, run.test))
    threshold = shortest(threshold_to_promise(scores, target), np.r_[scores, tested])
    misses = rate_interval(_lowest(scores, 1 - target), groups=own.groups)
    low, high = (_quantile(scores, share, run.has_risks) for share in (misses.low, misses.high))
    decision = replace(
        run.decision,
        chosen_on="test" if chooser is run.test else "validation",
        threshold_range=(min(low, threshold), max(high, threshold)),
    )
    return at_threshold(replace(run, decision=decision), index, threshold)


def _lowest(scores: np.ndarray, share: float) -> np.ndarray:
    """1 for each score in the lowest share of them, and a fraction for those at its edge."""
    _, place, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.clip((share * len(scores) - counts.cumsum()) / counts + 1, 0, 1)[place]


def _quantile(scores: np.ndarray, share: float, are_risks: bool) -> float:
    """The score that this share of new cases falls below. It turns a rate's interval into a threshold's (Woodruff).

    Below the lowest score, the tail is taken to be exponential, which for risks is in their log odds.
    """
    if (position := share * (len(scores) + 1)) >= 1:
        return float(np.quantile(scores, share, method="weibull"))
    lowest = np.sort(logit(scores.clip(1e-30, 1 - 1e-15)) if are_risks else scores)[:TAIL]
    if not share or len(lowest) < 2:
        return 0.0 if are_risks else -np.inf
    beyond = lowest[0] + np.mean(lowest[-1] - lowest[:-1]) * log(position)
    return float(expit(beyond) if are_risks else max(beyond, 0) if lowest[0] >= 0 else beyond)


def per_group(run: Run, groups_of: Callable[[Scored], np.ndarray]) -> Run:
    """With one row for each group, which has its first row's label and the mean of its scores.

    Where a group's own answers aren't those of its scores, they vote. A tie goes to the higher score, or else to the
    answer that the model gives less often.
    """

    def merged(scored: Scored) -> Scored:
        _, first, unit = np.unique(groups_of(scored), return_index=True, return_inverse=True)
        classes, order = scored.scores.shape[1], np.argsort(first)

        def mean(values: np.ndarray) -> np.ndarray:
            totals = np.zeros((len(first), classes))
            np.add.at(totals, unit, values)
            return (totals / np.bincount(unit)[:, None])[order]

        scores, votes = mean(from_zero_to_one(scored.scores, run.kind)), None
        if scored.answers is not None or run.kind == "labels":
            said = np.arange(classes) == scored.predicted[:, None]
            is_its_own = mean((scored.predicted != scored.top)[:, None])[:, :1] > 0
            rarity = np.broadcast_to(-said.sum(0), scores.shape)
            votes = np.lexsort([rarity, scores, mean(said) * is_its_own])[:, -1]
        firsts = first[order]
        return Scored(scored.rows[firsts], scored.labels[firsts], scores, answers=votes, precedence=scored.precedence)

    kind: Kind = "probabilities" if run.kind == "logits" else run.kind
    return replace(_each_part(run, merged), kind=kind, decision=replace(run.decision, is_per_group=True))


def by_top_score(run: Run) -> Run:
    """Without its decision, for what is asked of the scores themselves."""
    return run if run.test.answers is None else _each_part(run, lambda part: replace(part, answers=None))


def _each_part(run: Run, change: Callable[[Scored], Scored]) -> Run:
    validation, training = (part and change(part) for part in (run.validation, run.training))
    return replace(run, test=change(run.test), validation=validation, training=training)
