"""Labels that a model's held-out scores cast doubt on."""

import numpy as np
from scipy.special import chdtri

from capsnb.evidence import Run
from capsnb.metrics.calibration import log_probabilities, probabilities
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import trials_of

MOST_SCORES = 400_000  # rows times classes, for `wrong_label_share`, which keeps at least a thousand rows
_SHARES = np.linspace(0, 0.5, 51)
_LOG_TEMPERATURES = np.linspace(-3.5, 3.5, 29)


def doubts(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the test rows whose label the model rejects, most doubtful first, and each one's margin.

    The margin is the probability of the model's answer minus that of the label (Northcutt, Jiang and Chuang 2021).
    """
    wrong = np.flatnonzero(~run.test.correct)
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
    rows = np.random.default_rng(0).permutation(len(run.test.labels))[: max(1000, min(MOST_SCORES // classes, 10_000))]
    test, fits = run.test.where(rows), []
    for temperature in np.exp(_LOG_TEMPERATURES):
        own = np.exp(log_probabilities(test.scores, run.kind, temperature)[np.arange(len(rows)), test.labels])
        chances = np.outer(1 - _SHARES, own) + np.outer(_SHARES, (1 - own) / (classes - 1))
        fits.append(np.log(np.maximum(chances, 1e-12)).sum(1))
    fit = CubicSpline(_LOG_TEMPERATURES, fits)(np.linspace(_LOG_TEMPERATURES[0], _LOG_TEMPERATURES[-1], 561)).max(0)
    worth = trials_of(test.correct.astype(float), test.groups) / len(rows)
    shortfall, step = 2 * worth * (fit.max() - fit), _SHARES[1]

    def ends(alpha: float) -> tuple[float, float]:
        fitting = _SHARES[shortfall <= chdtri(1, alpha)]
        return max(fitting[0] - step / 2, 0), fitting[-1] + step / 2

    return Estimate.of(_SHARES[np.argmax(shortfall < 1e-6)], ends)
