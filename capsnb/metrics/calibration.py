"""From scores to probabilities, whether those can be taken at their word, and the labels that they cast doubt on."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtri

from capsnb.evidence import Run, Scored
from capsnb.metrics.estimate import ALPHA, Estimate, Z
from capsnb.metrics.intervals import mean_interval, trials_of, with_one_more
from capsnb.metrics.order import sample
from capsnb.metrics.resampling import bootstrap, folds, size_of
from capsnb.options import Kind

BINS = 10
CANDIDATES = 40  # true values of the ECE that its interval tries
MOST_ROWS = 50_000  # ample for fitting one number
MOST_SCORES = 400_000  # rows times classes, for `wrong_label_share`, which keeps at least a thousand rows
_SHORT_ROW = 32
_SHARES = np.linspace(0, 0.5, 51)
_LOG_TEMPERATURES = np.linspace(-3.5, 3.5, 29)


def as_logits(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """A new array."""
    if kind == "logits":
        return np.array(scores, float)
    floored = np.maximum(scores, 1e-30, dtype=float)
    return np.log(floored, out=floored)


def log_total(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """What to take from each row's logits, for the risks that it states. Lengths are taken as they are."""
    if kind == "logits":
        return np.logaddexp.reduce(scores, 1, dtype=float)
    return np.zeros(len(scores)) if kind == "lengths" else as_logits(scores.sum(1, float), kind)


def log_probabilities(scores: np.ndarray, kind: Kind, temperature: float = 1.0) -> np.ndarray:
    logits = _below_the_highest(scores, kind)
    logits /= temperature
    logits -= np.log(np.exp(logits).sum(1, keepdims=True))
    return logits


def of_the_truth(scored: Scored, kind: Kind) -> Callable[[float], np.ndarray]:
    """A function from a temperature to the log probability of each row's true class."""
    logits = _below_the_highest(scored.scores, kind)
    own, work = logits[np.arange(len(logits)), scored.labels], np.empty_like(logits)

    def at(temperature: float) -> np.ndarray:
        np.exp(np.divide(logits, temperature, out=work), out=work)
        return own / temperature - np.log(work.sum(1))

    return at


