"""The reconstruction, clusters, layers and saliency probes, on images whose only clue is a planted patch."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, stats
from sklearn.metrics import silhouette_samples
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from capsnb import nets

# isort: split
import keras

from capsnb.data import Dataset
from capsnb.display.pictures import source
from capsnb.doors import door_of
from capsnb.evidence import Division, Run, Scored
from capsnb.methods import clusters as cluster_plots
from capsnb.methods import reconstruction as reconstruction_plots
from capsnb.methods import saliency as saliency_plots
from capsnb.methods.saliency import deletion_gain
from capsnb.nets.backend import IS_TENSORFLOW
from capsnb.probes import Subject, clusters, layers, reconstruction, run_probe, saliency
from capsnb.probes.sample import Sample, thumbnails

SHAPE, PATCH, CLASSES = (20, 24, 1), np.s_[..., 4:8, 16:20], ["<b>x</b>", "$a_b_c$"]
CORE = ("reconstruction", "clusters", "layers", "saliency")


def subject(model, kind="probabilities", predict=None):
    """Noise, with a white patch in class 1 and a black one in class 0."""
    y = np.arange(120) % 2
    x = np.random.default_rng(0).integers(100, 156, (120, *SHAPE), np.uint8)
    x[..., 0][PATCH] = 255 * y[:, None, None]
    rows = Division(np.arange(80), np.arange(0), np.arange(80, 120), np.arange(2))
    run = Run("m", kind, Scored(rows.test, y[80:], np.zeros((40, 2))))
    predict = predict or (lambda images: np.asarray(model(images)))
    return Subject(run, predict, door_of(model or predict), Dataset("patch", x, y, CLASSES), rows, 40)


def reads_patch(images):
    bright = images[..., 0][PATCH].mean((1, 2))
    return np.column_stack([1 - bright, bright])


def planted():
    """A model set by hand: filters for bright, dark and nothing, and a top layer that reads the patch alone."""
    convolution, top = keras.layers.Conv2D(3, 1, activation="relu", name="conv"), keras.layers.Dense(2, "softmax")
    inner = keras.Sequential([convolution, keras.layers.Flatten()])
    model = keras.Sequential([keras.Input(SHAPE), inner, top])
    convolution.set_weights([np.reshape([1, -1, 0], (1, 1, 1, 3)), np.array([-0.5, 0.5, -1])])
    weights = np.zeros((2, 3, *SHAPE[:2]))
    weights[0, 1][PATCH] = weights[1, 0][PATCH] = 1
    top.set_weights([weights.transpose(2, 3, 1, 0).reshape(-1, 2), np.zeros(2)])
    return model


@pytest.fixture(scope="module")
def di():
    keras.utils.set_random_seed(0)
    on = subject(nets.build_model("di", SHAPE, 2, width=0.04), "lengths")
    weights = on.door.model.get_weights()
    found = {name: run_probe(name, on) for name in CORE}
    assert all(map(np.array_equal, weights, on.door.model.get_weights()))
    return on, found


def test_the_sample_starts_with_every_class_and_keeps_the_shares():
    on = subject(None)
    on = replace(on, data=replace(on.data, y=(np.arange(120) % 4 == 0).astype(int)))
    about = Sample.of(on, 20).about
    assert sorted(about["labels"][:2]) == [0, 1] and about["labels"].sum() == 5
    assert set(about["rows"]) < set(on.rows.test) and (about["rows"][:6] == Sample.of(on, 6).about["rows"]).all()
    assert thumbnails(np.ones((2, 3, 96, 192, 3))).shape == (2, 3, 24, 48, 3)


def test_every_saliency_method_finds_the_patch():
    probe = run_probe("saliency", subject(planted()))
    assert probe.info["methods"] == [*(["gradient", "Grad-CAM"] if IS_TENSORFLOW else []), "occlusion"]
    for method, maps in zip(probe.info["methods"], probe.arrays["maps"], strict=True):
        assert (maps[PATCH].max((1, 2)) == 255).all() and maps[PATCH].mean() > 5 * maps.mean(), method
        assert (deletion_gain(probe, method) > 0.2).all(), method
    assert not IS_TENSORFLOW or np.abs(probe.arrays["similarity"][0]).max() < 0.5


def test_a_function_gets_what_its_scores_allow():
    found = {name: run_probe(name, subject(None, "lengths", reads_patch)) for name in CORE}
    assert "function" in found["layers"].info["left_out"]
    assert found["saliency"].info["methods"] == ["occlusion"] and "similarity" not in found["saliency"].arrays
    assert (deletion_gain(found["saliency"], "occlusion") > 0.2).all()
    assert found["clusters"].info["features"] == "scores" and found["clusters"].arrays["trained.neighbour"].all()
    confidence = dict(zip(reconstruction.VARIATIONS, found["reconstruction"].arrays["confidence"], strict=True))
    assert (confidence["original"] == 1).all() and (confidence["flipped"] < 0.6).all()


def test_a_subclassed_model_with_one_output_gets_gradients_and_layers():
    class Mine(keras.Model):
        def __init__(self, units):
            super().__init__()
            self.hidden, self.top = keras.layers.Dense(units, name="hidden"), keras.layers.Dense(1, "sigmoid")

        def get_config(self):
            raise NotImplementedError

        def call(self, x):
            return self.top(self.hidden(keras.ops.reshape(x, (-1, 480))))

    model = Mine(3)
    on = subject(model, predict=lambda x: np.abs([1, 0] - np.asarray(model(x))))
    assert run_probe("saliency", on).info["methods"] == [*(["gradient"] if IS_TENSORFLOW else []), "occlusion"]
    probe = run_probe("layers", replace(on, rows=replace(on.rows, train=np.arange(0), test=np.arange(1, 120, 3)[1:-1])))
    assert "two classes" in probe.info["left_out"]  # the alternate images that teach are all of one class
    probe = run_probe("layers", on)
    assert probe.info["units"] == [3, 1] and "untrained" not in probe.arrays and "call" not in vars(model.top)


def test_layers_count_dead_units_and_read_the_class():
    probe = run_probe("layers", subject(planted()))
    assert probe.info["layers"][0] == "conv" and probe.arrays["dead"].tolist() == [1 / 3, 0]
    assert probe.arrays["trained"].all() and probe.arrays["maps.0"].shape == (6, 3, 20, 24)


def test_a_linear_probe_survives_the_sketch_and_cannot_read_noise():
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    noise = random.normal(size=(400, 3000)).astype(np.float32)
    signal = noise + 0.5 * labels[:, None]
    right = [np.mean(layers.linear_probe(layers.sketch(x), labels[:200]) == labels[200:]) for x in (signal, noise)]
    assert right[0] > 0.98 and 0.35 < right[1] < 0.65


def test_labels_never_enter_inference(di):
    on, found = di
    y = np.where(np.arange(120) < 80, on.data.y, 1 - on.data.y)
    first, second = found["reconstruction"].arrays, run_probe("reconstruction", replace(on, data=replace(on.data, y=y)))
    assert (first["rows"] == second.arrays["rows"]).all() and (first["labels"] != second.arrays["labels"]).all()
    for name in ("predicted", "confidence", "error", "ssim", "mean_error", "redrawn", "sweeps"):
        assert np.array_equal(first[name], second.arrays[name]), name


def test_reconstruction_is_from_the_predicted_capsule(di):
    on, found = di[0], di[1]["reconstruction"].arrays
    x, predicted = on.data.x[found["rows"]] / 255, found["predicted"][0].astype(int)
    drawn = np.asarray(on.door.model.decoder(on.door.model.trace(x)["classes"], predicted))
    means = np.array([on.data.x[label:80:2].mean(0) / 255 for label in (0, 1)])
    assert (predicted == on.predict(x).argmax(1)).all()
    assert np.allclose(found["error"][0], np.mean((x - drawn) ** 2, (1, 2, 3)), rtol=1e-4)
    assert np.allclose(found["mean_error"][0], np.mean((x - means[predicted]) ** 2, (1, 2, 3)), rtol=1e-4)
    assert np.abs(found["sweeps"][0, :, 3] - 255 * drawn[0]).max() < 0.51  # a nudge of zero changes nothing


def test_variations_match_scipy_and_keep_a_flat_image_flat():
    x = np.random.default_rng(0).random((2, 20, 24, 3))
    turned = ndimage.rotate(x, 15, (1, 2), reshape=False, order=1, mode="nearest")
    assert np.allclose(reconstruction.vary(x, "rotated"), turned)
    for variation in reconstruction.VARIATIONS[1:]:
        assert np.allclose(reconstruction.vary(0 * x + 0.3, variation), 0.3)
        assert not np.allclose(reconstruction.vary(x, variation), x)


@pytest.mark.skipif(not IS_TENSORFLOW, reason="Grad-CAM needs TensorFlow")
def test_grad_cam_of_di_lies_over_the_image_once(di):
    maps = di[1]["saliency"].arrays["maps"]
    assert maps.shape == (3, 6, 20, 24) and not maps[1, :, [0, -1]].any()
    spots = np.zeros((2, 22, 12))
    spots[0, 2, 9] = spots[1, 14 + 2, 9] = 1  # through either twin, two 7×7 convolutions centre this on pixel (8, 15)
    assert np.argwhere(saliency._over_image(di[0].door, spots, 20, 24) > 0.01).tolist() == [[0, 8, 15], [1, 8, 15]]


def test_rank_correlation_matches_scipy():
    a, b = np.random.default_rng(0).integers(0, 5, (2, 3, 6, 7))
    expected = [stats.spearmanr(one.ravel(), other.ravel())[0] for one, other in zip(a, b, strict=True)]
    assert np.allclose(saliency.rank_correlation(a, b), expected)
    assert np.isnan(saliency.rank_correlation(a, 0 * b)).all()


def test_separation_matches_scikit_learn_and_ignores_an_images_own_group():
    labels = np.arange(30) % 3
    points = np.random.default_rng(0).normal(size=(30, 5)) + labels[:, None]
    found = clusters.separation(points, labels)
    nearest = cross_val_predict(KNeighborsClassifier(1), points, labels, cv=LeaveOneOut())
    assert (found["neighbour"] == (nearest == labels)).all() and "umap" not in found
    assert np.allclose(found["silhouette"], silhouette_samples(points, labels), atol=1e-3)
    twins = np.tile(points[:20], (2, 1)), np.tile(labels[:20], 2)
    assert clusters.separation(*twins)["neighbour"].all()
    assert not clusters.separation(*twins, np.tile(np.arange(20), 2))["neighbour"].all()
    assert np.isfinite(clusters.separation(0 * points, labels)["tsne"]).all()  # a collapsed model


def test_umap_keeps_far_clusters_apart():
    """In a process that compiles nothing, which for so few points is much the quicker."""
    script = """
