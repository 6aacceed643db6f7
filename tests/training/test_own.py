import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from capsnb import InputError, Study, nets
from capsnb.evidence import TEST

# isort: split
import keras


def brightness(x):
    """A trained model's stand-in: the easy set's first class is bright on the left."""
    return np.stack([x[:, :, :10].mean((1, 2, 3)), x[:, :, 10:].mean((1, 2, 3))], 1)


def dense(input_shape, n_classes, routings=3):
    import keras

    return keras.Sequential([keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(n_classes)])


def test_a_scikit_learn_model_is_scored_on_the_images_it_never_saw(open_study):
    data = open_study().data
    classifier = LogisticRegression().fit(data.x[:60].reshape(60, -1) / 255, data.y[:60])
    study = open_study(
        models={"mine": lambda x: classifier.predict_proba(x.reshape(len(x), -1))}, unseen=range(60, 100)
    )
    (run,) = study.runs("core")
    assert (run.kind, run.validation, run.test.rows.tolist()) == ("probabilities", None, list(range(60, 100)))
    np.testing.assert_allclose(run.test.scores, classifier.predict_proba(data.x[60:].reshape(40, -1) / 255), atol=1e-5)
    assert not any("never saw" in warning for warning in study.card.audit["warnings"])
    with study.parameters() as parameters:
        np.testing.assert_array_equal(Study(**parameters).runs("core")[0].test.scores, run.test.scores)


def test_all_images_can_be_unseen(open_study):
    study = open_study(models={"mine": brightness}, unseen="all")
    assert (study.card.parts == TEST).all()
    assert len(study.runs("core")[0].test.rows) == 100
    with study.parameters() as parameters:
        assert len(Study(**parameters).runs("core")[0].test.rows) == 100


@pytest.mark.parametrize("unseen", [[100], [True, False], "some", [], [0, 1, 1]])
def test_unclear_unseen_images_are_refused(open_study, unseen):
    with pytest.raises(InputError, match="unseen"):
        open_study(models={"mine": brightness}, unseen=unseen)


def test_a_small_keras_model_alone_sets_the_size_and_otherwise_each_has_its_own(open_study):
    assert open_study(models={"mine": dense((32, 32, 3), 2)}, pixels="0-1").card.shape == (32, 32, 3)
    assert open_study(models={"mine": dense((32, 32, 3), 2), "di": "di"}, pixels="0-1").card.shape == (18, 20, 1)
    study = open_study(models={"mine": dense((32, 32, 3), 2), "other": dense((80, 80, 1), 2)}, pixels="0-1")
    study.gather("external")
    assert [run.info["image_shape"] for run in study.runs("core")] == [[32, 32, 3], [80, 80, 1]]


def test_a_changed_model_under_the_same_name_is_scored_again(open_study):
    assert open_study(models={"mine": brightness}).runs("core")[0].test.correct.all()
    assert not open_study(models={"mine": lambda x: 1 - brightness(x)}).runs("core")[0].test.correct.any()


def test_an_architecture_is_trained_once_and_joins_the_retraining_studies(open_study):
    study = open_study(models={"mine": dense, "trained": brightness})
    assert study.core()["mine"][0].kind == "logits"
    assert study.core()["mine"][0].test.correct.mean() > 0.9
    assert not open_study(models={"mine": dense}).pending()
    assert [job.spec.model.routings for job in study.jobs("routing") if job.spec.model.name == "mine"] == [1, 3]
    assert {job.spec.model.name for job in study.jobs("imbalance")} == {"mine"}
    assert "came trained" in study.left_out("imbalance")["trained"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: np.ones((len(x), 5)), "one score for each class"),
        (lambda x: np.full((len(x), 2), np.nan), "finite"),
        (lambda input_shape, n_classes: None, "must build a keras.Model"),
        (3, "Give a PyTorch module, a Keras model"),
    ],
)
def test_a_model_with_the_wrong_interface_is_refused(open_study, model, message):
    with pytest.raises(InputError, match=message):
        open_study(models={"mine": model})


def test_many_models_on_few_images_bring_no_tensorflow_warning(images, tmp_path):
    # In a process of its own, since TensorFlow warns only twice in each
    script = """
import sys, capsnb, capsnb.nets, capsnb.training.plans, keras
capsnb.training.plans.CORE_PROBES = ()
layers = lambda: [keras.Input((18, 20, 1)), keras.layers.Flatten(), keras.layers.Dense(2)]
models = {f"m{n}": keras.Sequential(layers()) for n in range(6)}
capsnb.Study(sys.argv[1], "smoke", sys.argv[2], models=models, size=20, unseen="test", pixels="0-1").runs("core")
"""
    done = subprocess.run([sys.executable, "-c", script, images, tmp_path], capture_output=True, text=True, check=True)
    assert "[6/6] m5: scored" in done.stderr
    assert "tensorflow" not in done.stderr.lower()


def test_unseen_images_that_werent_named_bring_a_question(open_study):
    with pytest.raises(InputError, match="Add --unseen all"):
        open_study(models={"mine": brightness}, unseen=None)


def squashed_by(function):
    def build(input_shape, n_classes):
        layers = [nets.PrimaryCapsules(2, 4, 9, 8, squash=function), nets.RoutedCapsules(n_classes, 4, squash=function)]
        return keras.Sequential([keras.Input(input_shape), *layers, nets.Lengths()])

    return build


def test_another_squash_is_used_and_is_another_network(open_study, capsys):
    def capped(limit):
        return lambda s: limit * nets.squash(s)

    assert open_study(models={"mine": squashed_by(capped(0.5))}).core()["mine"][0].test.scores.max() < 0.5
    assert open_study(models={"mine": squashed_by(capped(0.4))}).pending()
    assert not open_study(models={"mine": squashed_by(capped(0.5))}).pending()
    assert "stored runs are used" in capsys.readouterr().err


@pytest.mark.parametrize(("owner", "name"), [(nets.vectors, "squash"), (nets.RoutedCapsules, "combine")])
def test_a_replaced_part_is_never_stored_as_ours(open_study, monkeypatch, owner, name):
    study = open_study(models="dr")
    monkeypatch.setattr(owner, name, lambda *given: given[-1])
    for attempt in (study.core, lambda: open_study(models="dr")):
        with pytest.raises(InputError, match=f"{name} has been replaced"):
            attempt()