def _below_the_highest(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """NumPy is slow along short rows, so those are stored by the column."""
    logits = np.asarray(as_logits(scores, kind), order="F" if scores.shape[1] < _SHORT_ROW else None)
    logits -= logits.max(1, keepdims=True)
    return logits


def probabilities(scores: np.ndarray, kind: Kind, temperature: float = 1.0) -> np.ndarray:
    """softmax(log score / T) for lengths and probabilities, and softmax(score / T) for logits."""
    return np.exp(log_probabilities(scores, kind, temperature))


def as_stated(scores: np.ndarray, kind: Kind) -> np.ndarray:
    """What a model says of each class, before any scaling. Lengths are taken as they are, and need not sum to 1."""
    return np.asarray(scores, float) if kind == "lengths" else probabilities(scores, kind)


def fit_temperature(scored: Scored, kind: Kind) -> float:
    """The T with the lowest log loss. Rows with no error would drive it to 0, so they leave it at 1."""
    from scipy.optimize import minimize_scalar

    if scored.is_top.all():
        return 1.0
    at = of_the_truth(sample(scored, MOST_ROWS) if len(scored.labels) > MOST_ROWS else scored, kind)
    return float(np.exp(minimize_scalar(lambda log: -at(np.exp(log)).mean(), bounds=(-5, 5), method="bounded").x))


def calibrated(run: Run) -> tuple[np.ndarray, float]:
    """The test probabilities at a temperature fitted on other rows, and that temperature (or the mean of two)."""
    scaled, temperatures = np.empty(run.test.scores.shape), []
    for chooser, mask in folds(run):
        temperatures.append(fit_temperature(chooser, run.kind))
        scaled[mask] = probabilities(run.test.scores[mask], run.kind, temperatures[-1])
    return scaled, float(np.mean(temperatures))


def brier(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's squared distance from the truth, summed over classes: 0 at best, and 2 if sure and wrong."""
    return np.einsum("nc,nc->n", chances, chances) - 2 * chances[np.arange(len(labels)), labels] + 1


def bins(confidence: np.ndarray) -> np.ndarray:
    """Each image's bin, from 0."""
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def reliability(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean confidence, the accuracy and the number of images in each bin that holds any."""
    _, place, counts = np.unique(bins(confidence), return_inverse=True, return_counts=True)
    return np.bincount(place, confidence) / counts, np.bincount(place, correct) / counts, counts


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """ECE: the gap between confidence and accuracy within a bin, averaged over images."""
    stated, observed, counts = reliability(confidence, correct)
    return float(np.average(np.abs(stated - observed), weights=counts))


def error_interval(confidence: Sequence[np.ndarray], tests: Sequence[Scored]) -> Estimate:
    """The ECE, averaged over seeds. Chance alone leaves a gap in every bin, so the true ECE is usually below it.

    The interval holds each true ECE from which chance could lead to this one, if the gaps kept their proportions.
    """
    drawn, size = bootstrap(tests[0]), size_of(tests[0])
    overconfidence = [stated - test.is_top for stated, test in zip(confidence, tests, strict=True)]
    gaps = np.hstack(
        [drawn.totals(bins(stated), BINS, over) for stated, over in zip(confidence, overconfidence, strict=True)]
    )
    gaps /= len(tests) * drawn.rows[:, None]
    ece, t = float(np.abs(gaps[0]).sum()), size.quantile(ALPHA)

    noise = (gaps[1:] - gaps[0]) * t / Z
    candidates = np.linspace(0, ece + np.abs(noise).sum(1).max() + 1e-9, CANDIDATES)
    proportions = gaps[0] / max(ece, 1e-12)
    measured = [np.abs(true * proportions + noise).sum(1) for true in candidates]
    lowest_seen, highest_seen = np.maximum.accumulate(np.quantile(measured, [ALPHA / 2, 1 - ALPHA / 2], axis=1), 1)
    low, high = np.interp(ece, highest_seen, candidates), np.interp(ece, lowest_seen, candidates)
    high = max(high, np.quantile(measured[0], 1 - 2 * ALPHA))  # chance can also hide a true gap as large as its own

    trials = trials_of(np.mean(overconfidence, 0), tests[0].groups)
    below, above = (with_one_more(max(half, 0), t, 1, trials) for half in (ece - low, high - ece))
    return Estimate(ece, max(ece - below, 0), min(ece + above, 1))


def calibration_estimates(chances: Sequence[np.ndarray], tests: Sequence[Scored]) -> dict[str, Estimate]:
    """The ECE and the Brier score of each seed's probabilities, averaged over the seeds."""
    distances = [brier(own, tests[0].labels) for own in chances]
    return {
        "ece": error_interval([own.max(1) for own in chances], tests),
        "brier": mean_interval(distances, groups=tests[0].groups, limits=(0, 2)),
    }


def coverage_curve(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of images answered, most confident first, and the accuracy on them. Ties go together."""
    _, place, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    return counts.cumsum() / len(correct), np.bincount(place, correct).cumsum() / counts.cumsum()


def doubts(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the test rows whose label the model rejects, most doubtful first, and each one's margin.

    The margin is the probability of the model's answer minus that of the label (Northcutt, Jiang and Chuang 2021).
    """
    wrong = np.flatnonzero(~run.test.is_top)
    chances = probabilities(run.test.scores[wrong], run.kind)
    margins = chances.max(1) - chances[np.arange(len(wrong)), run.test.labels[wrong]]
    order = np.argsort(-margins, kind="stable")
    return wrong[order], margins[order]


def wrong_label_share(run: Run) -> Estimate:
    """The share of labels that disagree with the model however sure it is.

    A model's own errors fade as it grows surer, and wrong labels don't. So this fits a temperature together with a
    share of labels that were swapped at random. The interval holds the shares that fit nearly as well as the best.
    """
    from scipy.interpolate import CubicSpline

    classes = run.test.scores.shape[1]
    test, fits = sample(run.test, max(1000, min(MOST_SCORES // classes, 10_000))), []
    at = of_the_truth(test, run.kind)
    for temperature in np.exp(_LOG_TEMPERATURES):
        own = np.exp(at(temperature))
        chances = np.column_stack([1 - _SHARES, _SHARES]) @ [own, (1 - own) / (classes - 1)]
        fits.append(np.log(np.maximum(chances, 1e-12, out=chances), out=chances).sum(1))
    fit = CubicSpline(_LOG_TEMPERATURES, fits)(np.linspace(_LOG_TEMPERATURES[0], _LOG_TEMPERATURES[-1], 561)).max(0)
    worth = trials_of(test.is_top.astype(float), test.groups) / len(test.labels)
    shortfall, step = 2 * worth * (fit.max() - fit), _SHARES[1]

    def ends(alpha: float) -> tuple[float, float]:
        fitting = _SHARES[shortfall <= chdtri(1, alpha)]
        return max(fitting[0] - step / 2, 0), fitting[-1] + step / 2

    return Estimate.of(_SHARES[np.argmax(shortfall < 1e-6)], ends)
