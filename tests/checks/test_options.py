"""`--by`, `--external`, `--sensitivity` and `--max-error`, against plain NumPy and scikit-learn."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import metrics

from benchmarks.flaws import Trial
from capsnb import InputError, Study
from capsnb.data.tables.subgroups import subgroups
from capsnb.metrics.calibration import wrong_label_share
from capsnb.reporting.data_files import write_data

CLASSES = ["class 0", "class 1", "class 2"]
ASKED = {"by": "site,Sex", "sensitivity": "class 1=90%", "max_error": 0.05}


@pytest.fixture(scope="module")
def table():
    made = Trial(400, "external-drop").table(np.random.default_rng(0))
    return made.assign(id=[f"={row}.png" for row in made.index], split=made.split.replace("train", "validation"))


@pytest.fixture(scope="module")
def model(table):
    return Study(scores={"net": table}, **ASKED).summary()["models"]["net"]


def part(table, name):
    rows = table[table.split == name]
    own = np.sort(table.query("split == 'validation' and label == 'class 1'")["class 1"])
    threshold = own[int(0.1 * (len(own) + 1)) - 1]
    said = rows[["class 0", "class 2"]].idxmax(axis=1).mask(rows["class 1"] >= threshold, "class 1")
    return rows.assign(said=said, sure=[rows.at[row, name] for row, name in said.items()], threshold=threshold)


def test_subgroups_and_the_external_rows_have_scikit_learns_measures(table, model):
    assert list(model["subgroups"]) == ["site", "sex"]
    sets = {name: (rows, model["subgroups"]["site"][name]) for name, rows in part(table, "test").groupby("site")}
    for rows, found in [*sets.values(), (part(table, "external"), model["external"]["external"])]:
        assert found["accuracy"]["value"] == pytest.approx(metrics.accuracy_score(rows.label, rows.said))
        assert found["balanced_accuracy"]["value"] == pytest.approx(
            metrics.balanced_accuracy_score(rows.label, rows.said)
        )
    assert [found["n"] for _, found in sets.values()] == [len(rows) for rows, _ in sets.values()]


def test_the_threshold_comes_from_validation_rows_and_stays_frozen(table, model):
    threshold = part(table, "validation").threshold.iloc[0]
    for name, found in (("test", model), ("external", model["external"]["external"])):
        rows, point = part(table, name), found["operating_point"]
        own, reported = rows.label == "class 1", rows["class 1"] >= threshold
        assert (point["class"], point["threshold"]) == ("class 1", pytest.approx(threshold, abs=0.001))
        assert point["sensitivity"]["value"] == pytest.approx(reported[own].mean())
        assert point["specificity"]["value"] == pytest.approx(1 - reported[~own].mean())
    assert model["external"]["external"]["calibration"]["temperature"] == model["calibration"]["temperature"]


def test_referral_answers_as_many_as_the_validation_rows_allow(table, model):
    validation, test = part(table, "validation"), part(table, "test")
    wrong = validation.said != validation.label
    threshold = min(cut for cut in validation.sure if np.mean([*wrong[validation.sure >= cut], 1]) <= 0.05)
    answered = test[test.sure >= threshold]
    assert model["referral"]["threshold"] == pytest.approx(threshold, abs=0.001)
    assert model["referral"]["answered"]["value"] == pytest.approx(len(answered) / len(test))
    assert model["referral"]["error"]["value"] == pytest.approx((answered.said != answered.label).mean())


def test_a_class_with_no_validation_rows_is_chosen_on_the_test_rows_and_never_on_the_external_ones(table):
    lacking = table[(table.split != "validation") | (table.label != "class 1")]
    model = Study(scores={"net": lacking}, sensitivity="class 1=1").summary()["models"]["net"]
    lowest = part(table, "test").query("label == 'class 1'")["class 1"].min()
    for found in (model, model["external"]["external"]):
        assert found["operating_point"]["threshold"] == pytest.approx(lowest, rel=0.01)


@given(st.integers(2, 25), st.integers(2, 4), st.booleans(), st.booleans(), st.integers(0, 99))
@example(2, 2, False, False, 28)  # no row lacks the class
def test_any_tiny_table_gets_every_check_in_finite_words(rows, classes, grouped, labels_only, seed):
    rng = np.random.default_rng(seed)
    names, scores = list("abcd")[:classes], rng.dirichlet(np.ones(classes), rows)
    labels, site = rng.choice(names, rows), rng.choice(["x", "y"], rows)
    said = np.array(names)[scores.argmax(1)] if labels_only else scores
    groups = rng.integers(3, size=rows) if grouped else None
    if labels_only and not set(said) & set(labels):
        return
    study = Study.from_arrays(labels, said, names, groups, None, {"site": site}, sensitivity="a=0.9", max_error=0.2)
    summary = study.summary()
    assert len(summary["checks"]) == 14 and json.dumps(summary, allow_nan=False)
    assert not re.search(r"\bnan\b|undefined", json.dumps([summary["answer"], summary["checks"]]))


def test_a_target_that_no_threshold_meets_says_so():
    summary = Study.from_arrays([0, 1] * 10, [0.9, 0.1] * 10, max_error=0.1, sensitivity={"1": 1}).summary()
    assert summary["models"]["model"]["referral"]["threshold"] is None
    assert "Pass every case to a person" in summary["answer"]["operating_points"][1]
    json.dumps(summary, allow_nan=False)


def test_the_files_of_a_report_read_back_to_the_same_results(table, model, tmp_path):
    write_data(Study(scores={"a/b": table}, **ASKED), tmp_path)
    assert Study(scores={"net": tmp_path / "predictions-a-b.csv"}, **ASKED).summary()["models"]["net"] == model
    wrong = part(table, "test").query("said != label").sort_values("sure", ascending=False)
    assert pd.read_csv(tmp_path / "mistakes.csv")["id"].tolist() == [f"'{name}" for name in wrong.id]
    test = part(table, "test")
    rejected = test.id[test[CLASSES].idxmax(axis=1) != test.label]
    assert set(pd.read_csv(tmp_path / "suspect-labels.csv")["id"]) == {f"'{name}" for name in rejected}
    assert pd.read_csv(tmp_path / "split.csv").split.value_counts().to_dict() == {"validation": 400, "test": 400}


def test_an_external_file_is_matched_by_name_and_its_odd_classes_are_stated(table, model, tmp_path):
    outside = table[table.split == "external"].drop(columns="split")
    kept = outside[outside.label != "class 2"]
    other = pd.concat([kept.assign(label=kept.label.str.upper()), outside.head(3).assign(label="fox")])
    other.iloc[:, ::-1].rename(columns=str.title).to_csv(tmp_path / "leeds.csv", index=False, sep=";")
    table[table.split != "external"].to_csv(tmp_path / "net.csv", index=False)
    summary = Study(scores=tmp_path / "net.csv", external=tmp_path / "leeds.csv", **ASKED).summary()
    confusion = summary["models"]["net"]["external"]["leeds"]["confusion"]
    assert confusion == [*model["external"]["external"]["confusion"][:2], [0, 0, 0]]
    headline = next(check["headline"] for check in summary["checks"] if check["id"] == "external-drop")
    assert "has no 'class 2'" in headline and "3 of its cases are left out" in headline and "'fox'" in headline


def test_a_lone_score_column_means_the_same_class_in_every_part():
    rows = pd.DataFrame({"label": ["covid", "normal"] * 10, "prob_covid": [0.9, 0.2] * 10})
    table = pd.concat(rows.assign(split=name) for name in ("train", "test", "External Leeds"))
    study = Study(scores={"net": table})
    assert study.core()["net"][0].info["train_accuracy"] == 1
    assert study.external()["external leeds"].models["net"][0].test.correct.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "hospital"}, "Choose from: site, sex, age"),
        ({"sensitivity": "class 9=0.9"}, "Choose from: class 0"),
        ({"sensitivity": "class 1=95"}, "between 0 and 1"),
        ({"sensitivity": "0.95"}, "needs a class"),
        ({"max_error": "nan"}, "between 0 and 1"),
        ({"max_error": 0}, "between 0 and 1"),
        ({"epochs": 3}, "as they are"),
    ],
)
def test_a_bad_option_is_refused_with_the_choices(table, options, message):
    with pytest.raises(InputError, match=message):
        Study(scores=table, **options)


def test_spellings_are_joined_and_numbers_are_banded():
    columns = {
        "site": ["Leeds", "leeds ", "Leeds", None] * 10,
        "age": np.arange(40.0)[::-1],
        "note": list(map(hex, range(40))),
    }
    study = Study(scores=pd.DataFrame(columns).assign(label=["a", "b"] * 20, pred="a"), group="none")
    found = subgroups(study, study.runs("core")[0].test).columns
    assert {name: values.value_counts().to_dict() for name, values in found.items()} == {
        "site": {"Leeds": 30, "(blank)": 10},
        "age": dict.fromkeys(["0 to 9", "10 to 19", "20 to 29", "30 to 39"], 10),
    }


@pytest.mark.parametrize(("spoiled", "temperature"), [(0, 0.3), (0.1, 3)])
def test_the_share_of_wrong_labels_is_covered_whatever_the_models_temperature(spoiled, temperature):
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        truth = rng.integers(3, size=300)
        logits = 2 * (rng.normal(size=(300, 3)) + 2 * np.eye(3)[truth]) / temperature
        labels = np.where(rng.random(300) < spoiled, (truth + rng.integers(1, 3, 300)) % 3, truth)
        share = wrong_label_share(Study.from_arrays(labels, logits, kind="logits").core()["model"][0])
        covered.append(share.low <= spoiled <= share.high)
    assert np.mean(covered) >= 0.9
