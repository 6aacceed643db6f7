"""Sparse sampling: Ferrarini et al.'s claims F5 to F7. Its parts of F4 and F11 span both samplings."""

from itertools import permutations

import pandas as pd
from matplotlib.figure import Figure

from capsnb.drawing.panels import Where, captioned
from capsnb.drawing.robustness import curve_table, draw_accuracy_curves, draw_answers, draw_magnitudes, run_table
from capsnb.errors import choose
from capsnb.evidence import Evidence
from capsnb.methods.transformations import uniform_curves
from capsnb.metrics import Estimate
from capsnb.metrics.effects import total
from capsnb.metrics.retrained import spec_of
from capsnb.metrics.robustness import AccuracyCurve, AllCurves, curves, example_rows, runs_behind
from capsnb.selection import failure_warnings, left_out_notes, once, require, require_images, require_models
from capsnb.transforms import TRANSFORMATIONS
from capsnb.verdicts import Claim, Finding, judge
from capsnb.verdicts.networks import POINT, capsules_win_claim, depth_claim, networks_claim, runs_of, shear_claim

STUDY, FROM_SCORES = "capture", False


@once
def sparse_curves(study: Evidence) -> AllCurves:
    """The curves of the models that were trained on a few magnitudes of one transformation."""
    require_models(study, "The study of sparse sampling")
    return curves(study.probes("curves", STUDY), sparse=True)


def table(study: Evidence) -> pd.DataFrame:
    """Each model's mean accuracy at the trained values, between them and beyond them, and its deepest dip."""
    return curve_table(
        _some_curves(study),
        {"trained": "at trained values", "between": "between them", "beyond": "beyond them", "dip": "deepest dip"},
        "Mean accuracy and the deepest dip, with 95% intervals. No tested rotation lies beyond the trained ones.",
    )


def model_table(study: Evidence) -> pd.DataFrame:
    """Each model's size and schedule."""
    runs = runs_behind(_some_curves(study))
    caption = f"The models, trained on {study.card.name}."
    return run_table(runs, caption, *left_out_notes(_left_out(study)), warnings=failure_warnings(runs))


def plot(study: Evidence, ax: Where = None, *, transformation: str | None = None) -> Figure:
    """Each model's accuracy against the magnitude of each transformation, or of one."""
    found = _some_curves(study)
    if transformation is not None:
        found = {transformation: found[choose("transformation", transformation, found)]}
    return captioned(
        draw_accuracy_curves(found, sparse=True, ax=ax),
        "Grey bars mark the trained values, and each coloured band is a 95% interval for the choice of test images.",
        "Look for sags between the bars. A dotted curve is a run that failed to learn.",
    )


def plot_magnitudes(study: Evidence, ax: Where = None) -> Figure:
    """One image at every trained value."""
    (image,) = require_images(study, [len(study.card.labels) // 2])
    return captioned(
        draw_magnitudes(image, {name: kind.sparse for name, kind in TRANSFORMATIONS.items()}, ax),
        "The trained values. A model sees one row and nothing else, so some never see an untransformed image.",
    )


def plot_answers(study: Evidence, ax: Where = None, *, transformation: str = "translation", step: int = 6) -> Figure:
    """Some test images at one tested magnitude, whose `step` counts from 1, and the answers."""
    models = _some_curves(study)[choose("transformation", transformation, TRANSFORMATIONS)]
    images = study.images(example_rows(models))
    return captioned(
        draw_answers(models, transformation, step - 1, study.classes, images, sparse=True, ax=ax),
        "The black line marks the magnitude. A cross marks a wrong answer, and a deeper blue means a higher score for",
        "the true class. In a dip, does a model fall back on one favourite class?",
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """F4 to F7, and F11 for the curves of both samplings."""
    sparse = sparse_curves(study)
    both = {"uniform": uniform_curves(study), "sparse": sparse}
    every_shear = {f"{name}, {how}": curve for how, found in both.items() for name, curve in found["shear"].items()}
    cases = {
        f"{how} {transformation}": {name: (curve.runs, curve.mean()) for name, curve in models.items()}
        for how, found in both.items()
        for transformation, models in found.items()
    }
    deeper = "Under sparse scale, deeper vector networks do better at unseen scales"
    claims = [
        shear_claim("F4-sparse", "sparse", sparse["shear"]),
        shear_claim("F4", "either", every_shear),
        _alike_claim(sparse["rotation"]),
        depth_claim("F6", deeper, sparse["scale"], lambda curve: ~curve.trained),
        _dip_claim(sparse["translation"]),
        capsules_win_claim("F11-capture", "Capsule networks beat the CNN on most curves, under both samplings", cases),
    ]
    return judge(study, STUDY, claims)


def _left_out(study: Evidence) -> dict[str, str]:
    came_trained = [run.name for run, _ in study.probes("curves", STUDY) if spec_of(run).model.pretrained]
    return dict.fromkeys(came_trained, "it came trained, and this study retrains") | study.left_out("curves", STUDY)


def _some_curves(study: Evidence) -> AllCurves:
    found = sparse_curves(study)
    require(found["rotation"], "Sparse sampling needs a network to train", _left_out(study))
    return found


def _alike_claim(rotation: dict[str, AccuracyCurve]) -> Claim:
    def gaps(names: list[str]) -> dict[str, Estimate]:
        return {f"{a} against {b}": total(rotation[a].mean(), -rotation[b].mean()) for a, b in permutations(names, 2)}

    return networks_claim(
        "F5",
        "Under sparse rotation the networks are alike, to within a point",
        runs_of(rotation),
        gaps,
        fewest=2,
        lacking="two networks that learned from sparse rotations",
        expect="below",
        bound=POINT,
        measure="the widest gap in mean accuracy",
    )


def _dip_claim(translation: dict[str, AccuracyCurve]) -> Claim:
    def margins(others: list[str]) -> dict[str, Estimate]:
        dip = {name: curve.dips()[..., list(curve.magnitudes).index(0)] - POINT for name, curve in translation.items()}
        return {"capsem": total(-dip["capsem"])} | {name: total(dip[name]) for name in others}

    return networks_claim(
        "F7",
        "Under sparse translation, capsem is the only network that dips by less than a point in the middle",
        runs_of(translation),
        margins,
        needs=["capsem"],
        lacking="another network that learned",
        measure="the margin of the network that fits this worst",
    )
