"""The chapters on biased data, on made-up evidence whose verdicts are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from capsnb.display.pictures import source
from capsnb.drawing.robustness import curve_table, draw_accuracy_curves, draw_answers, run_table
from capsnb.evidence import Probe, Run, Scored
from capsnb.methods import findings_of
from capsnb.methods.imbalance import by_training_set, draw_matrices, over_represented
from capsnb.metrics.robustness import curves
from capsnb.specs import DataSpec, ModelSpec, RunSpec, TrainSpec
from capsnb.transforms import TRANSFORMATIONS

NETWORKS = ("cnnwp", "vcapss", "vcapsd", "vcapst", "capsem")
LABELS = np.arange(600) % 3
DIFFICULTY = (np.arange(600) + 0.5) / 600
CLAIMS = [f"F{number}" for number in range(1, 11)] + ["F7-others", "F11-capture", "F11-little"]


def guesses(accuracy):
    return np.where(accuracy > DIFFICULTY, LABELS, (LABELS + 1) % 3)


def run_of(name, sampling, predicted, seed=0):
    scored = Scored(np.arange(600), LABELS, np.eye(3)[predicted] * 0.8 + 0.1)
    info = {"train_counts": [80, 10, 10] if sampling == "imbalanced" else [40] * 3}
    return Run(
        name,
        "lengths",
        scored,
        scored,
        RunSpec(ModelSpec(name), TrainSpec(), DataSpec("", sampling=sampling), seed),
        info=info,
    )


def as_published(name, sampling, transformation, size):
    """The paper's claims, come true."""
    kind, place = TRANSFORMATIONS[transformation], NETWORKS.index(name)
    if transformation == "shear" or (sampling, transformation) == ("sparse-rotation", "rotation"):
        return 0.9
    if size in kind.sparse if sampling != "uniform" else kind.familiar[0] <= size <= kind.familiar[1]:
        return 0.9
    if transformation == "scale":
        return 0.6 + 0.04 * place * (-1 if sampling == "uniform" and size < 1 else 1)
    return 0.9 if name == "capsem" else 0.6 + 0.04 * bool(place)


def otherwise(name, sampling, transformation, size):
    """The networks in the opposite order, unlike under rotation, and hurt by shear."""
    worse = 0.4 * (transformation == "shear" and abs(size) > 0.5) + 0.02 * NETWORKS.index(name)
    worse += 0.03 * NETWORKS.index(name) * (sampling == "sparse-rotation")
    return as_published(NETWORKS[4 - NETWORKS.index(name)], sampling, transformation, size) - worse


def evidence_of(
    accuracy=as_published, gaps=(0.1, 0.12, 0.14, 0.04, 0.25), lead=0.017, names=NETWORKS, stuck=(), seeds=1
):
    probed, runs = [], []
    for name, seed in ((name, seed) for name in names for seed in range(seeds)):
        for sampling in ("uniform", *(f"sparse-{one}" for one in TRANSFORMATIONS)):
            arrays = {"examples": np.arange(3)}
            for one in (one for one in TRANSFORMATIONS if sampling in ("uniform", f"sparse-{one}")):
                arrays[one] = np.array([guesses(accuracy(name, sampling, one, x)) for x in TRANSFORMATIONS[one].grid])
                arrays[f"{one}.scores"] = np.eye(3, dtype=np.float16)[arrays[one][:, :3]]
            predicted = guesses(0.9) * ((name, sampling) not in stuck)
            probed.append((run_of(name, sampling, predicted, seed), Probe(arrays)))
        level = 0.8 + lead * (name != "cnnwp") + 0.01 * seed
        skewed = np.where(gaps[NETWORKS.index(name)] > DIFFICULTY, 0, guesses(level))
        for sampling, predicted in (("balanced", guesses(level)), ("imbalanced", skewed), ("control", guesses(level))):
            runs.append(run_of(name, sampling, predicted * ((name, sampling) not in stuck), seed))
    card = SimpleNamespace(shape=(28, 28, 1))
    return SimpleNamespace(card=card, assessed=True, computed={}, probes=lambda *_: probed, runs=lambda _: runs)


def found(evidence):
    return {f.id: f for chapter in ("transformations", "sparse", "imbalance") for f in findings_of(chapter, evidence)}


