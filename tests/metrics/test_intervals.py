import numpy as np
import pytest
from scipy import stats

from capsnb import InputError
from capsnb.evidence import Run, Scored
from capsnb.metrics import Estimate, add_seeds, bootstrap, difference, mean_interval


def half(estimate):
    return (estimate.high - estimate.low) / 2


@pytest.mark.parametrize("n", [300, 60_000])  # the larger is resampled in blocks
def test_the_interval_of_a_mean_has_the_stratified_standard_error(n):
    labels = np.arange(n) % 3
    noise = np.random.default_rng(1).normal(size=n)
    estimate = mean_interval(noise + 10 * labels, labels)
    assert estimate.value == pytest.approx(noise.mean() + 10)
    assert half(estimate) == pytest.approx(1.96 * noise.std() / np.sqrt(n), rel=0.1)


@pytest.mark.parametrize("mixed", [False, True])
def test_intervals_by_group_cover_the_truth(mixed):
    rng, groups = np.random.default_rng(2), np.arange(400) // 10
    labels = (np.arange(400) if mixed else groups) % 8
    samples = (rng.normal(size=40)[groups] + rng.normal(size=400) for _ in range(400))
    estimates = [mean_interval(values, labels, groups) for values in samples]
    assert 0.91 < np.mean([e.low < 0 < e.high for e in estimates]) < 0.98


def test_resamples_keep_class_sizes_and_missing_values_are_left_out():
    labels = np.repeat([0, 1, 3], [7, 1, 30])
    assert np.allclose(bootstrap(labels).totals(labels, 4), [7, 1, 0, 30])
    assert mean_interval([[1, np.nan, 2], [3, np.nan, 6]]).value == 3
    assert str(mean_interval([])) == "undefined"


def test_seeds_alone_give_welchs_interval():
    a, b = [0.91, 0.93, 0.96], [0.90, 0.88, 0.89, 0.895]
    gap = np.mean(a) - np.mean(b)
    widened = add_seeds(Estimate(gap, gap, gap), a, b)
    assert [widened.low, widened.high] == pytest.approx(stats.ttest_ind(a, b, equal_var=False).confidence_interval())


def test_one_seed_borrows_a_variance_or_stays_as_it_was():
    estimate, lent = Estimate(0.02, 0.01, 0.03), [[0.8, 0.82] * 200]
    assert add_seeds(estimate, [0.92], [0.9]) == estimate
    widened = add_seeds(estimate, [0.92], [0.9], borrowed=lent)
    assert widened.across_seeds
    assert half(widened) == pytest.approx(np.hypot(0.01, 1.96 * 0.01 * np.sqrt(2)), rel=0.01)


def test_differences_are_paired():
    labels = np.arange(1000) % 2

    def run(errors, labels=labels):
        return Run("m", "labels", Scored(np.arange(1000), labels, np.eye(2)[labels ^ (np.arange(1000) < errors)]))

    assert difference([run(200)], [run(200)], "mcc") == Estimate(0, 0, 0)
    paired = difference([run(200)], [run(220)])
    assert paired.value == pytest.approx(0.02)
    assert half(paired) == pytest.approx(1.96 * np.sqrt(0.02 * 0.98 / 1000), rel=0.15)
    assert difference([run(200)], [run(220)], borrowed=[[run(100), run(130), run(160)]]).low < 0 < paired.low
    with pytest.raises(InputError, match="different test rows"):
        difference([run(1)], [run(1, 1 - labels)])
