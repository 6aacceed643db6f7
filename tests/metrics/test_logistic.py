import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from capsnb.metrics.logistic import Logistic


@pytest.mark.parametrize(("intercept", "slope"), [(0, 1), (-6, 0.3), (30, 5), (-40, -6)])
def test_it_equals_scikit_learn_however_far_the_answer_lies(intercept, slope):
    rng = np.random.default_rng(0)
    odds = rng.normal(-6, 2, 5000)
    truth = rng.random(5000) < expit(intercept + slope * odds)
    terms = np.array([np.ones(5000), odds])
    theirs = LogisticRegression(C=1e4, fit_intercept=False, solver="newton-cholesky", tol=1e-10).fit(terms.T, truth)
    assert Logistic(terms, truth).coefficients == pytest.approx(theirs.coef_[0], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("shift", [-25, 0, 25])
def test_with_an_offset_the_risks_add_up_to_the_cases(shift):
    rng = np.random.default_rng(0)
    odds = rng.normal(-2, 3, 2000)
    truth = rng.random(2000) < expit(odds)
    (intercept,) = Logistic(np.ones((1, 2000)), truth, odds + shift).coefficients
    assert expit(odds + shift + intercept).sum() == pytest.approx(truth.sum(), abs=0.01)
