"""Models of several sizes on one split, other sources, corruptions, and training that a user steers."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from capsnb import InputError, Study
from capsnb.corruptions import CORRUPTIONS, augment, corrupt
from capsnb.reporting.methods import methods_paragraph
from capsnb.training.feed import Feed


def save(folder, classes, count, flipped=False):
    """The class is the direction of stripes that only a large image shows."""
    stripes = np.indices((96, 96)) % 2
    for number in range(count):
        (own := folder / classes[number % len(classes)]).mkdir(parents=True, exist_ok=True)
        pixels = 60 * stripes[(number % len(classes) + flipped) % 2] + np.random.default_rng(number).integers(
            0, 20, (96, 96)
        )
        Image.fromarray(pixels.astype(np.uint8)).save(own / f"{number}.png")
    return folder


def stripe_reader(x):
    changes = np.stack([np.abs(np.diff(x, axis=axis)).mean((1, 2, 3)) for axis in (1, 2)], 1) + 1e-6
    return changes / changes.sum(1, keepdims=True)


stripe_reader.image_shape = (96, 96, 1)


def brightness(x):
    assert x.shape[1:] == (28, 28, 1)
    return x.mean((1, 2, 3))


def test_each_model_gets_its_own_size_here_and_on_another_source(tmp_path):
    lab, field = save(tmp_path / "lab", ["a", "b"], 60), save(tmp_path / "field", ["A", "b", "fox"], 30, flipped=True)
    with zipfile.ZipFile(tmp_path / "lab.zip", "w") as archive:
        for file in lab.rglob("*.png"):
            archive.write(file, file.relative_to(tmp_path))
    models = {"large": stripe_reader, "small": brightness}
    study = Study(tmp_path / "lab.zip", "smoke", tmp_path / "store", models=models, unseen="all", external=field)
    study.gather("corruption")
    large, small = (runs[0].test for runs in study.core().values())
    assert large.correct.all() and np.array_equal(large.rows, small.rows)
    external = study.external()["field"]
    assert not external.models["large"][0].test.correct.any() and "'fox'" in external.notes[0]
    assert study.images([0], side=200).shape == (1, 96, 96, 1)

    text = methods_paragraph(study)
    assert all(fact in text for fact in ["median of 96×96", "large saw them at 96×96", "20 cases from field"])
    probe = {run.name: probe for run, probe in study.probes("corruption", "corruption")}["large"].arrays
    noisy = corrupt(study.images(probe["rows"], side=96), "noise", CORRUPTIONS["noise"].doses[-1])
    assert np.array_equal(probe["noise"][-1], stripe_reader(noisy / 255).argmax(1))
    assert np.array_equal(probe["clean"], probe["labels"])

    with study.parameters() as parameters:
        reopened = Study(**parameters)
        assert reopened.external()["field"].notes == external.notes
        assert np.array_equal(reopened.images([3], side=200), study.images([3], side=200))


def test_a_source_with_none_of_the_classes_is_refused_before_training(tmp_path):
    with pytest.raises(InputError, match="none of its classes"):
        Study(save(tmp_path / "lab", ["a", "b"], 20), external=save(tmp_path / "field", ["x", "y"], 4))


def test_steering_changes_the_key_the_batches_and_the_paragraph(patches, tmp_path):
    x, y = patches(2, 60)
    data = (x[kept := (y == 0) | (np.arange(120) < 30)], y[kept])

    def study(**steering):
        return Study(data, "smoke", tmp_path, models="cnnwp", **steering)

    options = [{}, {"epochs": 1}, {"augment": True}, {"class_weights": True}]
    assert len({study(**one).jobs()[0].spec.key for one in options}) == 4

    steered = study(epochs=1, augment=True, class_weights=True)
    spec = steered.jobs()[0].spec
    feed = Feed(spec, steered.data, steered.card)
    _, labels, weights = map(np.concatenate, zip(*feed.fixed_batches(feed.rows.train), strict=True))
    assert np.bincount(labels, weights) == pytest.approx([len(labels) / 2] * 2)
    plain = Feed(replace(spec, training=replace(spec.training, augment=False)), steered.data, steered.card)
    assert not np.array_equal(next(feed.training_batches(0))[0], next(plain.training_batches(0))[0])
    assert np.array_equal(feed.inputs(feed.rows.test), plain.inputs(feed.rows.test))

    steered.gather("external")
    assert all(
        fact in methods_paragraph(steered) for fact in ["ran for 1 epoch ", "were augmented", "Class weights gave"]
    )


@pytest.mark.parametrize("shape", [(40, 64, 3), (21, 21, 1)])
def test_each_corruption_grows_with_its_dose_and_keeps_the_shape(shape):
    blotches = np.random.default_rng(0).integers(0, 255, (8, 8, 3), dtype=np.uint8)
    images = np.asarray(Image.fromarray(blotches).resize(shape[1::-1]))[None, ..., : shape[2]]
    for name, kind in CORRUPTIONS.items():
        changes = [np.abs(corrupt(images, name, dose).astype(int) - images).mean() for dose in kind.doses]
        assert changes == sorted(changes) and changes[-1] > 0, name
    assert all(augment(images[0], np.random.default_rng(seed)).shape == shape for seed in range(20))
