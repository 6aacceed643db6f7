"""Models that one accuracy figure would pass."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score

from capsnb import Study
from capsnb.checks import run_checks
from capsnb.checks.gaps import SERIOUS, TOLERATED, on_scale
from capsnb.methods import calibration, mistakes
from capsnb.papers import field


def check(study, id):
    return run_checks(study, ids=[id])[0]


def calibrated(rows, shift=-3.5, seed=0):
    rng = np.random.default_rng(seed)
    odds = rng.normal(shift, 1.7, rows)
    return (rng.random(rows) < expit(odds)).astype(int), odds, rng


def test_a_rare_class_that_is_never_found_in_one_view():
    ill, odds, rng = calibrated(20_000)
    view = rng.choice(["AP", "PA"], 20_000)
    for threshold, share in ((0.1, "0.0%"), (None, r"\d+%")):  # its area there is as good
        study = Study.from_arrays(ill, expit(odds - 9 * (view == "AP")), metadata={"view": view}, threshold=threshold)
        found = check(study, "weak-subgroup")
        assert found.status == "problem" and re.search(f"finds {share}.* where view is “AP”", found.text)


def test_false_alarms_that_differ_only_at_the_chosen_threshold():
    ill, odds, rng = calibrated(20_000)
    sex = rng.choice(["F", "M"], 20_000)
    study = Study.from_arrays(ill, expit(odds + 0.7 * (sex == "F") * (1 - ill)), metadata={"sex": sex}, sensitivity=0.9)
    assert "false alarm" in check(study, "weak-subgroup").text and check(study, "weak-subgroup").status == "problem"
    alarms = check(study, "weak-class")
    assert alarms.status == "caution" and "are false" in alarms.text and "--sensitivity" not in alarms.next


def test_one_of_thirty_numbered_hospitals():
    rng = np.random.default_rng(0)
    site, labels = np.arange(16_500) % 30 + 101, rng.integers(3, size=16_500)
    said = np.where(rng.random(16_500) < np.where(site == 129, 0.35, 0.9), labels, (labels + 1) % 3)
    found = check(Study.from_arrays(labels, said, metadata={"hospital": site}), "weak-subgroup")
    assert found.status == "problem" and "hospital is “129”" in found.text


def test_another_mix_of_classes_is_no_weakness():
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=12_000)
    labels = np.where(rng.random(12_000) < 0.7, 2 * site, rng.integers(3, size=12_000))
    said = np.where(rng.random(12_000) < np.where(labels == 2, 0.7, 0.97), labels, (labels + 2) % 3)
    assert check(Study.from_arrays(labels, said, metadata={"site": site}), "weak-subgroup").status == "ok"


def test_risks_that_are_too_low_and_a_model_that_is_too_sure():
    ill, odds, rng = calibrated(3000, shift=0)
    assert check(Study.from_arrays(ill, expit(odds)), "calibration").status == "ok"
    too_low = Study.from_arrays(ill, expit(odds - 0.8))
    assert check(too_low, "calibration").status == "problem" and "too low" in check(too_low, "calibration").headline
    assert calibration.findings(too_low)[0].label == "problem"
    said = np.where(rng.random(3000) < 0.91, ill, 1 - ill)
    assert check(Study.from_arrays(ill, 0.02 + 0.96 * said), "calibration").status == "problem"


def test_who_can_vouch_for_labels():
    ill, odds, rng = calibrated(5000)
    found = check(Study.from_arrays(ill, expit(odds)), "suspect-labels")
    assert found.status == "caution" and "can't vouch" in found.text
    assert "seem wrong" not in found.text and found.effect is None
    assert mistakes.table(Study.from_arrays(ill, expit(odds)))["wrong_labels"].isna().all()
    guesser = Study.from_arrays(rng.integers(2, size=5000), rng.random(5000))
    assert check(guesser, "suspect-labels").status == "not run" and mistakes.suspect_table(guesser).empty


@pytest.mark.parametrize("target", [{"sensitivity": 0.95}, {"max_error": 0.05}])
def test_a_target_that_is_missed_elsewhere(target):
    ill, odds, _ = calibrated(9000, shift=0)
    split = np.repeat(["validation", "test", "external"], 3000)
    table = pd.DataFrame({"label": ill, "score": expit(np.where(split == "external", 3 * odds, odds)), "split": split})
    assert check(Study(scores=table, threshold=0.5), "external-drop").status == "ok"  # those answers are the same there
    found = check(Study(scores=table, **target), "external-drop")
    assert (found.status, found.about) == ("problem", "setting")


def test_the_advised_number_of_cases_settles_a_caution():
    labels, right = np.arange(120) % 2, np.arange(120) % 20 > 1
    answers = np.where(right, labels, 1 - labels)
    found = check(Study.from_arrays(labels, answers), "weak-class")
    more = int(re.search(r"About (\d+) more cases of", found.next)[1])
    times = 1 + int(np.ceil(more / 60))
    assert times <= 3
    assert check(Study.from_arrays(np.tile(labels, times), np.tile(answers, times)), "weak-class").status == "ok"


def test_the_scale_is_that_of_the_manual():
    for usual, serious, tolerated in [(0, 3, 6), (2, 6, 10), (5, 11, 15), (10, 17, 23), (30, 40, 46), (50, 60, 67)]:
        for rate, gap in ((serious, SERIOUS), (tolerated, TOLERATED)):
            below, above = (on_scale((rate + step) / 100) - on_scale(usual / 100) for step in (-0.5, 0.5))
            assert below < gap < above, (usual, rate)


def test_an_open_check_shows_its_likeliest_gap_and_says_what_the_others_need():
    labels, site = np.arange(240) % 2, np.repeat(["A", "B", "C"], [200, 30, 10])
    is_wrong = np.where(site == "B", np.arange(240) % 6 == 1, np.arange(240) % 40 < 2)
    study = Study.from_arrays(labels, np.where(is_wrong, 1 - labels, labels), metadata={"site": site})
    found = check(study, "weak-subgroup")
    assert found.status == "caution" and "where site is “B”" in found.text
    assert re.search(r"would settle it\. The others need a test about \d+ times as large", found.next)


def test_sentences_have_plain_names_and_the_summary_has_the_given_ones():
    names = ["Tomato___Septoria_leaf_spot", "Tomato___healthy"]
    summary = Study.from_arrays([0, 1] * 100, [0.9, 0.8] * 100, names, positive=names[0]).summary()
    said = " ".join([summary["answer"]["text"], *(one["headline"] for one in summary["checks"])])
    assert "“Septoria leaf spot”" in said and "___" not in said
    assert list(summary["models"]["model"]["per_class"]) == names


def test_rows_that_are_the_same_elsewhere_show_no_drop_at_a_threshold_from_the_test_rows():
    labels, odds, _ = calibrated(400, shift=-4)
    home = pd.DataFrame({"label": labels, "score": expit(odds), "split": "test"})
    study = Study(scores={"m": pd.concat([home, home.assign(split="external")])}, sensitivity="1=0.9")
    run, elsewhere = study.core()["m"][0], study.external()["external"].models["m"][0]
    assert np.array_equal(run.test.predicted, elsewhere.test.predicted)
    assert check(study, "external-drop").effect.value == pytest.approx(0)


def test_vouching_goes_by_the_mean_over_seeds():
    study = field.book_study()
    found = run_checks(study, ids=["suspect-labels"])
    assert sum("can't vouch" in one.text for one in found) > 2
    for one in (one for one in found if one.status != "problem"):
        tests = [run.test for run in study.core()[one.model]]
        recalls = np.mean([recall_score(test.labels, test.scores.argmax(1), average=None) for test in tests], axis=0)
        assert ("can't vouch" in one.text) == (recalls.min() < 2 / 3)
