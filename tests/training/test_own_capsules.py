"""A user's capsule network, with a routing rule of its own and two outputs, gets all that ours do."""

import numpy as np
import pytest

import capsnb
from capsnb import nets
from capsnb.display.upload import examine
from capsnb.methods import ablation, reconstruction, routing
from capsnb.nets import taps
from capsnb.selection import has_capsules

# isort: split
import keras
from keras import ops


class Averaging(keras.Layer):
    """It follows the protocol, and inherits nothing from capsnb."""

    def __init__(self, capsules, **kwargs):
        super().__init__(**kwargs)
        self.capsules, self.routings = capsules, 3

    def build(self, shape):
        self.kernel = self.add_weight((shape[1], shape[2], self.capsules, 4), "glorot_uniform")

    def votes(self, children):
        return ops.einsum("bid,idjk->bijk", children, self.kernel)

    def couplings(self, votes, iterations):
        return [ops.softmax(step * ops.sum(votes, -1), axis=2) for step in range(iterations)]

    def combine(self, votes, couplings):
        return nets.squash(ops.einsum("bij,bijk->bjk", couplings, votes))

    def call(self, children):
        votes = self.votes(children)
        return self.combine(votes, self.couplings(votes, self.routings)[-1])


def mycaps(input_shape, n_classes, keep=("first",)):
    x = images = keras.Input(input_shape)
    if "first" in keep:
        x = keras.layers.Conv2D(4, 5, 2, activation="relu", name="first")(x)
    capsules = Averaging(n_classes, name="mine")(nets.PrimaryCapsules(2, 4, 5, 4)(x))
    return keras.Model(images, [nets.Lengths()(capsules), nets.Decoder(input_shape, (8,))(capsules)])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    digits = capsnb.load_dataset("digits", size=20)
    rows = np.flatnonzero(digits.y < 4)[::4]
    made = capsnb.Study(
        (digits.x[rows], digits.y[rows]), "smoke", tmp_path_factory.mktemp("s"), models={"mycaps": mycaps}, size=None
    )
    made.gather("all")
    return made


def test_no_chapter_says_that_it_cannot(study, tmp_path):
    studies = {"core": ("reconstruction", "clusters", "layers", "saliency", "size"), "routing": ("routing",)}
    for name, probes in (studies | {"ablation": ("silenced",), "capture": ("curves",), "imbalance": ()}).items():
        assert study.runs(name) and not study.left_out(name), name
        assert all(study.probes(probe, name) and not study.left_out(probe, name) for probe in probes), name
    assert has_capsules(study.runs("core")[0])
    assert list(ablation.table(study).index) == ["Whole network", "Without first"]
    assert routing.plot(study).axes and reconstruction.plot(study).axes
    from capsnb.reporting.builder import build

    build(study, "all", tmp_path / "report")
    for page in (tmp_path / "report").glob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert "mycaps is left out" not in text and "is no decoder" not in text, page.name


def test_its_weights_are_kept_and_its_couplings_are_its_own(study):
    (run,), model = study.runs("core"), study.model("mycaps")
    images = study.images(run.test.rows) / np.float32(255)
    np.testing.assert_allclose(model(images)[0], run.test.scores, atol=1e-5)
    assert {one.spec.model.routings for one in study.runs("routing")} == set(study.profile.routings)

    ((_, probe),) = study.probes("routing", "routing")
    examples, layer = study.images(probe.arrays["examples"]) / np.float32(255), model.get_layer("mine")
    np.testing.assert_allclose(probe.arrays["lengths"][:, 2], model(examples)[0], atol=2e-3)
    assert probe.info["layers"] == ["mine"] and taps.is_routed(layer)


def test_the_upload_widget_takes_it(study, tmp_path):
    from PIL import Image

    Image.fromarray(study.images([0])[0, ..., 0]).save(tmp_path / "one.png")
    figure = examine(study.model_to_try("mycaps"), "one.png", (tmp_path / "one.png").read_bytes(), study.classes)
    assert "20×20" in figure.caption
