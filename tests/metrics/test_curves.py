import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics as sk

from capsnb.evidence import Run, Scored
from capsnb.metrics.curves import AREAS, area_draws, curve, half_total_error_draws
from capsnb.metrics.resampling import folds


def two_bells(n, gap=2.0, seed=0, groups=None):
    labels = (np.arange(n) % 4 == 0).astype(int)
    score = np.random.default_rng(seed).normal(gap * labels)
    return Scored(np.arange(n), labels, np.c_[-score, score], groups)


def test_a_curve_matches_scikit_learn():
    test = two_bells(200)
    score = test.scores[:, 1].round(1)
    ours = curve(test.labels == 1, score)
    expected = sk.roc_curve(test.labels, score, drop_intermediate=False)
    assert np.allclose([ours.false_positive_rate, ours.sensitivity, ours.thresholds], expected)


@pytest.mark.parametrize("gap", [1.0, 4.0])
def test_the_outline_varies_as_much_as_a_plain_bootstrap(gap):
    test, rng = two_bells(3000, gap), np.random.default_rng(1)
    plain = []
    for _ in range(400):
        rows = rng.choice(3000, 3000)
        plain.append(curve(test.labels[rows] == 1, test.scores[rows, 1]).areas())
    assert [area_draws(test, name)[1:, 1].std() for name in AREAS] == pytest.approx(np.std(plain, 0), rel=0.15)


def test_error_rates_and_the_cheapest_threshold_match_theory():
    test = two_bells(40_000)
    line = curve(test.labels == 1, test.scores[:, 1])
    assert line.areas()[2] == pytest.approx(norm.cdf(-1), abs=0.005)
    assert half_total_error_draws(Run("m", "logits", test))[0] == pytest.approx(norm.cdf(-1), abs=0.005)
    assert line.threshold(cost=10) == pytest.approx(1 + np.log(3 / 10) / 2, abs=0.15)


def test_thresholds_come_from_the_validation_rows():
    test = two_bells(400)
    validation = Scored(np.arange(2), np.array([0, 1]), np.array([[-2, 2.0], [-3, 3.0]]))
    errors = [np.mean((test.scores[:, 1] >= 2.5)[test.labels == side] != side) for side in (0, 1)]
    assert half_total_error_draws(Run("m", "logits", test, validation))[0] == pytest.approx(np.mean(errors), abs=0.003)
    lacking = Scored(np.arange(2), np.array([0, 0]), validation.scores)
    assert np.isnan(half_total_error_draws(Run("m", "logits", test, lacking))[0])


def test_cross_fitting_judges_each_row_once_and_never_by_its_own_group():
    test = two_bells(300, groups=np.arange(300) // 7)
    halves = folds(Run("m", "logits", test))
    assert (sum(mask for _, mask in halves) == 1).all()
    assert all(set(test.groups[chooser.rows]).isdisjoint(test.groups[mask]) for chooser, mask in halves)
