"""A map from a model's scores to risks. It is fitted on some rows, and kept only if it helps on others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_expit, softmax
from threadpoolctl import threadpool_limits

from capsnb.evidence import RiskMap, Run, Scored
from capsnb.metrics.calibration import MOST_ROWS, as_logits, fit_temperature, log_probabilities, of_the_truth
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import mean_interval
from capsnb.metrics.logistic import Logistic
from capsnb.metrics.order import sample
from capsnb.metrics.resampling import has_validation, left_out_in_turn
from capsnb.metrics.risks import LEAST_RISK
from capsnb.options import Kind

PARTS = 5  # of the rows, each of which gets its risks from the others
FEWEST_CASES = 10  # with and without a class, for it to get a curve of its own
_SUREST = 30  # log odds


@dataclass(frozen=True, eq=False)
class Mending:
    """What came of trying a map."""

    risk_map: RiskMap | None  # None if it didn't help
    tried: Run  # whose test scores are risks, from maps that didn't see those rows
    fitted_on: str  # "validation" or "test"


def mend(run: Run) -> Mending:
    """Everything is settled on the validation rows. With none, the test rows take turns."""
    chooser = (run.validation if has_validation(run) else None) or run.test
    logits = replace(chooser, scores=as_logits(chooser.scores, run.kind))  # which every fit would take again
    with threadpool_limits(1):  # for so few parameters, NumPy's threads and SciPy's only get in each other's way
        risk_map, unseen = fit_map(logits, "logits"), np.empty(chooser.scores.shape)
        for others, mask in left_out_in_turn(logits, PARTS):
            unseen[mask] = mapped(logits.scores[mask], "logits", fit_map(others, "logits"))
    helps = losses(replace(chooser, scores=unseen), "probabilities").mean() < losses(chooser, run.kind).mean()
    risks = unseen if chooser is run.test else mapped(run.test.scores, run.kind, risk_map)
    return Mending(
        risk_map if helps else None, _with_risks(run, risks), "test" if chooser is run.test else "validation"
    )


def fit_map(scored: Scored, kind: Kind) -> RiskMap:
    """A temperature, and then a logistic curve for each class that has enough cases (Platt 1999)."""
    classes, scored = scored.scores.shape[1], sample(scored, MOST_ROWS)
    counts = np.bincount(scored.labels, minlength=classes)
    enough = np.flatnonzero(np.minimum(counts, counts.sum() - counts) >= FEWEST_CASES)
    temperature = 1.0 if classes == len(enough) == 2 else fit_temperature(scored, kind)  # a slope does its work
    fitted, curves = enough[1:] if classes == 2 else enough, np.tile([1.0, 0.0], (classes, 1))
    for index, odds in zip(fitted, _log_odds(scored.scores, kind, temperature, fitted).T, strict=True):
        curves[index] = _logistic_curve(odds, scored.labels == index)
    if classes == 2:
        curves[0] = curves[1] * [1, -1]
    slopes, intercepts = map(tuple, curves.T.round(6).tolist())
    return RiskMap(round(temperature, 6), slopes, intercepts)


def mapped(scores: np.ndarray, kind: Kind, risk_map: RiskMap) -> np.ndarray:
    """The risks of these scores. Each row's sum to 1.

    >>> mapped(np.array([[0.5, 0.5]]), "probabilities", RiskMap(1, (1, 1), (np.log(3), -np.log(3)))).round(2)
    array([[0.75, 0.25]])
    """
    odds = _log_odds(scores, kind, risk_map.temperature)
    return softmax(log_expit(odds * risk_map.slopes + risk_map.intercepts), 1)


def with_its_risks(run: Run) -> Run:
    """For what is asked of a model's risks: its scores, or under a setup what the map makes of them."""
    if (risk_map := run.decision.risk_map) is None:
        return run
    return _with_risks(run, mapped(run.test.scores, run.kind, risk_map))


def log_loss(runs: Sequence[Run]) -> Estimate:
    """The mean of minus the logarithm of the true class's risk, over rows and seeds."""
    each = np.array([losses(run.test, run.kind) for run in runs])
    return mean_interval(each, groups=runs[0].test.groups, limits=(0, max(each.max(), 1)))


def losses(scored: Scored, kind: Kind) -> np.ndarray:
    return -np.maximum(of_the_truth(scored, kind)(1), np.log(LEAST_RISK))


def _with_risks(run: Run, risks: np.ndarray) -> Run:
    test, decision = replace(run.test, scores=risks, answers=None), replace(run.decision, risk_map=None)
    return replace(run, kind="probabilities", test=test, validation=None, training=None, decision=decision)


def _log_odds(scores: np.ndarray, kind: Kind, temperature: float, of: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Those `of` some classes, or of all."""
    every = log_probabilities(scores, kind, temperature)
    own = every[:, of]
    others = every[:, ::-1][:, of] if scores.shape[1] == 2 else np.log(np.maximum(-np.expm1(own), 1e-300))
    return np.clip(own - others, -_SUREST, _SUREST)


def _logistic_curve(odds: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Its slope and intercept. As Platt did, it leaves each label in a little doubt, so that no slope is infinite."""
    cases, others = truth.sum(), np.sum(~truth)
    doubted = np.where(truth, (cases + 1) / (cases + 2), 1 / (others + 2))
    slope, intercept = Logistic(np.array([odds, np.ones(len(odds))]), doubted).coefficients
    return slope, intercept
