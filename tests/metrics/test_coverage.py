"""A quick, seeded part of `benchmarks.coverage`: the hardest settings, and the width where there is plenty to go on."""

import numpy as np
import pytest
from sklearn import metrics

from benchmarks.simulation import Model, Setting, simulate
from capsnb import evaluate
from capsnb.evidence import Run, Scored
from capsnb.metrics.risks import Risks


@pytest.mark.parametrize(
    "setting",
    [Setting(Model(2, 1, 0.99), 60), Setting(Model(2, 19, 0.9), 60), Setting(Model(2, 1, 0.99), 500, 10)],
    ids=["hardly any errors", "57 rows against 3", "ten groups"],
)
def test_every_interval_covers_and_has_a_width(setting):
    found = simulate(setting, 60)
    covered = found.groupby("measure").covered.mean()
    assert len(covered) >= 50 and covered.min() >= 0.9, covered.idxmin()
    assert found.width.min() > 0


def test_intervals_are_hardly_wider_than_a_plain_bootstrap_where_that_works():
    rng = np.random.default_rng(0)
    labels, logits, _, _ = Setting(Model(2, 1, 0.9), 1000).draw(rng)
    score, found = logits[:, 1] - logits[:, 0], evaluate(labels, logits)
    resamples = rng.choice(1000, (400, 1000))
    for name, measure in {
        "balanced_accuracy": lambda rows: np.mean([np.mean((score[rows][labels[rows] == c] > 0) == c) for c in (0, 1)]),
        "mcc": lambda rows: np.corrcoef(labels[rows], score[rows] > 0)[0, 1],
        "roc_auc": lambda rows: metrics.roc_auc_score(labels[rows], score[rows]),
    }.items():
        plain = 2 * 1.96 * np.std(list(map(measure, resamples)))
        assert found[name]["high"] - found[name]["low"] < 1.2 * plain, name


def test_the_calibration_slope_covers_where_a_few_large_groups_decide_it():
    setting, rng = Setting(Model(2, 19, 0.9), 5000, 10, "at random"), np.random.default_rng(0)
    true, covered = setting.truth.as_risks["calibration_slope"][0], []
    for _ in range(100):
        labels, logits, _, groups = setting.draw(rng)
        slope = Risks.of([Run("", "logits", Scored(np.arange(5000), labels, logits, groups))])[0].slope()
        covered.append(slope.low <= true <= slope.high)
    assert np.mean(covered) >= 0.93
