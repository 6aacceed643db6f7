from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import matthews_corrcoef

from capsnb.evidence import Run, Scored
from capsnb.methods.imbalance import mcc_draws, share_predicted
from capsnb.metrics.priors import corrected, fit_correction

COUNTS = [8000, 1000, 1000]


def scored(counts, seed, sharpness=1):
    """The exact posterior, under the training shares, of three Gaussian classes."""
    labels = np.repeat(range(3), counts)
    x = np.random.default_rng(seed).normal(1.5 * np.eye(3)[labels])
    return Scored(np.arange(len(labels)), labels, softmax(sharpness * (1.5 * x + np.log(COUNTS)), 1))


RUN = Run("m", "probabilities", scored([300] * 3, 0), scored(COUNTS, 1), info={"train_counts": COUNTS})


def test_the_fit_finds_the_temperature_and_bayes_rule():
    assert fit_correction(scored(COUNTS, 1, sharpness=2), "probabilities", COUNTS) == pytest.approx((2, 1), abs=0.11)


def test_the_correction_helps_and_never_looks_at_test_labels():
    fixed = corrected(RUN)
    assert fixed.test.correct.mean() > RUN.test.correct.mean() + 0.05
    blind = replace(RUN, test=replace(RUN.test, labels=0 * RUN.test.labels))
    np.testing.assert_array_equal(corrected(blind).test.scores, fixed.test.scores)
    np.testing.assert_array_equal(corrected(RUN, strength=0).test.predicted, RUN.test.predicted)


def test_the_measures_match_independent_answers():
    assert mcc_draws([RUN])[0, 0] == pytest.approx(matthews_corrcoef(RUN.test.labels, RUN.test.predicted))
    assert share_predicted([RUN], np.arange(3) == 0)[0, 0] == pytest.approx(np.mean(RUN.test.predicted == 0))
