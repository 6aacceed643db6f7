"""A failure must be earned, and must name its cause once: the test, the model or its setting."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.flaws import Trial, blames_the_setting_alone
from capsnb import Study
from capsnb.checks import run_checks
from capsnb.checks.terminal import in_lines
from capsnb.methods import mistakes
from capsnb.metrics import Estimate
from capsnb.runtime.commands import to_paste
from capsnb.runtime.messages import spelling


def model(rows=3000, lead=2.0, share=0.15, shift=-5, seed=0):
    rng = np.random.default_rng(seed)
    ill = 1 * (rng.random(rows) < share)
    return ill, expit(rng.normal(size=rows) + lead * ill + shift), rng


def problems(study):
    return {check.id: check.about for check in run_checks(study) if check.status == "problem"}


@pytest.mark.parametrize("shift", [-6, 4])
def test_a_threshold_that_nobody_chose_is_no_evidence(shift):
    ill, scores, _ = model(shift=shift)
    study = Study.from_arrays(ill, scores)
    answer = study.summary()["answer"]
    assert problems(study) == {"calibration": "setting"} and study.core()["model"][0].flag is None
    assert (answer["about"], answer["options"]) == ("setting", {"sensitivity": 0.9})
    assert f"{roc_auc_score(ill, scores):.2f}" in answer["text"]
    false, found, _ = roc_curve(ill, scores, drop_intermediate=False)
    costs = study.results().set_index("measure").value
    assert costs["sensitivity_at_90"] == pytest.approx(0.9, abs=0.005)
    assert 1 - costs["specificity_at_90"] == pytest.approx(false[found >= costs["sensitivity_at_90"] - 1e-9][0])


def test_a_threshold_or_answers_that_were_given_are_judged():
    ill, scores, _ = model()
    assert problems(Study.from_arrays(ill, scores, threshold=0.5))["baseline"] == "setting"
    assert problems(Study.from_arrays(ill, 1 * (scores > 0.5)))["baseline"] == "model"


@pytest.mark.parametrize("lead", [0, -2])
def test_a_guesser_fails_for_one_cause(lead):
    ill, scores, _ = model(lead=lead)
    answer = Study.from_arrays(ill, scores).summary()["answer"]
    assert (answer["status"], answer["about"]) == ("problem", "model")
    assert [cause["id"] for cause in answer["causes"] if cause["status"] == "problem"] == ["baseline"]


def test_a_subgroup_in_which_it_ranks_badly():
    ill, scores, rng = model(6000)
    site = rng.choice(["A", "B"], 6000)
    study = Study.from_arrays(ill, np.where(site == "B", rng.permutation(scores), scores), metadata={"site": site})
    (found,) = run_checks(study, ids=["weak-subgroup"])
    assert (found.status, found.about) == ("problem", "model") and "site is “B”" in found.headline


def test_a_near_perfect_model_isn_t_judged_among_its_surest_answers():
    ill, _, rng = model(6000, share=0.5)
    site = rng.choice(["A", "B"], 6000)
    odds = (2 * ill - 1) * np.where(site == "A", 6, 8) + rng.normal(size=6000)
    assert (
        run_checks(Study.from_arrays(ill, expit(odds), metadata={"site": site}), ids=["weak-subgroup"])[0].status
        == "ok"
    )


def test_wrong_risks_have_no_bearing_on_a_chosen_sensitivity():
    ill, scores, _ = model(share=0.04, rows=6000)
    answer = Study.from_arrays(ill, scores, sensitivity=0.9).summary()["answer"]
    assert answer["status"] == "caution" and "are false" in answer["reason"]


def test_a_marker_has_learned_nothing_and_so_no_shortcut():
    ill, scores, _ = model(300, lead=0.9, share=0.35, shift=0)
    study = Study.from_arrays(ill, 40 * scores, metadata={"ward": ill}, kind="measurements", sensitivity=0.9)
    assert not problems(study) and "No model learned" not in study.summary()["answer"]["text"]


@pytest.mark.parametrize("accuracy", [0.55, 0.75])
def test_a_weak_model_isn_t_blamed_on_right_labels(accuracy):
    rng, labels = np.random.default_rng(0), np.arange(3000) % 3
    said = np.where(rng.random(3000) < accuracy, labels, (labels + rng.integers(1, 3, 3000)) % 3)
    scores = softmax(np.eye(3)[said] * rng.uniform(3, 9, (3000, 1)), 1)
    assert "suspect-labels" not in problems(Study.from_arrays(labels, scores))


def test_findings_with_few_cases_are_one_cause_and_other_truths_no_cue(tmp_path):
    rng = np.random.default_rng(0)
    has = pd.DataFrame({"common": np.arange(900) < 300, "rare": np.arange(900) < 3, "rarer": np.arange(900) > 897}) * 1
    scores = expit(3 * has + rng.normal(-2, 1, has.shape))
    scores.assign(id=range(900)).to_csv(tmp_path / "net.csv", index=False)
    has.assign(unscored=has.common, id=range(900)).to_csv(tmp_path / "truth.csv", index=False)
    summary = Study(scores=tmp_path / "net.csv", table=tmp_path / "truth.csv").summary()
    answer, lead = summary["answer"], summary["answer"]["causes"][0]
    assert (lead["id"], lead["about"], sorted(lead["classes"])) == ("too-few", "test", ["rare", "rarer"])
    assert answer["standing"]["rare"]["why"] == "Too few cases to judge." and "2 of its 3 findings" in answer["verdict"]
    assert {check["status"] for check in summary["checks"] if check["id"] == "shortcut"} == {"not run"}
    assert sum(len(line) // 80 + 1 for line in in_lines(answer, summary["checks"])) <= 24


@pytest.mark.parametrize("setting", [{"classes": 2}, {"classes": 2, "rare": 0.1}, {}])
def test_a_good_model_with_skewed_scores_is_blamed_for_its_setting_alone(setting):
    assert blames_the_setting_alone(Trial(2000, "skewed", **setting).checks(np.random.default_rng(1)))


def test_no_figure_rounds_to_all_or_none_and_no_advice_is_empty():
    assert f"{Estimate(374 / 375, 0.985, 1):.0%}" == "99.7% (98.5% to 100.0%)"
    labels = np.arange(250) % 2
    (few,) = run_checks(Study.from_arrays(labels, np.where(np.arange(250) < 50, 1 - labels, labels)), ids=["too-few"])
    assert "±5.2" in few.text and "±5." in few.next
    ill, _, rng = model(share=0.5)
    (none,) = run_checks(Study.from_arrays(ill, expit(rng.normal(size=3000) + 8 * ill - 4)), ids=["suspect-labels"])
    assert none.headline.startswith("No label seems wrong")


def test_the_command_keeps_what_was_typed_and_drops_what_it_replaces():
    typed = {"scores": ["a b.csv"], "threshold": ["0.5"], "by": ["site", "sex"], "ordered": True}
    with spelling(as_flags=True):
        again = to_paste({"sensitivity": 0.9}, typed)
        later = to_paste({"setup": "setup.json"}, typed | {"out": "out"})
    assert again == "capsnb report --scores 'a b.csv' --by site --by sex --ordered --sensitivity 0.9"
    assert later == "capsnb evaluate later.csv --setup out/setup.json"
    with spelling(as_flags=False):
        assert to_paste({"sensitivity": 0.9}, None) == "sensitivity=0.9"


def test_mistakes_in_grades_go_by_how_far_off_they_are():
    study = Study.from_arrays([0, 1, 2, 3, 3], np.array([1, 1, 2, 0, 1]), ordered=True)
    assert mistakes.mistake_table(study)["grades_off"].tolist() == [-3, -2, 1]


def test_a_threshold_for_one_class_is_no_remedy_for_another():
    table = Trial(3000, "skewed").table(np.random.default_rng(0)).query("split == 'test'")
    table["class 1"] /= 50
    answer = Study(scores=table, kind="lengths", sensitivity="class 0=0.9").summary()["answer"]
    assert (answer["about"], answer["options"]) == ("model", {}) and "no one threshold" in answer["next"]


def test_a_model_that_clears_almost_nobody_is_told_from_a_good_one():
    weak, good = (Study.from_arrays(*model(9000, lead)[:2], sensitivity=0.9).summary()["answer"] for lead in (0.45, 2))
    assert (weak["status"], good["status"]) == ("problem", "caution")
    assert any("clears almost nobody" in cause["reason"] for cause in weak["causes"])
