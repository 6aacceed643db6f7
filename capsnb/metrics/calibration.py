"""From scores to probabilities, and whether those can be taken at their word."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from capsnb.evidence import Kind, Run, Scored
from capsnb.metrics.holdout import folds
from capsnb.metrics.intervals import Estimate, bootstrap, interval

BINS = 10
MOST_ROWS = 50_000  # ample for fitting one number


def log_probabilities(scores: np.ndarray, kind: Kind, temperature: float = 1.0) -> np.ndarray:
    logits = np.asarray(scores, float) if kind == "logits" else np.log(np.maximum(scores, 1e-30, dtype=float))
    logits = (logits - logits.max(1, keepdims=True)) / temperature
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def probabilities(scores: np.ndarray, kind: Kind, temperature: float = 1.0) -> np.ndarray:
    """softmax(log score / T) for lengths and probabilities, and softmax(score / T) for logits."""
    return np.exp(log_probabilities(scores, kind, temperature))


def fit_temperature(scored: Scored, kind: Kind) -> float:
    """The T with the lowest log loss. Rows with no error would drive it to 0, so they leave it at 1."""
    from scipy.optimize import minimize_scalar

    if scored.correct.all():
        return 1.0
    rows = np.random.default_rng(0).permutation(len(scored.labels))[:MOST_ROWS]
    logits, truth = log_probabilities(scored.scores[rows], kind), (np.arange(len(rows)), scored.labels[rows])

    def loss(log_temperature: float) -> float:
        return -log_probabilities(logits, "logits", np.exp(log_temperature))[truth].mean()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


def calibrated(run: Run) -> tuple[np.ndarray, float]:
    """The test probabilities at a temperature fitted on other rows, and that temperature (or the mean of two)."""
    scaled, temperatures = np.empty(run.test.scores.shape), []
    for chooser, mask in folds(run):
        temperatures.append(fit_temperature(chooser, run.kind))
        scaled[mask] = probabilities(run.test.scores[mask], run.kind, temperatures[-1])
    return scaled, float(np.mean(temperatures))


def brier(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's squared distance from the truth, summed over classes: 0 at best and 2 at worst."""
    return np.einsum("nc,nc->n", chances, chances) - 2 * chances[np.arange(len(labels)), labels] + 1


def _bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def reliability(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean confidence, the accuracy and the number of images in each bin that holds any."""
    _, place, counts = np.unique(_bins(confidence), return_inverse=True, return_counts=True)
    return np.bincount(place, confidence) / counts, np.bincount(place, correct) / counts, counts


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """ECE: the gap between confidence and accuracy within a bin, averaged over images."""
    stated, observed, counts = reliability(confidence, correct)
    return float(np.average(np.abs(stated - observed), weights=counts))


def _error_draws(confidence: np.ndarray, test: Scored) -> np.ndarray:
    totals, bins = bootstrap(test.labels, test.groups).totals, _bins(confidence)
    ece = np.abs(totals(bins, BINS, confidence - test.correct)).sum(1) / totals(bins, BINS).sum(1)
    ece[1:] = np.maximum(ece[1:] - np.median(ece[1:]) + ece[0], 0)  # resampling adds noise, which inflates ECE
    return ece


def calibration_estimates(runs: Sequence[Run]) -> tuple[float, dict[str, Estimate]]:
    """One model's temperature, and its ECE and Brier score before and after scaling, averaged over seeds."""
    temperatures, draws = [], defaultdict(list)
    for run in runs:
        test, (scaled, temperature) = run.test, calibrated(run)
        temperatures.append(temperature)
        for suffix, chances in (("", probabilities(test.scores, run.kind)), ("_scaled", scaled)):
            draws["ece" + suffix].append(_error_draws(chances.max(1), test))
            draws["brier" + suffix].append(bootstrap(test.labels, test.groups).mean(brier(chances, test.labels)))
    return float(np.mean(temperatures)), {name: interval(np.mean(seeds, 0)) for name, seeds in draws.items()}


def coverage_curve(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of images answered, most confident first, and the accuracy on them. Ties go together."""
    _, place, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    return counts.cumsum() / len(correct), np.bincount(place, correct).cumsum() / counts.cumsum()
