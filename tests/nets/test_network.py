import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

import capsnb
from capsnb import InputError, layouts
from capsnb.nets import Network, build_model
from capsnb.specs import ModelSpec

import keras  # isort: skip

NAMES = list(layouts.NETWORKS)


@pytest.fixture(scope="module")
def trained(patches):
    """Each network after a bare fit on two easy classes, in images that aren't square."""
    x, y = patches(2, 160, (22, 28, 1))
    x = x / np.float32(255)
    x[0] = 0
    found = {}
    for name in NAMES:
        keras.utils.set_random_seed(0)
        model = build_model(name, x.shape[1:], 2, width=0.1)
        found[name] = model, model.fit(x[:256], y[:256], 16, epochs=4, verbose=0).history["loss"]
    return found, x[256:], y[256:]


@pytest.mark.parametrize(("name", "total", "fixed"), [("dr", 9_864_240, 0), ("di", 6_040_844, 458)])
def test_the_papers_parameter_counts(name, total, fixed):
    model = capsnb.build_model(name, input_shape=(28, 28, 3), n_classes=10, routings=3, width=1.0)
    assert model.count_params() == total
    assert sum(np.prod(weight.shape) for weight in model.non_trainable_weights) == fixed


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("shape", "classes"), [((48, 48, 3), 68), ((32, 64, 1), 2)])
def test_sizes_come_from_the_data_and_match_the_layout(name, shape, classes):
    model = build_model(name, shape, classes, width=0.05)
    costs, black = layouts.costs(model.spec, shape, classes), np.zeros((1, *shape), "float32")
    assert model.count_params() == sum(cost.parameters for cost in costs)
    assert tuple(model.trace(black)["classes"].shape[1:]) == next(c.shape for c in costs if c.name == "classes")
    scores = keras.ops.convert_to_numpy(model(black))
    assert scores.shape == (1, classes)
    assert np.isfinite(scores).all()


def test_the_enlarged_capsem_is_saved_as_such(tmp_path):
    model, x = build_model("capsem", (28, 28, 1), width=0.25, enlarged=True), np.ones((1, 28, 28, 1), "float32")
    convolutions = (7 * 7 + 1) * 32 + (5 * 5 * 32 + 1) * 64 + 4 * 64 + (64 + 1) * 4 * 17
    capsules = 16 * (9 * 4 * 4 + 9 * 4 * 16 + 16 * 10) + 2 * (4 + 16 + 10)
    assert model.count_params() == convolutions + capsules
    model.save(tmp_path / "capsem.keras")
    np.testing.assert_allclose(capsnb.load_model(tmp_path / "capsem.keras")(x), model(x), atol=1e-6)
    with pytest.raises(InputError, match="Only capsem has enlarged sizes"):
        build_model("dr", enlarged=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_bare_fit_learns_two_classes(trained, name):
    models, x, y = trained
    model, losses = models[name]
    assert np.isfinite(losses).all()
    assert losses[-1] < losses[0]
    assert np.mean(model.predict(x, verbose=0).argmax(1) == y) > 0.9


@pytest.mark.parametrize("name", NAMES)
def test_scores_dont_depend_on_the_batch(trained, name):
    models, x, _ = trained
    model, order = models[name][0], np.random.default_rng(0).permutation(len(x))
    scores = model.predict(x, verbose=0)
    np.testing.assert_allclose(model.predict(x[order], batch_size=7, verbose=0), scores[order], atol=1e-4)
    np.testing.assert_allclose(keras.ops.convert_to_numpy(model(x[:1])), scores[:1], atol=1e-4)


@pytest.mark.parametrize("name", ["di", "dr", "vcapst", "capsem"])
def test_a_batch_of_black_images_leaves_the_weights_finite(name):
    model = build_model(name, (21, 21, 1), 3, width=0.02)
    loss, _ = model.train_on_batch(np.zeros((2, 21, 21, 1), "float32"), np.array([0, 2]))
    assert np.isfinite(loss)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("vcapss", "vcapsd", "efficient")])
