"""An image's answer is its own: for functions, Keras models and our networks. And a trainer needs no framework."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import capsnb
from capsnb import InputError, Study, build_model
from capsnb.doors import door_of
from capsnb.methods import ablation
from capsnb.training import batches, own

# isort: split
import keras

RNG = np.random.default_rng(0)
IMAGES, WEIGHTS = RNG.random((12, 8, 8, 1), np.float32), RNG.normal(size=(64, 3))


def examined(model, images=IMAGES):
    door = door_of(model)
    return batches.examine(lambda some: own.one_batch("m", door, 3, some), images)


def sound(x):
    return x.reshape(len(x), -1) @ WEIGHTS


@pytest.mark.parametrize(
    ("model", "neighbours", "chance"),
    [
        (sound, False, False),
        (lambda x: sound(x).astype(np.float16) * (1 + 1e-3 * (len(x) == 1)), False, False),
        (lambda x: sound(x).squeeze(), False, False),
        (lambda x: 0 * sound(x) + 1, False, False),
        (lambda x: sound(x) + 0.01 * sound(x).mean(0), True, False),
        (lambda x: 1e-9 * (sound(x) - sound(x).mean(0) / 2), True, False),
        (lambda x: sound(x) + RNG.normal(size=(len(x), 3)), False, True),
        (lambda x: sound(x) + 2 * sound(x).mean(0) + RNG.normal(size=(len(x), 3)), True, True),
    ],
)
def test_neighbours_are_told_from_chance_and_from_rounding(model, neighbours, chance):
    assert examined(model) == {"neighbours": neighbours, "chance": chance}


def test_chance_is_seldom_taken_for_the_neighbours():
    assert sum(examined(lambda x: sound(x) + RNG.normal(size=(len(x), 3)))["neighbours"] for _ in range(200)) <= 1


@pytest.mark.parametrize("name", ["di", "dr", "cnnwp", "capsem", "efficient"])
def test_our_own_networks_score_each_image_alone(name):
    images = RNG.random((12, 28, 28, 1), np.float32)
    assert examined(build_model(name, (28, 28, 1), 3, width=0.05), images) == {"neighbours": False, "chance": False}


def test_a_keras_model_s_operations_are_counted_without_its_other_outputs():
    images = keras.Input((8, 8, 1))
    features = keras.layers.Flatten()(keras.layers.Conv2D(4, 3)(images))
    model = keras.Model(
        images, [keras.layers.Dense(3)(features), keras.layers.Reshape((8, 8))(keras.layers.Dense(64)(features))]
    )
    assert door_of(model).counts((8, 8, 1)).get("operations", 2 * 144 * 12) == 2 * (144 * 9 + 144 * 3)


def test_a_trainer_gets_each_fold_and_variant_and_never_a_test_image(patches, tmp_path):
    x, y = patches(each=30)
    sizes = []

    def fit(x, y, seed, n_classes, validation, blind=False):
        sizes.append(len(x) + len(validation[0]))
        linear = LogisticRegression().fit(x.reshape(len(x), -1), y)
        return lambda images: softmax(linear.predict_proba(images.reshape(len(images), -1)) * (not blind), 1)

    trainer = capsnb.Trainer(fit, {"blind": {"blind": True}})
    study = Study((x, y), "smoke", tmp_path, models={"mine": trainer}, folds=3)
    assert ablation.table(study)["retrained"].to_dict() == {"Whole network": 1.0, "blind": 0.5}
    assert set(sizes) == {40} and all(len(run.test.rows) == 60 for run in study.runs("ablation"))
    with pytest.raises(InputError, match="variant 'odd'"):
        capsnb.Trainer(fit, {"odd": {"absent": 1}})
    with pytest.raises(InputError, match="must return the trained model"):
        Study((x, y), "smoke", tmp_path, models={"none": capsnb.Trainer(lambda x, y, seed: None)}).core()
