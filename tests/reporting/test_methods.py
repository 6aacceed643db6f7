from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from capsnb import Study, __version__
from capsnb.evidence import Card, Run, Scored
from capsnb.options import Options
from capsnb.reporting.methods import methods_paragraph
from capsnb.specs import DataSpec, ModelSpec, OwnModel, RunSpec, TrainSpec

LABELS = np.arange(20) % 2
NOTHING_ELSE = {"metadata": None, "groups": None, "options": Options(), "external": dict, "by_finding": dict}
PARTS = np.repeat([0, 1, 2], [14, 2, 4])


def paragraph(card, models):
    return methods_paragraph(
        SimpleNamespace(
            card=card,
            classes=card.classes,
            models=list(models),
            assessed=True,
            core=lambda: models,
            computed={},
            **NOTHING_ELSE,
        )
    )


def card(split="image"):
    return Card("leaves", ("a", "b"), LABELS, PARTS, {}, split, "", (28, 32, 3))


def run(model, seed=0, folds=0, trained=True):
    rows = np.arange(20 if folds else 4)
    test = Scored(rows, LABELS[rows], np.eye(2)[LABELS[rows]], rows if folds else None)
    spec = RunSpec(model, TrainSpec(epochs=7, images=1200, batch=32), DataSpec("", folds=folds), seed)
    info = {"parameters": 12345, "versions": {"keras": "3.1"}}
    return Run(model.name, "lengths", test, test, spec, {"loss": [1.0]} if trained else {}, info)


def test_trained_models():
    text = paragraph(card(), {name: [run(ModelSpec(name, 0.25), seed) for seed in (0, 1)] for name in ("di", "dr")})
    for fact in [
        "leaves data set: 20 colour images of 28×32 pixels in 2 classes",
        "14 training, 2 validation and 4 test images",
        "di (width 0.25, 3 routing iterations, 12,345 parameters) and dr (",
        "seeds 0 and 1",
        "batches of 32. Training ran for 7 epochs of 1,200 images",
        "Clopper and Pearson",
        "Holm",
        "are narrow",
        "margin loss",
        "Keras 3.1.",
        f"capsnb {__version__}",
    ]:
        assert text.count(fact) == 1, fact


def test_folds_groups_and_a_supplied_architecture():
    text = paragraph(card("group"), {"mine": [run(OwnModel("mine", "built", "x"), folds=5)]})
    for fact in ["5-fold", "each group's images together", "20 test images", "whole groups", "a supplied architecture"]:
        assert fact in text
    assert not any(word in text for word in ["fixed split", "routing", "Holm", "means over seeds"])


def test_a_supplied_model_was_not_trained_here():
    text = paragraph(card(), {"mine": [run(OwnModel("mine", "trained", "x"), trained=False)]})
    assert "mine was supplied already trained" in text
    assert not any(word in text for word in ["We trained", "Adam", "seed", "training", "selected nothing"])


def test_score_tables(tmp_path):
    (tmp_path / "net.csv").write_text("label,score\n0,0.2\n1,0.9\n1,0.4\n")
    (tmp_path / "rule.csv").write_text("label,predicted\n0,0\n1,1\n1,1\n")
    texts = []
    for name in ("net.csv", "rule.csv"):
        texts.append(methods_paragraph(Study(scores=tmp_path / name)))
    assert all(fact in texts[0] for fact in ["3 test rows in 2 classes", "read as probabilities", "cross-fitted"])
    assert "predicted labels alone" in texts[1]
    assert not any(word in texts[1] for word in ["trained", "ROC", "Temperatures"])


RNG = np.random.default_rng(0)
HAS = 1 * (RNG.random((300, 3)) < 0.3)
RISKS = pd.DataFrame(0.3 * HAS + 0.7 * RNG.random(HAS.shape), columns=["Edema", "Mass", "Nodule"])
ONE = pd.DataFrame({"label": HAS[:, 0], "score": RISKS.Edema})
TUNED = ONE.assign(split=np.resize(["test", "validation"], 300))
SEVERAL = RISKS.join(pd.DataFrame(HAS, columns="true_" + RISKS.columns))
# Each sentence, by some of its words, and the studies below that must have it. No other may.
SAID_OF = {
    "test rows in 2 classes": "plain given chosen tuned referred rivals tuned-rivals grouped",
    "300 test rows in 3 findings": "findings given-findings",
    "with 150 validation rows": "tuned tuned-rivals",
    "Each finding was a question": "findings given-findings",
    "the highest score": "plain referred rivals tuned-rivals grouped",
    "from a score of 0.4.": "given",
    "The threshold was given beforehand": "given",
    "Thresholds were given beforehand for Mass.": "given-findings",
    "above 0.5": "findings given-findings",
    "chosen on the test rows to find 90%": "chosen",
    "chosen on the validation rows to find 90%": "tuned",
    "one more case counted as missed": "chosen tuned",
    "by construction": "chosen",
    "the test rows chose the threshold.": "chosen",
    "referral threshold was the lowest that kept the errors, and one more, within 10%": "referred",
    "the test rows chose the referral threshold.": "referred",
    "was chosen on the test rows.": "rivals",
    "best model, a, was chosen on the validation rows": "tuned-rivals",
    "The test rows chose nothing": "tuned tuned-rivals",
    "fitted on the validation rows": "tuned tuned-rivals",
    "McNemar": "rivals tuned-rivals",
    "whole groups": "grouped",
    "100 patients or other groups": "grouped",
    "Subgroups came from site (named beforehand)": "grouped",
    "average precision of each finding": "findings given-findings",
}
STUDIES = {
    "plain": (ONE, {}),
    "given": (ONE, {"threshold": 0.4}),
    "chosen": (ONE, {"sensitivity": 0.9}),
    "tuned": (TUNED, {"sensitivity": 0.9}),
    "referred": (ONE, {"max_error": 0.1}),
    "rivals": ({"a": ONE, "b": ONE.assign(score=RISKS.Mass)}, {"positive": "1"}),
    "tuned-rivals": ({"a": TUNED, "b": TUNED.assign(score=RISKS.Mass)}, {"positive": "1"}),
    "grouped": (ONE.assign(patient=np.arange(300) // 3, site=np.resize(["x", "y"], 300)), {"by": "site"}),
    "findings": (SEVERAL, {}),
    "given-findings": (SEVERAL, {"threshold": "Mass=0.4"}),
}


@pytest.mark.parametrize("name", STUDIES)
def test_each_sentence_is_true_of_the_options(name):
    text = methods_paragraph(Study(scores=STUDIES[name][0], **STUDIES[name][1]))
    assert {words for words in SAID_OF if words in text} == {
        words for words in SAID_OF if name in SAID_OF[words].split()
    }
