"""A quick, seeded part of `benchmarks.checks`, and the rules that a simulation of rates doesn't reach."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.flaws import FLAW, IN_A_TABLE, Trial, fragile_status
from capsnb import Study
from capsnb.checks import run_checks
from capsnb.checks.record import QUESTIONS


def statuses(study):
    return {check.id: check.status for check in run_checks(study)}


@pytest.mark.parametrize("flaw", IN_A_TABLE)
def test_a_planted_flaw_is_a_problem_and_comes_first(flaw):
    found = Trial(2000, flaw).checks(np.random.default_rng(1))
    assert found[0].id == flaw and found[0].status == "problem"
    assert flaw == "leak" or found[0].effect.value == pytest.approx(1.6, abs=0.5)


def test_clean_data_passes_when_large_and_is_seldom_a_problem_when_small():
    rng = np.random.default_rng(1)
    large = {check.id: check.status for check in Trial(5000).checks(rng)}
    assert large == dict.fromkeys(QUESTIONS, "ok") | dict.fromkeys(
        ("fragile", "unknown-input", "batch-dependence", "routing-rule"), "not run"
    )
    small = [{check.status for check in Trial(200).checks(rng)} for _ in range(10)]
    assert sum("problem" in found for found in small) <= 1
    assert all("caution" in found for found in small)


def test_a_loss_to_one_of_several_changes_is_a_problem():
    rng = np.random.default_rng(1)
    assert [fragile_status(rng, 300, loss) for loss in (FLAW, 0)] == ["problem", "ok"]


def test_a_few_rows_pass_nothing_and_ask_for_more():
    labels = np.arange(12) % 2
    found = {check.id: check for check in run_checks(Study.from_arrays(labels, np.abs(labels - 0.1)))}
    assert found["too-few"].status == "problem" and "more test cases" in found["too-few"].next
    assert found["weak-class"].status == found["calibration"].status == "caution"


def test_the_advised_number_of_rows_is_about_enough():
    right = np.arange(100) % 5 > 0
    labels = np.arange(100) // 50
    answers = np.where(right, labels, 1 - labels)
    advice = next(check.next for check in run_checks(Study.from_arrays(labels, answers)) if check.id == "too-few")
    times = 1 + int(np.ceil(int(advice.split()[1]) / 100))
    assert times == 3
    assert statuses(Study.from_arrays(np.tile(labels, times), np.tile(answers, times)))["too-few"] == "ok"


def test_one_fixed_answer_is_a_problem_however_accurate():
    labels = (np.arange(400) < 20).astype(int)
    found = statuses(Study.from_arrays(labels, np.zeros(400, int)))
    assert found["baseline"] == found["weak-class"] == "problem"
    assert found["calibration"] == found["suspect-labels"] == "not run"


def test_a_weak_site_that_is_one_patient_is_not_a_problem():
    labels, right = np.arange(600) % 2, np.arange(600) >= 30
    site, answers = np.where(right, "A", "B"), np.where(right, labels, 1 - labels)
    alone, grouped = (
        Study.from_arrays(labels, answers, None, g, None, {"site": site}) for g in (None, np.arange(600) // 30)
    )
    assert (statuses(alone)["weak-subgroup"], statuses(grouped)["weak-subgroup"]) == ("problem", "caution")


def test_columns_that_repeat_the_answers_or_the_label_raise_nothing():
    table = Trial(1000).table(np.random.default_rng(2)).query("split == 'test'")
    scores = table.filter(like="class ")
    table = table.assign(correct=scores.idxmax(axis=1) == table.label, max_confidence=scores.max(axis=1))
    found = statuses(Study(scores=table.assign(disease_name=table.label.str.upper())))
    assert "problem" not in found.values()


@pytest.mark.parametrize(
    ("test_ids", "status"), [(range(40), "problem"), (range(40, 80), "ok"), (range(1, 41), "not run")]
)
def test_an_id_in_training_and_test_is_a_leak_unless_each_part_counts_its_own(test_ids, status):
    labels = ["a", "b"] * 20
    parts = [("train", range(40)), ("test", test_ids)]
    table = pd.concat(pd.DataFrame({"id": ids, "label": labels, "pred": labels, "split": part}) for part, ids in parts)
    assert statuses(Study(scores=table))["leak"] == status


def test_a_large_test_set_still_has_a_margin():
    labels = np.arange(40_000) % 2
    answers = np.where(np.arange(40_000) < 4000, 1 - labels, labels)
    (check,) = run_checks(Study.from_arrays(labels, answers), ids=["too-few"])
    assert f"±{196 * np.sqrt(0.9 * 0.1 / 40_000):.1f} points" in check.text
