from types import SimpleNamespace

import numpy as np
import pytest

from capsnb.evidence import Run, Scored
from capsnb.papers import leakage

N = 4000
LABELS = np.arange(N) % 2


def evidence(accuracy, seed):
    right = np.random.default_rng(seed).permutation(N) < accuracy * N
    run = Run("di", "labels", Scored(np.arange(N), LABELS, np.eye(2)[np.where(right, LABELS, 1 - LABELS)]))
    return SimpleNamespace(assessed=True, core=lambda: {"di": [run]})


def test_the_two_splits_are_compared_as_independent_samples():
    (finding,) = leakage.findings(evidence(0.9, 0), evidence(0.8, 1))
    assert finding.verdict == "supported" and finding.effect.value == pytest.approx(0.1)
    width = 2 * 1.96 * np.sqrt((0.9 * 0.1 + 0.8 * 0.2) / N)
    assert finding.effect.high - finding.effect.low == pytest.approx(width, rel=0.1)


def test_equal_results_on_two_test_sets_are_not_certainty():
    (finding,) = leakage.findings(evidence(0.9, 0), evidence(0.9, 0))
    assert finding.verdict == "inconclusive" and finding.effect.high > 0.01