def test_26_classes_are_learned_with_the_defaults(patches, name):
    x, y = patches(26, 30, (22, 22, 1))
    keras.utils.set_random_seed(0)
    model = build_model(name, x.shape[1:], 26, width=0.2)
    model.fit(x[:640] / 255, y[:640], epochs=12 if name in ("vcapst", "capsem") else 6, verbose=0)
    assert np.mean(model.predict(x[640:] / 255, verbose=0).argmax(1) == y[640:]) > 0.8


def test_saved_models_give_the_same_scores_in_a_new_process(trained, tmp_path):
    models, x, _ = trained
    np.save(tmp_path / "x.npy", x)
    for name, (model, _) in models.items():
        model.save(tmp_path / f"{name}.keras")
    code = f"""
import capsnb, numpy as np
np.savez("scores", **{{n: capsnb.load_model(n + ".keras").predict(np.load("x.npy"), verbose=0) for n in {NAMES}}})
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    logged = done.stderr.splitlines()
    if version("tensorflow").startswith("2.20."):  # it logs this line at any level
        logged = [line for line in logged if "Compiled cluster using XLA" not in line]
    assert not [line for line in logged if "I0000" in line]
    for name, (model, _) in models.items():
        np.testing.assert_allclose(np.load(tmp_path / "scores.npz")[name], model.predict(x, verbose=0), atol=1e-5)


def test_labels_dont_enter_the_reconstruction_outside_training(trained):
    from capsnb.nets.vectors import margin_loss

    models, x, y = trained
    model, rest = models["dr"][0], []
    for labels in (y, 1 - y):
        scores = model(x)
        rest.append(
            float(model.compute_loss(x, labels, scores, training=False) - keras.ops.mean(margin_loss(labels, scores)))
        )
    assert rest[0] > 0
    assert rest[0] == pytest.approx(rest[1], abs=1e-5)


def test_the_spread_loss_margin_rises():
    model = build_model("capsem", (21, 21, 1), 2, width=0.02)
    x, losses = np.zeros((1, 21, 21, 1), "float32"), []
    for step in (0, model.margin_steps // 2, 10 * model.margin_steps):
        model.optimizer.iterations.assign(step)
        model(x)
        losses.append(float(model.compute_loss(x, np.array([0]), np.float32([[0.5, 0.5]]))))
    np.testing.assert_allclose(losses, np.square([0.2, 0.55, 0.9]), rtol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "dii"}, "Choose from: di, dr, cnnwp"),
        ({"name": "di", "input_shape": (28, 28)}, "height, width, channels"),
        ({"name": "di", "routings": 0}, "routings must be"),
        ({"name": "dr", "n_classes": 1}, "at least 2 classes"),
        ({"name": "dr", "without": ("conv1",)}, "Only di"),
        ({"name": "dr", "input_shape": (8, 8, 1)}, "17×17"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        build_model(**arguments)


def test_labels_out_of_range_and_broken_files_are_refused(trained, tmp_path):
    models, x, y = trained
    with pytest.raises(InputError, match=r"0\.\.1"):
        models["dr"][0].fit(x, y + 1)
    with pytest.raises(InputError, match="Divide them by 255"):
        models["dr"][0].fit((255 * x).astype("uint8"), y)
    (tmp_path / "cut.keras").write_bytes(b"PK")
    for name in ("cut.keras", "absent.keras"):
        with pytest.raises(InputError, match=name):
            capsnb.load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "size"), [("di", 4465.52), ("cnnwp", 503.13), ("vcapsd", 9680.97), ("capsem", 2018.84)]
)
def test_a_seed_gives_the_starting_weights_of_the_stored_runs_whoever_else_draws_numbers(name, size, monkeypatch):
    """If this fails, the same spec trains another model, and `specs.RECIPE` must be raised."""
    monkeypatch.setattr("random.randint", lambda *_: 1)  # Python's shared generator, which any thread may use
    model = Network(ModelSpec(name, 0.05), (28, 28, 1), 3, seed=7)
    assert sum(np.abs(weight.astype(float)).sum() for weight in model.get_weights()) == pytest.approx(size, abs=0.02)
