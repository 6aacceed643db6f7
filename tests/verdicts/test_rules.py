from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from capsnb.evidence import Run, Scored
from capsnb.metrics import Estimate, mean_interval
from capsnb.specs import DataSpec, ModelSpec, RunSpec, TrainSpec
from capsnb.verdicts import Claim, Finding, judge, pick, verdict

LABELS = np.arange(100) % 2
GOOD = Run("good", "labels", Scored(np.arange(100), LABELS, np.eye(2)[LABELS]))
STUCK = Run("stuck", "labels", Scored(np.arange(100), LABELS, np.eye(2)[0 * LABELS]))


def judged(*effects, runs=None, assessed=True, **options):
    claims = [Claim("id", "A beats B", runs or {"A": [GOOD]}, effect, **options) for effect in effects]
    return judge(SimpleNamespace(assessed=assessed), "core", claims)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.02, 0.05, ["supported", "contradicted", "contradicted"]),
        (-0.008, -0.002, ["contradicted", "supported", "supported"]),
        (0.0, 0.05, ["inconclusive"] * 3),
        (np.nan, np.nan, ["inconclusive"] * 3),
    ],
)
def test_the_rules(low, high, expected):
    assert [verdict(Estimate(high, low, high), expect) for expect in ("above", "below", "same")] == expected


@pytest.mark.parametrize(
    ("p_values", "rejected"),
    [([0.04, 0.01, 0.02], [1, 1, 1]), ([0.04, 0.01, 0.03], [0, 1, 0]), ([0.02, 0.02, 0.02], [0, 0, 0])],
)
def test_holm_steps_down_and_shows_the_deciding_interval(p_values, rejected):
    found = judged(*(Estimate(z, z - 1.959964, z + 1.959964) for z in norm.isf(np.array(p_values) / 2)))
    assert [f.verdict == "supported" for f in found] == [f.effect.low > 0 for f in found] == rejected


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"assessed": False}, "smoke"),
        ({"runs": {"A": [GOOD, STUCK]}}, "a run of A predicts a single class"),
        ({"runs": pick({"A": [GOOD]}, "A", "B")}, "no run of B"),
        ({"skip": "it has no decoder"}, "no decoder"),
    ],
)
def test_an_obstacle_is_named_and_nothing_is_measured(options, reason):
    [finding] = judged(lambda *runs: 1 / 0, **options)
    assert (finding.verdict, finding.to_json()["effect"]) == ("not assessed", None)
    assert reason in finding.text


@pytest.mark.parametrize(("unit", "low"), [("points", -1), ("parameters", -3.7)])
def test_an_interval_in_points_stops_at_a_hundred(unit, low):
    [finding] = judged(Estimate(0.01, -3.7, 0.05), unit=unit)
    assert (finding.verdict, finding.effect.low) == ("inconclusive", pytest.approx(low))


def test_holms_p_values():
    found = judged(*(Estimate(z, z - 1.959964, z + 1.959964) for z in norm.isf(np.array([0.04, 0.01, 0.03, 0.6]) / 2)))
    assert [f.p_value for f in found] == pytest.approx([0.04, 0.01, 0.03, 0.6], rel=1e-4)
    assert [f.p_holm for f in found] == pytest.approx([0.09, 0.04, 0.09, 0.6], rel=1e-4)


@pytest.mark.parametrize(("wins", "expected"), [(4, "inconclusive"), (5, "inconclusive"), (6, "supported")])
def test_a_few_disagreements_get_the_exact_test(wins, expected):
    [finding] = judged(mean_interval(np.arange(200) < wins))
    assert finding.verdict == expected and finding.p_value == pytest.approx(2 / 2**wins, rel=1e-4)


@pytest.mark.parametrize(
    ("value", "opening", "label"),
    [
        (0.025, "A beats B. The difference is +2.50 points (95% interval +1.00 to +4.00, p = 0.001).", "good news"),
        (0.0, "It is unclear whether A beats B.", "inconclusive"),
        (-0.025, "It is not true that A beats B.", "bad news"),
        (np.nan, "It was not assessed whether A beats B.", "not assessed"),
    ],
)
def test_the_text_says_what_was_found(value, opening, label):
    [finding] = judged(Estimate(value, value - 0.015, value + 0.015), news="good")
    assert finding.text.startswith(opening) and (finding.label, finding.claim) == (label, "A beats B")
    assert finding.text.endswith("one seed, and speaks only of this trained model.") != np.isnan(value)
    assert Finding.from_json(finding.to_json()).label == label


def trained(name, seeds, right=100):
    scored = Scored(np.arange(100), LABELS, np.eye(2)[np.where(np.arange(100) < right, LABELS, 1 - LABELS)])
    specs = (RunSpec(ModelSpec(name), TrainSpec(), DataSpec(""), seed) for seed in range(seeds))
    return [Run(name, "lengths", scored, scored, spec) for spec in specs]


@pytest.mark.parametrize(
    ("rival", "value", "reason"),
    [
        (trained("B", 3), -0.03, None),
        (trained("B", 1), -0.03, "another seed could give another result"),
        (trained("B", 3, right=90), -0.03, "our B reaches 90.0%, where its rivals reach 100.0%"),
        (trained("B", 3), -0.005, "by too little to matter"),
    ],
)
def test_a_paper_is_contradicted_only_by_seeds_fair_rivals_and_an_effect_that_matters(rival, value, reason):
    effect, runs = Estimate(value, value - 0.002, value + 0.002, across_seeds=True), {"A": trained("A", 3), "B": rival}
    [finding] = judged(effect, runs=runs, paper=True, rivals=True)
    assert finding.verdict == ("not reproduced here" if reason else "contradicted")
    assert (reason or "3 seeds of each model") in finding.text and finding.seeds == len(rival)
    assert judged(effect, runs=runs)[0].verdict == "contradicted"  # as a question of our own


def test_an_open_claim_of_a_paper_says_what_is_ruled_out_and_what_would_settle_it():
    (open_one,) = judged(Estimate(0.01, -0.015, 0.035), paper=True)
    assert "it is under +3.50 points" in open_one.text and "7 times the test images" in open_one.text
    assert "p = " not in open_one.text
    assert judged(Estimate(0.01, 0.01 - 0.025 / 7**0.5, 0.01 + 0.025 / 7**0.5))[0].verdict == "supported"
    assert "too near" in judged(Estimate(0.0, -0.02, 0.02), paper=True)[0].text