import numpy as np
from capsnb.probes.clusters import separation
labels = np.arange(50) % 2
found = separation(np.random.default_rng(0).normal(size=(50, 8)) + 9 * labels[:, None], labels)
apart = np.linalg.norm(found["umap"][:, None] - found["umap"], axis=2)
assert (labels[apart.argsort(1)[:, 1]] == labels).all() and found["umap_trust"] > 0.8
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_the_evidence_can_be_drawn_with_hostile_names(di):
    (on, found), name = di, "$m_a_b$"
    redrawn, separated, layered, salient = (found[probe] for probe in CORE)
    images = on.data.x[salient.arrays["rows"]]
    assert list(saliency_plots.maps_by_layer(layered)) == ["conv1", "conv2", "conv3", "primary"]
    varied = np.array([reconstruction.vary(images, variation) for variation in reconstruction.VARIATIONS])
    for fig in (
        reconstruction_plots.draw_redrawn(redrawn, varied, CLASSES, name),
        reconstruction_plots.draw_sweeps(redrawn, name, 2, [15]),
        cluster_plots.draw_maps(separated, name, ["tsne"], CLASSES),
        saliency_plots.draw_saliency(salient, images, CLASSES, name),
        saliency_plots.draw_close_up(salient, layered, images, 5, "conv3", "Grad-CAM", name),
    ):
        assert source(fig) and any(r"\$m_a_b\$" in ax.get_title() for ax in fig.axes)
