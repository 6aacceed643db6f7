"""The findings on routing, ablation and size, from made-up evidence whose verdicts are known."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from capsnb.evidence import Probe, Run, Scored
from capsnb.methods import findings_of
from capsnb.methods.ablation import by_layers, twins
from capsnb.metrics.retrained import accuracy_lost, probed_rows, share_of_rows
from capsnb.specs import DataSpec, ModelSpec, RunSpec, TrainSpec

N = 4000
NOT_HERE = "not reproduced here"  # one seed can't contradict a paper
ROWS, LABELS = 3 * np.arange(N), np.arange(N) % 2
WITHOUT = [without for count in range(3) for without in combinations(("conv1", "conv2", "conv3"), count)]


def answers(accuracy):
    """Right on the first images, so a worse model's mistakes include a better one's."""
    return np.where(np.arange(N) < accuracy * N, LABELS, 1 - LABELS)


def run(accuracy, seed=0, name="di", **model):
    scored = Scored(ROWS, LABELS, np.eye(2)[answers(accuracy)])
    spec = RunSpec(ModelSpec(name, **model), TrainSpec(), DataSpec(""), seed)
    return Run(name, "lengths", scored, scored, spec, info={"train_accuracy": 0.99})


def found(chapter, runs=(), probes=(), core=None, repeats=()):
    card = SimpleNamespace(shape=(28, 28, 1))
    evidence = SimpleNamespace(
        card=card, assessed=True, core=lambda: core or {}, runs=lambda _: runs, probes=lambda *_: probes
    )
    evidence.classes, evidence.computed, evidence.repeats = "ab", {}, lambda: repeats
    return {finding.id: finding for finding in findings_of(chapter, evidence)}


@pytest.mark.parametrize(
    ("accuracies", "peak", "overfit", "helps"),
    [
        ((0.8, 0.85, 0.9, 0.85, 0.8), "supported", "supported", "supported"),
        ((0.8, 0.85, 0.9, 0.93, 0.96), NOT_HERE, NOT_HERE, "supported"),
        ((0.96, 0.93, 0.9, 0.85, 0.8), NOT_HERE, "supported", "contradicted"),
        ((0.9,) * 5, "inconclusive", "inconclusive", "inconclusive"),
    ],
)
def test_a_peak_needs_a_fall_on_both_sides(accuracies, peak, overfit, helps):
    findings = found("routing", [run(accuracy, routings=n) for n, accuracy in enumerate(accuracies, 1)])
    assert [finding.verdict for finding in findings.values()] == [peak, overfit, helps]
    assert "speaks only of these trained models" in findings["M3-peak-di"].text


def test_counts_with_more_seeds_weigh_no_more_than_the_others():
    seeded = [run(0.9 if n == 3 else 0.8, seed, routings=n) for n in (1, 3, 9) for seed in range(3)]
    effect = found("routing", [*seeded, run(0.8, routings=2), run(0.88, routings=4)])["M3-peak-di"].effect
    assert effect.value == pytest.approx(0.9 - (0.88 + 0.8) / 2) and effect.across_seeds


def test_a_collapsed_run_voids_no_test_that_doesnt_use_it():
    runs = [run(0.9 if n == 3 else 0.8, routings=n) for n in (1, 2, 3, 4, 9)]
    assert found("routing", [*runs, run(0.5, seed=1, routings=9)])["M3-peak-di"].verdict == "supported"
    assert found("routing", [*runs[:-1], run(0.5, routings=9)])["M3-peak-di"].verdict == "not assessed"


def test_seed_noise_is_borrowed_only_from_the_same_network():
    def helps(width):
        seeds = [run(accuracy, seed, width=width) for seed, accuracy in enumerate((0.85, 0.9, 0.95))]
        return found("routing", [run(0.88, routings=1), run(0.9)], repeats=[seeds])["routing-helps-di"]

    assert helps(1.0).verdict == "inconclusive" and helps(1.0).effect.across_seeds
    assert helps(0.5).verdict == "supported" and not helps(0.5).effect.across_seeds


@pytest.mark.parametrize(
    ("uniform", "verdicts"), [(0.8, ["supported", "supported"]), (0.9, ["contradicted", "inconclusive"])]
)
def test_routing_does_something_only_if_uniform_couplings_change_the_answers(uniform, verdicts):
    some = np.random.default_rng(0).permutation(N)[:2000]
    probe = Probe({"rows": ROWS[some], "uniform": answers(uniform)[some]})
    assert (probed_rows(run(0.9), probe).predicted == answers(0.9)[some]).all()
    assert [finding.verdict for finding in found("routing", probes=[(run(0.9), probe)]).values()] == verdicts


@pytest.mark.parametrize(
    ("twin", "conv3", "silenced", "verdicts"),
    [
        (0.899, 0.8, 0.6, ["supported", "supported", "contradicted"]),
        (0.8, 0.9, 0.899, [NOT_HERE, NOT_HERE, "supported"]),
    ],
)
def test_the_two_readings_of_the_ablation_are_judged_apart(twin, conv3, silenced, verdicts):
    accuracies = dict(zip(WITHOUT, (0.9, twin, twin, conv3, 0.7, 0.7, 0.7), strict=True))
    runs = [run(accuracy, without=without) for without, accuracy in accuracies.items()]
    zero = np.stack([answers(silenced if without else 0.9) for without in WITHOUT], 1)
    probe = Probe({"rows": ROWS, "zero": zero}, {"without": [list(without) for without in WITHOUT]})
    findings = found("ablation", runs, [(runs[0], probe)])
    assert [finding.verdict for finding in findings.values()] == verdicts
    assert not findings["M4-retrained"].effect.across_seeds  # identical twins say nothing about seeds


def test_twins_that_differ_show_that_a_small_gap_is_noise():
    accuracies = (0.93, 0.91, 0.93, 0.905, 0.9, 0.89, 0.9)
    runs = [run(accuracy, without=without) for without, accuracy in zip(WITHOUT, accuracies, strict=True)]
    assert [len(pair) for pair in twins(by_layers(SimpleNamespace(runs=lambda _: runs)))] == [2, 2]
    finding = found("ablation", runs)["M4-retrained"]
    assert finding.verdict == "inconclusive" and finding.effect.value == pytest.approx(0.015, abs=1e-3)


def test_no_change_in_a_few_groups_is_not_certainty():
    grouped = Scored(ROWS, LABELS, np.eye(2)[LABELS], np.arange(N) % 20)
    assert share_of_rows(np.zeros(N, bool), grouped).high == pytest.approx(1 - 0.025 ** (1 / 20))
    assert accuracy_lost(LABELS, LABELS, grouped).high == -accuracy_lost(LABELS, LABELS, grouped).low > 0.1


def test_di_has_fewer_parameters_and_more_operations():
    findings = found("size", core={name: [run(0.9, name=name, width=0.25)] for name in ("di", "dr")})
    assert [finding.verdict for finding in findings.values()] == ["supported", "contradicted", "contradicted"]
    assert findings["M9-parameters"].effect.value == 9_864_240 - 6_040_844
    di = 2 * 22 * 22 * 49 * 3 * 125 + 38 * 16 * 49 * 125 * 96 + 17 * 6 * 25 * 96 * 128 + 1632 * 160 * 13
    dr = 20 * 20 * 81 * 3 * 256 + 6 * 6 * 81 * 256 * 256 + 1152 * 160 * 13
    assert findings["M9-operations"].effect.value == pytest.approx(di / dr)


@pytest.mark.parametrize("chapter", ["routing", "ablation", "size"])
def test_other_models_get_no_finding(chapter):
    assert not found(chapter, core={"cnnwp": [run(0.9, name="cnnwp")]})
