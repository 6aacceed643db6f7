"""The probes that change a trained network or time it: routing, silenced and size."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from capsnb import build_model
from capsnb.doors import door_of
from capsnb.evidence import Division, Run, Scored
from capsnb.nets.backend import IS_TENSORFLOW
from capsnb.probes import Subject, run_probe

IMAGES = np.random.default_rng(0).integers(0, 256, (30, 18, 20, 1), dtype=np.uint8)
LABELS, TRAIN, TEST = np.arange(30) % 3, np.arange(9), np.arange(9, 30)


def scores_of(model, rows):
    return np.asarray(model(IMAGES[rows] / np.float32(255)))


def subject(model=None, predict=None):
    scores = scores_of(model, TEST) if model else np.eye(3)[LABELS[TEST]]
    run = Run("m", "lengths", Scored(TEST, LABELS[TEST], scores), spec=model and SimpleNamespace(model=model.spec))
    data = SimpleNamespace(x=IMAGES, y=LABELS, groups=None)
    return Subject(run, predict, door_of(model or predict), data, Division(TRAIN, TRAIN, TEST, np.arange(3)), 18)


@cache
def network(name, routings=3):
    """Untrained, but centred and with long votes, so that its answers vary and routing changes some."""
    model = build_model(name, IMAGES.shape[1:], 3, routings, width=0.05)
    model.adapt(IMAGES / 255)
    rng = np.random.default_rng(1)
    model.set_weights([rng.normal(0, 0.3, w.shape) if w.ndim > 1 else w for w in model.get_weights()])
    return model


@cache
def routed(name):
    return run_probe("routing", subject(network(name)))


@pytest.mark.parametrize("name", ["dr", "vcapsd"])
def test_uniform_couplings_equal_one_iteration_and_three_change_nothing(name):
    arrays = routed(name).arrays
    own, once = (scores_of(network(name, routings), arrays["rows"]).argmax(1) for routings in (3, 1))
    assert (own != once).any() and len(own) == 18
    assert (arrays["iterations"][:, 2] == own).all()
    assert (arrays["iterations"][:, 0] == once).all() and (arrays["uniform"] == once).all()
    assert all(layer.routings == 3 for layer in map(network(name).stages.get, routed(name).info["layers"]))


def test_couplings_start_even_and_sharpen_in_every_layer():
    probe = routed("vcapsd")
    entropy, couplings = probe.arrays["entropy"], probe.arrays["couplings"]
    assert probe.info["layers"] == ["hidden1", "classes"] and entropy.shape == (18, 2, 9)
    assert np.allclose(entropy[..., 0], 1, atol=1e-3) and (np.diff(entropy[..., ::4].mean(0)) < 0).all()
    assert np.allclose(couplings[:, 0], 1 / 3, atol=1e-3) and np.allclose(couplings.sum(-1), 1, atol=2e-3)
    assert np.allclose(probe.arrays["lengths"][:, 2], scores_of(network("vcapsd"), probe.arrays["examples"]), atol=2e-3)
    assert (probe.arrays["variation"] > 0).all()


def test_a_blind_network_routes_every_image_alike_and_a_planted_dead_type_is_found():
    model = build_model("dr", IMAGES.shape[1:], 3, width=0.05)
    kernel, bias = model.stages["primary"].get_weights()
    model.stages["primary"].set_weights([0 * kernel, 1.0 * (np.arange(len(bias)) >= 8)])
    arrays = run_probe("routing", subject(model)).arrays
    assert np.allclose(arrays["variation"], 0, atol=1e-5) and (arrays["swapped"] == arrays["iterations"][:, 2]).all()
    assert np.mean(arrays["longest_primary"] < 0.05) == 1 / 4


def test_models_without_dynamic_routing_or_twins_are_left_out_with_a_reason():
    def reason(probe, model):
        return run_probe(probe, replace(subject(), door=door_of(model))).info["left_out"]

    assert "EM routing" in reason("routing", build_model("capsem", (28, 28, 1), 3, width=0.05))
    assert reason("routing", network("cnnwp")) == "it has no routing"
    assert reason("routing", None) == "it has no routing"
    assert "function" in reason("silenced", None)


def test_silencing_equals_zeroing_the_weights_and_cutting_the_only_path_leaves_one_answer():
    model = network("di")
    probe = run_probe("silenced", subject(model))
    rows, column = probe.arrays["rows"], probe.info["without"].index
    whole, weights = scores_of(model, rows).argmax(1), model.stages["conv2"].get_weights()
    model.stages["conv2"].set_weights([0 * w for w in weights])
    damaged = scores_of(model, rows).argmax(1)
    model.stages["conv2"].set_weights(weights)

    assert (whole != damaged).any() and (probe.arrays["zero"][:, column(["conv2"])] == damaged).all()
    assert (probe.arrays["zero"] != probe.arrays["mean"]).any()
    for predicted in (probe.arrays["zero"], probe.arrays["mean"]):
        assert predicted.shape == (18, 7) and (predicted[:, column([])] == whole).all()
        assert all(len(set(predicted[:, column(cut)])) == 1 for cut in (["conv3"], ["conv1", "conv2"]))


def test_memory_is_the_weights_and_at_least_the_first_layers_output():
    model = network("cnnwp")
    info = run_probe("size", subject(model)).info
    assert info["weights"] == 4 * model.count_params()
    if IS_TENSORFLOW:
        assert info["working_100"] >= 100 * 18 * 20 * model.stages["conv1"].filters * 4 > info["working_1"] > 0
    else:
        assert set(info) == {"weights", "processor"}


def test_a_function_is_timed_after_its_first_call(monkeypatch):
    calls = []  # the clock moves one second for every thousand images
    monkeypatch.setattr("capsnb.probes.size.perf_counter", lambda: sum(calls) / 1000)
    probe = run_probe("size", subject(predict=lambda images: calls.append(len(images))))
    assert np.allclose(probe.arrays["seconds_1"], 0.001) and np.allclose(probe.arrays["seconds_100"], 0.1)
    assert calls == [1] * 4 + [100] * 4 and set(probe.info) == {"processor"}