def test_evidence_that_agrees_with_the_paper_supports_it():
    findings = found(evidence_of())
    for id in [*CLAIMS, "F4-uniform", "F4-sparse", "F11-imbalance", "skew-costs", "unfamiliar-costs"]:
        assert findings[id].verdict == "supported", findings[id].text
        assert "speaks only of these trained models" in findings[id].text
    assert findings["F1"].effect.value == pytest.approx(0.04)
    assert findings["F3"].effect.value == pytest.approx((3 * 0.04 + 0.3) / 4)


@pytest.mark.parametrize(("seeds", "verdict"), [(1, "not reproduced here"), (3, "contradicted")])
def test_evidence_against_the_paper_contradicts_it_only_with_several_seeds(seeds, verdict):
    findings = found(evidence_of(otherwise, gaps=(0.1, 0.12, 0.14, 0.25, 0.04), lead=-0.1, seeds=seeds))
    for id in ("F1", "F2", "F3", "F4", "F5", "F6", "F7", "F11-capture"):
        assert findings[id].verdict == verdict, findings[id].text
    for id in ("F9", "F10", "F11-imbalance"):  # here the capsule networks lag the CNN even on balanced data
        assert findings[id].verdict == "not reproduced here" and "did not train equally well" in findings[id].text


def test_a_claim_about_every_network_names_the_worst_case():
    def accuracy(name, sampling, transformation, size):
        """As published, but for one fault in each of three networks."""
        faults = {
            ("vcapsd", "sparse-shear"): 0.2 * (abs(size) > max(TRANSFORMATIONS["shear"].sparse)),
            ("vcapss", "sparse-rotation"): 0.1,
            ("vcapst", "sparse-rotation"): -0.05,
            ("vcapst", "sparse-translation"): -0.26 * (size == 0),
        }
        return as_published(name, sampling, transformation, size) - faults.get((name, sampling), 0)

    findings = found(evidence_of(accuracy))
    for id, case in {
        "F4": "vcapsd under sparse sampling",
        "F5": "vcapst against vcapss",
        "F7-others": "vcapst",
        "F9": "the comparison with cnnwp",
        "F10": "the comparison with vcapsd",
    }.items():
        assert f"It comes from {case}." in findings[id].text
    assert [findings[id].effect.value for id in ("F5", "F7-others")] == pytest.approx([0.15, 0], abs=1e-9)


def test_a_failed_run_voids_only_the_claims_that_need_it():
    stuck = [("vcapsd", "uniform"), ("vcapss", "sparse-translation"), ("capsem", "imbalanced"), ("vcapst", "control")]
    findings = found(evidence_of(stuck=stuck))
    assert [id for id in CLAIMS if findings[id].verdict == "not assessed"] == ["F1", "F2", "F10"]
    for id, name in (("F3", "vcapsd"), ("F7-others", "vcapss"), ("F9", "capsem"), ("skew-costs", "vcapst; capsem")):
        assert findings[id].verdict == "supported" and f"failed to learn: {name}." in findings[id].text


@pytest.mark.parametrize(("names", "assessed"), [((), []), (("vcapst",), ["F4", "F8", "F7-others"])])
def test_missing_networks_leave_every_claim_listed(names, assessed):
    findings = found(evidence_of(names=names, seeds=2))
    assert [id for id in CLAIMS if findings[id].verdict != "not assessed"] == assessed
    assert all(findings[id].effect.across_seeds for id in assessed)


def test_summaries_and_figures_with_awkward_names():
    evidence, classes = evidence_of(names=("cnnwp",)), ["<b>x</b>", "$a_b^$", "a long name " * 9]
    sparse, sets = curves(evidence.probes(), sparse=True), by_training_set(evidence.runs(""))["cnnwp"]
    summary = sparse["translation"]["cnnwp"].summary()
    assert [effect.value for effect in summary.values()] == pytest.approx([0.9, 0.6, 0.6, 0.3])
    assert np.isnan(curve_table(sparse, {"beyond": "Beyond"}).loc[("rotation", "cnnwp"), "beyond"])
    assert run_table(sets["balanced"]).loc["cnnwp", "test_images"] == 600
    shown = draw_answers(
        sparse["translation"], "translation", 5, classes, np.zeros((3, 10, 28, 3), np.uint8), sparse=True
    )
    assert shown.axes[0].lines[0].get_ydata()[[1, 5]] == pytest.approx([0.9, 0.6])
    pooled = draw_matrices({"BAL": sets["balanced"]}, classes, over_represented(sets))
    assert [bar.get_height() for bar in pooled.axes[0].patches] == pytest.approx([100 / 3] * 3)
    for fig in (shown, pooled, draw_accuracy_curves(sparse, sparse=True)):
        assert source(fig).startswith("data:image")
