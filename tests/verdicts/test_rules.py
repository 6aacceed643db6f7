from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from capsnb.evidence import Run, Scored
from capsnb.metrics import Estimate
from capsnb.verdicts import Claim, judge, pick, verdict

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


def test_the_text_gives_the_effect_and_its_reach():
    effect = Estimate(0.025, 0.01, 0.04)
    plain = "A beats B. The difference is +2.50 points (95% interval +1.00 to +4.00)."
    assert judged(effect, architecture=False)[0].text == plain
    assert judged(Estimate(0.025, 0.01, 0.04, across_seeds=True))[0].text == plain
    assert judged(effect)[0].text.endswith("speaks only of this trained model.")
    assert judged(Estimate(np.nan))[0].verdict == "not assessed"
