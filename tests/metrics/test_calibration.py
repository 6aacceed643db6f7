import numpy as np
import pytest
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from capsnb.evidence import Run, Scored
from capsnb.metrics import Measures
from capsnb.metrics.calibration import calibrated, coverage_curve, probabilities, reliability


def overconfident(temperature, seed=0, n=4000):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n, 4))
    return Scored(np.arange(n), (logits + rng.gumbel(size=(n, 4))).argmax(1), logits * temperature)


def test_probabilities_from_lengths_and_extreme_scores():
    lengths = np.array([[0.6, 0.2, 0], [0, 0, 0]], np.float32)
    assert np.allclose(probabilities(lengths, "lengths"), [[0.75, 0.25, 0], [1 / 3] * 3])
    assert np.allclose(probabilities(lengths, "lengths", 0.5)[0], [0.9, 0.1, 0])
    assert np.allclose(probabilities(np.array([[1e4, -1e4]]), "logits", 0.01), [[1, 0]])


def test_the_temperature_is_recovered_from_validation_rows_or_by_cross_fitting():
    test = overconfident(3)
    assert calibrated(Run("m", "logits", test))[1] == pytest.approx(3, rel=0.06)
    assert calibrated(Run("m", "logits", test, overconfident(0.5, seed=1)))[1] == pytest.approx(0.5, rel=0.06)
    flawless = Scored(test.rows, test.predicted, test.scores)
    assert calibrated(Run("m", "logits", test, flawless))[1] == 1


def test_measures_match_scikit_learn_and_improve_with_scaling():
    test = overconfident(3)
    chances = softmax(test.scores, 1)
    observed, stated = calibration_curve(test.correct, chances.max(1), n_bins=10)
    *ours, counts = reliability(chances.max(1), test.correct)
    assert np.allclose(ours, [stated, observed])
    found = Measures([Run("m", "logits", test)])
    assert found["ece"].value == pytest.approx(np.abs(stated - observed) @ counts / 4000)
    assert found["brier"].value == pytest.approx(
        sum(brier_score_loss(test.labels == c, chances[:, c]) for c in range(4))
    )
    assert found["ece_scaled"].high < 0.05 < found["ece"].low


def test_coverage_keeps_ties_together():
    found = coverage_curve(np.array([0.6, 0.9, 0.6, 0.4]), np.array([True, True, False, False]))
    assert np.allclose(found, [[0.25, 0.75, 1], [1, 2 / 3, 0.5]])
