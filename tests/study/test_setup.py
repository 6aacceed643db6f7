"""A setup gives later cases the answers and the risks that its report counted."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from capsnb import InputError, Study
from capsnb.options import Options
from capsnb.study.predictions import write_predictions


def table(seed, rows=3000):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-2, 2.5, rows)
    return pd.DataFrame({"label": np.where(rng.random(rows) < expit(odds), "ill", "well"), "ill": expit(odds / 2 - 2)})


def saved(study, folder):
    (folder / "setup.json").write_text(json.dumps(study.setup(), allow_nan=False))
    return folder / "setup.json"


def test_the_map_is_a_logistic_regression_on_the_validation_rows_and_changes_no_count():
    fitted, tested = table(0), table(1)
    study = Study(scores={"net": pd.concat([fitted.assign(split="validation"), tested.assign(split="test")])})
    curve = LogisticRegression(C=1e6).fit(logit(fitted[["ill"]].to_numpy()), fitted.label == "ill")
    (decision,) = study.setup()["models"]["net"]["decisions"]
    assert decision["map"]["slopes"]["ill"] == pytest.approx(curve.coef_[0, 0], rel=0.02)
    model = study.summary()["models"]["net"]
    losses = [model["calibration"][key]["value"] for key in ("log_loss", "log_loss_mended")]
    after = curve.predict_proba(logit(tested[["ill"]].to_numpy()))
    assert losses == pytest.approx([log_loss(tested.label == "ill", one) for one in (tested.ill, after)], abs=1e-3)
    frozen = Study(scores={"net": tested}, setup=study.setup()).summary()["models"]["net"]
    assert frozen["confusion"] == model["confusion"] and frozen["roc_auc"] == model["roc_auc"]
    assert frozen["calibration"]["log_loss"]["value"] == pytest.approx(losses[1])


def test_a_map_is_seldom_kept_for_true_risks_and_is_for_skewed_classes():
    kept = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        risks = softmax(rng.normal(0, 2, (900, 3)), 1)
        labels = (rng.random((900, 1)) > risks.cumsum(1)).sum(1)
        each = (Study.from_arrays(labels, softmax(np.log(risks) + shift, 1)) for shift in (0, [-2, 0, 1]))
        kept.append([bool(study.setup()["models"]["model"]["decisions"][0]["map"]) for study in each])
    assert np.sum(kept, 0)[0] <= 2 and np.sum(kept, 0)[1] == 8


def test_nothing_is_chosen_again_and_a_drift_is_seen(tmp_path):
    first = Study(scores={"net": table(0)}, sensitivity="ill=0.9", max_error=0.1)
    file, before = saved(first, tmp_path), first.summary()["models"]["net"]
    later = table(1)
    study = Study(scores={"later": later}, setup=file)
    found = Study.open(study.save(tmp_path / "saved")).summary()["models"]["later"]
    assert found["decision"]["threshold"] == (threshold := before["decision"]["threshold"])
    assert found["referral"]["threshold"] == before["referral"]["threshold"]
    assert found["per_class"]["ill"]["sensitivity"]["value"] == pytest.approx(
        np.mean(later.ill[later.label == "ill"] >= threshold)
    )
    assert found["per_class"]["ill"]["observed_to_expected"]["value"] == pytest.approx(1, abs=0.1)
    drifted = Study(scores=later.assign(ill=later.ill / 3), setup=file).summary()["answer"]
    assert (drifted["status"], drifted["about"]) == ("problem", "setting")


def test_each_of_several_findings_keeps_its_own():
    def study(seed, **options):
        each = {name: table(seed + at) for at, name in enumerate("ab")}
        truth = pd.DataFrame({name: 1 * (one.label == "ill") for name, one in each.items()})
        return Study.from_arrays(truth, pd.DataFrame({name: one.ill for name, one in each.items()}), **options)

    first = study(0, sensitivity=["a=0.9", "b=0.7"])
    before, after = (one.summary()["models"]["model"]["per_class"] for one in (first, study(5, setup=first.setup())))
    assert [one["threshold"] for one in before.values()] == [one["threshold"] for one in after.values()]
    assert [one["observed_to_expected"]["value"] for one in after.values()] == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.replace("well", "fine"), {}, "setup is for 'ill', 'well', and not for"),
        (lambda rows: rows.assign(ill=logit(rows.ill)), {}, "these were read as logits"),
        (lambda rows: rows, {"sensitivity": "ill=0.5"}, "frozen"),
        (lambda rows: rows, {"setup": {"format": 1}}, "damaged"),
        (lambda rows: rows, {"setup": {"format": 99}}, "newer"),
        (lambda rows: rows, {"setup": "absent.json"}, "Can't read a setup"),
    ],
)
def test_a_setup_that_doesn_t_fit_is_refused(change, options, message):
    setup = Study(scores={"net": table(0, 300)}, sensitivity="ill=0.9").setup()
    with pytest.raises(InputError, match=message):
        Study(scores={"net": change(table(1, 300))}, **{"setup": setup} | options).summary()


@pytest.mark.parametrize("damage", [{"threshold": 14.7}, {"map": {"temperature": 0}}, {"class": "other"}])
def test_a_number_out_of_its_range_is_refused(damage):
    setup = Study(scores={"net": table(0, 300)}, sensitivity="ill=0.9").setup()
    (decision,) = setup["models"]["net"]["decisions"]
    decision |= {key: decision[key] | value if key == "map" else value for key, value in damage.items()}
    with pytest.raises(InputError, match="damaged"):
        Study(scores={"net": table(1, 300)}, setup=setup)


def test_one_of_several_models_must_be_named():
    setup = Study(scores={"a": table(0, 300), "b": table(0, 300)}).setup()
    assert Study(scores={"b": table(1, 300)}, setup=setup).models == ["b"]
    with pytest.raises(InputError, match="Name each file or model"):
        Study(scores={"later": table(1, 300)}, setup=setup)


def test_predict_gives_the_report_s_answers_and_knows_another_model(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    images = (rng.integers(120, size=(200, 8, 8, 1)) + 10 * labels[:, None, None, None]).astype(np.uint8)
    np.savez(tmp_path / "set.npz", x=images, y=labels, class_names=["well", "ill"])
    for name, weight in (("mine", 0.002), ("other", 0.001)):
        network = keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Flatten(), keras.layers.Dense(1, "sigmoid")])
        network.set_weights([np.full((64, 1), weight), np.array([-11.0])])
        network.save(tmp_path / f"{name}.keras")
    asked = {"unseen": "all", "pixels": "0-255", "sensitivity": "ill=0.8", "size": 8, "max_error": 0.1}
    study = Study(tmp_path / "set.npz", "smoke", tmp_path, models=str(tmp_path / "mine.keras"), **asked)
    options, counted = Options(setup=saved(study, tmp_path)), study.summary()["models"]["mine"]

    write_predictions(tmp_path / "mine.keras", str(tmp_path / "set.npz"), tmp_path / "new.csv", options)
    new = pd.read_csv(tmp_path / "new.csv")
    assert (
        pd.crosstab(new.label, new.predicted).loc[["well", "ill"], ["well", "ill"]].values.tolist()
        == counted["confusion"]
    )
    assert new.risk_ill.sum() == pytest.approx(100, abs=2) and new.score_ill.sum() < 30
    assert np.mean(new.low_confidence == "no") == counted["referral"]["answered"]["value"]
    again = Study(scores=tmp_path / "new.csv", setup=options.setup).summary()
    assert again["models"]["new"]["per_class"]["ill"]["sensitivity"] == counted["per_class"]["ill"]["sensitivity"]
    assert not again["models"]["new"]["subgroups"]
    other = Options(setup=Study.from_arrays(["a", "b"] * 9, [0.2, 0.7] * 9).setup())
    with pytest.raises(InputError, match="not for 'ill', 'well'"):
        write_predictions(tmp_path / "mine.keras", str(tmp_path / "set.npz"), tmp_path / "no.csv", other)
    with pytest.raises(InputError, match="another model"):
        write_predictions(tmp_path / "other.keras", str(tmp_path / "set.npz"), tmp_path / "no.csv", options)
