"""Several findings in one image, against scikit-learn and against the same finding on its own."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from capsnb import InputError, Study, load_dataset
from capsnb.methods import several

NAMES = ["Edema", "Mass", "Nodule"]
RNG = np.random.default_rng(0)
HAS = 1 * (RNG.random((400, 3)) < [0.3, 0.2, 0.15])
SCORES = pd.DataFrame(expit(RNG.normal(size=HAS.shape) + 2 * HAS - 1.5), columns=NAMES)


def joined(mark):
    return [mark.join(np.array(NAMES)[row == 1]) or "No Finding" for row in HAS]


def per_finding(frame, folder, **options):
    frame.to_csv(folder / "net.csv", index=False)
    return Study(scores=folder / "net.csv", **options).summary()["models"]["net"]


@pytest.mark.parametrize("labels", ["|", ", ", ";", " ", "columns"])
def test_every_way_to_write_the_labels_gives_scikit_learns_areas(labels, tmp_path):
    truth = {f"true_{name}": marks for name, marks in zip(NAMES, HAS.T, strict=True)}
    model = per_finding(SCORES.assign(**truth if labels == "columns" else {"label": joined(labels)}), tmp_path)
    assert model["roc_auc"]["value"] == pytest.approx(roc_auc_score(HAS, SCORES))
    found = [model["per_class"][name]["average_precision"]["value"] for name in NAMES]
    assert found == pytest.approx(average_precision_score(HAS, SCORES, average=None))


@pytest.mark.parametrize(
    "names", [["<5mm", ">5mm", "Mass (large)"], ["HER2+", "HER2-", "=A1"], ["P wave", "S wave", "$x"]]
)
@pytest.mark.parametrize(
    ("score", "truth"),
    [
        ("prob_{}", "true_{}"),
        ("{}_prob", "{}_true"),
        ("P({})", "true: {}"),
        ("{} - score", "label={}"),
        ("{}", "true {}"),
    ],
)
def test_a_finding_keeps_every_mark_of_its_name(names, score, truth, tmp_path):
    marks = pd.DataFrame(HAS, columns=list(map(truth.format, names)))
    found = per_finding(SCORES.set_axis(list(map(score.format, names)), axis=1).join(marks), tmp_path)["per_class"]
    assert list(found) == names
    assert [one["roc_auc"]["value"] for one in found.values()] == pytest.approx(
        roc_auc_score(HAS, SCORES, average=None)
    )


def test_a_row_of_totals_under_the_marks_is_named(tmp_path):
    frame = SCORES.join(pd.DataFrame(HAS, columns=[f"true_{name}" for name in NAMES]))
    frame = pd.concat([frame, frame.agg(["sum"])]).rename_axis("id").reset_index()
    with pytest.raises(InputError, match=r"row 402.*looks like a summary"):
        per_finding(frame, tmp_path)


def test_an_unsure_label_leaves_its_row_out_for_that_finding_alone(tmp_path):
    marks = pd.DataFrame(HAS.copy(), columns=[f"true_{name}" for name in NAMES])
    marks.loc[:49, "true_Mass"] = -1
    found = per_finding(SCORES.join(marks), tmp_path)["per_class"]
    assert found["Mass"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(HAS[50:, 1], SCORES.Mass[50:]))
    assert found["Edema"]["support"] == HAS[:, 0].sum()


def test_each_finding_has_the_threshold_that_it_would_have_alone():
    together = Study.from_arrays(pd.DataFrame(HAS, columns=NAMES), SCORES[["Mass", "Nodule", "Edema"]], sensitivity=0.9)
    together = together.summary()["models"]["model"]["per_class"]["Mass"]
    alone = Study.from_arrays(HAS[:, 1], SCORES.Mass.to_numpy(), sensitivity=0.9).summary()["models"]["model"]
    assert together["threshold"] == pytest.approx(alone["operating_point"]["threshold"])
    assert together["specificity"] == alone["operating_point"]["specificity"]


def test_no_advice_names_an_option_that_would_be_refused():
    checks = Study.from_arrays(pd.DataFrame(HAS, columns=NAMES), SCORES).summary()["checks"]
    advice = [check["next"] for check in checks if check["id"] in ("external-drop", "unknown-input")]
    assert len(advice) == 2
    assert not any("--unknown" in line for line in advice)


def test_labels_that_may_be_one_class_or_two_findings_are_asked_about(tmp_path):
    with pytest.raises(InputError, match="--multilabel"):
        per_finding(SCORES.assign(label=["Mass", "Edema, mild"] * 200), tmp_path)


def test_di_learns_two_overlaid_digits(tmp_path):
    digits = load_dataset("digits")
    left, right = np.random.default_rng(0).permutation(np.flatnonzero(digits.y < 4)).reshape(2, -1)
    images = np.maximum(np.roll(digits.x[left], -3, 2), np.roll(digits.x[right], 3, 2))
    holds = np.eye(4, dtype=int)[digits.y[left]] | np.eye(4, dtype=int)[digits.y[right]]
    study = Study((images, holds), "quick", tmp_path, models="di", seeds=1, epochs=3)
    assert several.table(study).roc_auc.min() > 0.85
    assert len(study.summary()["answer"]["by_finding"]) == 4
