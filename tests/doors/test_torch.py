"""A PyTorch module is taken as it is, gets what a Keras model gets, and has its faults found."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup

import capsnb
from capsnb import InputError, Study, nets
from capsnb.checks import run_checks
from capsnb.data import Dataset
from capsnb.doors import door_of
from capsnb.evidence import Division, Run, Scored
from capsnb.methods import ablation
from capsnb.nets.backend import IS_TENSORFLOW
from capsnb.probes import Subject, rule, run_probe
from capsnb.reporting.builder import build
from capsnb.specs import OwnModel
from capsnb.training import own

# isort: split
import keras

torch = pytest.importorskip("torch")
DIGITS = capsnb.load_dataset("digits", size=14)
ROWS = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(DIGITS.y, (3, 5, 8))))
X, Y = DIGITS.x[ROWS], np.searchsorted((3, 5, 8), DIGITS.y[ROWS])


def channels_first(x):
    return torch.tensor(x.transpose(0, 3, 1, 2).copy(), dtype=torch.float32)


def train(net, x, y, steps=40):
    optimiser = torch.optim.Adam(net.parameters(), 0.02)
    for step in range(steps):
        some = np.arange(32 * step, 32 * step + 32) % len(x)
        lengths, present = net(channels_first(x[some]))[0], torch.eye(3)[y[some]]
        loss = present * torch.relu(0.9 - lengths) ** 2 + 0.5 * (1 - present) * torch.relu(lengths - 0.1) ** 2
        optimiser.zero_grad()
        loss.sum(1).mean().backward()
        optimiser.step()
    return net


def study_of(model, store, rows=slice(1200, None), **options):
    options = {"unseen": "all", "pixels": "0-1", "classes": "0,1,2"} | options
    return Study((X[rows], Y[rows]), "quick", store, models={"m": model}, **options)


def statuses(study):
    return [run_checks(study, ids=[id])[0] for id in ("batch-dependence", "routing-rule")]


@pytest.mark.parametrize("returns", ["both", "capsules", "masked", "logits"])
def test_its_scores_are_found_and_it_is_left_as_it_was(capsules, returns, tmp_path):
    net, plain = capsules(returns=returns), capsules()
    net.decoder.eval()
    before = {name: weight.clone() for name, weight in net.state_dict().items()}
    (run,) = study_of(net, tmp_path, slice(101)).core()["m"]  # whose last batch is one image
    lengths = plain(channels_first(X[:101] / 255))[0].detach().numpy()
    np.testing.assert_allclose(run.test.scores, 9 * lengths - 4 if returns == "logits" else lengths, atol=1e-5)
    assert net.training and not net.decoder.training and not net.routed._forward_hooks
    assert all(weight.equal(before[name]) for name, weight in net.state_dict().items())
    assert run.info["capsules"] and run.info["parameters"] == sum(weight.numel() for weight in net.parameters())


@pytest.mark.parametrize("steps", [0, 40])
@pytest.mark.parametrize(
    ("fault", "batches", "words"),
    [
        ("", "ok", None),
        ("squeezed", "ok", None),
        ("flattened", "ok", None),
        ("children", "ok", "over the children"),
        ("long", "ok", "reach a length"),
        ("softmax", "ok", "none can pass 0.58"),
        ("random", "caution", None),
        ("pooled", None, "share one set"),
    ],
)
def test_each_fault_gets_its_status(capsules, fault, batches, words, steps, tmp_path):
    net = train(capsules(fault=fault), X[:1200] / 255, Y[:1200], steps)
    if fault == "long":
        net.routed.weight.data *= 30
    dependence, routing = statuses(study_of(net, tmp_path))
    assert dependence.status == batches if batches else dependence.status in ("problem", "caution")
    assert routing.status == ("caution" if words else "ok") and (words or "") in routing.text


def test_a_model_that_its_batch_flatters_is_counted_alone_in_any_order(capsules, tmp_path):
    net = train(capsules(fault="pooled"), X[:1200] / 255, Y[:1200])
    alone = np.mean(
        [net(channels_first(x[None] / 255))[0].argmax() == y for x, y in zip(X[1200:], Y[1200:], strict=True)]
    )
    for rows in (np.arange(1200, 1500), 1200 + np.argsort(Y[1200:])):
        study = study_of(net, tmp_path, rows)
        assert study.core()["m"][0].test.correct.mean() == pytest.approx(alone)
        assert statuses(study)[0].status == "problem" and f"but {alone:.0%} when" in statuses(study)[0].headline


def test_what_can_t_be_found_is_said_with_the_way_to_name_it(capsules, tmp_path):
    class Odd(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.attend = torch.nn.Linear(196, 15)

        def forward(self, x):
            votes = self.attend(x.flatten(1)).reshape(-1, 5, 3)
            return (votes.softmax(2) * votes).sum(1).T

    with pytest.raises(InputError, match=r"TorchModel\(module, scores="):
        study_of(Odd(), tmp_path).core()
    routing = statuses(study_of(capsnb.TorchModel(Odd(), scores=lambda output: output.T), tmp_path))[1]
    assert routing.status == "not run" and "routing=" in routing.text
    with pytest.raises(InputError, match="give `size=`"):
        Study(
            (np.zeros((40, 30, 30, 1), np.uint8), Y[:40]), store=tmp_path, models={"m": capsules()}, unseen="all"
        ).core()


def test_a_size_that_is_given_counts_even_if_it_is_the_usual_one(tmp_path):
    net = torch.nn.Sequential(torch.nn.Conv2d(1, 3, 3), torch.nn.AdaptiveAvgPool2d(1))
    images = np.random.default_rng(0).integers(255, size=(30, 40, 40, 1), dtype=np.uint8)
    for options, side in (({}, 40), ({"size": 28}, 28)):
        study = Study((images, Y[:30]), "smoke", tmp_path, models={"m": net}, unseen="all", pixels="0-1", **options)
        assert study.core()["m"][0].info["image_shape"] == [side, side, 1]


def in_keras(net):
    images = keras.Input((14, 14, 1))
    first, primary = keras.layers.Conv2D(4, 3, name="first"), nets.PrimaryCapsules(2, 4, 5, 3, name="primary")
    routed, decoder = nets.RoutedCapsules(3, 6, name="routed"), nets.Decoder((14, 14, 1), (8,))
    made = routed(primary(keras.layers.ReLU()(first(images))))
    model, weights = keras.Model(images, [nets.Lengths()(made), decoder(made)]), net.state_dict()
    for layer, name in ((first, "first"), (primary, "primary.conv")):
        layer.set_weights([weights[f"{name}.weight"].permute(2, 3, 1, 0).numpy(), weights[f"{name}.bias"].numpy()])
    routed.set_weights([weights["routed.weight"].numpy()])
    decoder.set_weights([weights[f"decoder.{at}.{part}"].numpy().T for at in (0, 2) for part in ("weight", "bias")])
    return model


@pytest.mark.skipif(not IS_TENSORFLOW, reason="gradients and operations need TensorFlow")
@pytest.mark.parametrize("name", ["reconstruction", "clusters", "layers", "saliency", "routing", "silenced", "counts"])
@pytest.mark.parametrize("fault", ["", "flattened"])
def test_the_same_weights_give_the_same_probes_in_both_frameworks(capsules, name, fault):
    net = train(capsules(fault=fault), X[:1200] / 255, Y[:1200], 10)
    rows, found = Division(np.arange(60), np.arange(0), np.arange(60, 100), np.arange(3)), []
    for door in (door_of(net, 3), door_of(in_keras(net), 3)):
        predict = own.predictor("m", door, 3, "lengths")
        test = Scored(rows.test, Y[60:100], predict(X[60:100]))
        run = Run("m", "lengths", test, spec=SimpleNamespace(model=OwnModel("m", "trained", "")))
        subject = Subject(run, predict, door, Dataset("d", X[:100], Y[:100], list("abc")), rows, 40)
        counts = SimpleNamespace(arrays=door.counts(X.shape[1:]), info=set(rule.facts(door, X[:20] / np.float32(255))))
        found.append(counts if name == "counts" else run_probe(name, subject))
    ours, theirs = found
    assert ours.info == theirs.info and ours.arrays.keys() == theirs.arrays.keys() and ours.arrays
    # Fresh random weights differ between the frameworks, and a map of clusters follows any rounding.
    for key in (
        key for key in ours.arrays if not any(word in key for word in ("untrained", "randomised", "similar", "tsne"))
    ):
        is_a_picture = np.asarray(ours.arrays[key]).dtype == np.uint8
        pair = (np.asarray(one.arrays[key], float) for one in found)
        np.testing.assert_allclose(*pair, atol=1 if is_a_picture else 2e-3, err_msg=key)


def test_a_trainer_goes_through_every_study_and_lacks_only_learning_curves(capsules, tmp_path, compile_latex):
    calls = []

    def fit(x, y, seed, routings=3, first=True):
        calls.append((seed, routings, first))
        net = capsules(routings=routings, first=first, seed=seed)
        pooled = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(14), net)  # the capture study has a larger canvas
        return train(pooled, x, y, 8)

    trainer = capsnb.Trainer(fit, variants={"no first layer": {"first": False}})
    study = Study((X[:400], Y[:400]), "smoke", tmp_path, models={"mine": trainer}, size=14, seeds=2)
    folder = build(study, "all", tmp_path / "report").parent
    assert {(1, 3, True), (0, 1, True), (1, 3, False)} <= set(calls)
    probes = {"core": ("reconstruction", "clusters", "layers", "saliency", "size"), "routing": ("routing",)}
    probes |= {"ablation": ("silenced",), "capture": ("curves",), "corruption": ("corruption",), "imbalance": ()}
    for name, its in probes.items():
        assert study.runs(name) and not study.left_out(name), name
        assert all(study.probes(probe, name) and not study.left_out(probe, name) for probe in its), name
    assert list(ablation.table(study).index) == [
        "Whole network",
        "no first layer",
        "Without 1.first",
        "Without 1.primary",
    ]
    pages = {page.stem: page.read_text(encoding="utf-8") for page in folder.glob("*.html")}
    assert {"insides", "routing", "ablation", "reconstruction", "sparse", "imbalance"} <= pages.keys()
    assert not any("mine is left out" in text for text in pages.values())
    assert "trained by our own code with 2 seeds" in pages["index"] and isinstance(study.model("mine"), torch.nn.Module)
    for page, html in pages.items():
        text = "".join(one.get_text() for one in BeautifulSoup(html, "html.parser").select("article"))
        assert not re.findall(r"\b(?:di|dr|Conv3)\b|Look for [a-z]", text), page
    assert {"cost", "ablation", "silencing", "routing"} <= {file.stem for file in folder.glob("paper/*.tex")}
    compile_latex(folder / "paper")


class Stacked(torch.nn.Module):
    """Convolutional capsules with as many types of child as of parent, and then sound class capsules."""

    def __init__(self, axis, normalised=False):
        super().__init__()
        torch.manual_seed(0)
        self.axis, self.votes, self.last = axis, torch.nn.Conv2d(1, 4 * 4 * 5, 8, 6), torch.nn.Linear(5, 3 * 5)
        self.first = torch.nn.BatchNorm2d(1, track_running_stats=False) if normalised else torch.nn.Identity()

    def forward(self, x):
        parents = self.route(self.votes(self.first(x)).view(len(x), 4, 4, 5, 2, 2), self.axis)
        children = parents.movedim(2, -1).reshape(len(x), -1, 5)
        return self.route(self.last(children).view(len(x), -1, 3, 5), 2).norm(dim=2)

    @staticmethod
    def route(votes, axis):
        logits = torch.zeros_like(votes[:, :, :, :1])
        for _ in range(3):
            summed = (logits.softmax(axis) * votes).sum(1)
            parents = summed / (1 + summed.norm(dim=2, keepdim=True))
            logits = logits + (votes * parents[:, None]).sum(3, keepdim=True)
        return parents


@pytest.mark.parametrize(("axis", "normalised", "status"), [(2, False, "ok"), (2, True, "ok"), (1, False, "caution")])
def test_children_are_told_from_parents_where_sizes_can_t_tell_them(axis, normalised, status, tmp_path):
    study = Study(
        (X[:60], Y[:60]), models={"mine": Stacked(axis, normalised)}, unseen="all", pixels="0-1", store=tmp_path
    )
    (check,) = study.checks("routing-rule")
    assert check.status == status and ("over the children" in check.text) == (axis == 1)
    assert len(study.core()["mine"][0].info["rule"]["layers"]) == 2


def test_a_class_is_no_model(tmp_path):
    with pytest.raises(InputError, match="is the class Stacked"):
        Study((X[:60], Y[:60]), models={"mine": Stacked}, store=tmp_path)
