"""Sparse sampling: Ferrarini et al.'s claims F5 to F7. Its parts of F4 and F11 span both samplings."""

from itertools import permutations

import pandas as pd
from matplotlib.figure import Figure

from capsnb.drawing import Where, captioned
from capsnb.drawing.robustness import curve_table, draw_accuracy_curves, draw_answers, draw_magnitudes, run_table
from capsnb.evidence import Evidence
from capsnb.methods.transformations import uniform_curves
from capsnb.metrics import Estimate
from capsnb.metrics.comparison import total
from capsnb.metrics.retrained import spec_of
from capsnb.metrics.robustness import AccuracyCurve, AllCurves, curves, example_rows, runs_behind
from capsnb.runtime.errors import choose
from capsnb.selection import failure_warnings, left_out_notes, once, require, require_images, require_models
from capsnb.transforms import TRANSFORMATIONS
from capsnb.verdicts import Claim, Finding, judge, pick
from capsnb.verdicts.networks import MUCH, capsules_win_claim, depth_claim, networks_claim, runs_of, shear_claim
from capsnb.verdicts.records import POINT

STUDY, FROM_SCORES = "capture", False


@once
def sparse_curves(study: Evidence) -> AllCurves:
    """The curves of the models that were trained on a few magnitudes of one transformation."""
    require_models(study, "The study of sparse sampling")
    return curves(study.probes("curves", STUDY), sparse=True)


def answer(study: Evidence) -> str:
    """The deepest dip of all, and the deepest under any other transformation, in words."""
    dips = 100 * table(study)["dip"].clip(lower=0)
    transformation, model = dips.idxmax()
    return (
        f"Between the trained values, accuracy sags most under {transformation}, where {model} loses "
        f"{dips.max():.1f} points. Under the others, no model loses more than {dips.drop(transformation).max():.1f}."
    )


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
        "A sag between bars is a magnitude that wasn't learned. A dotted curve is a run that failed to learn.",
        title="Accuracy after sparse sampling",
        of=study,
    )


def plot_magnitudes(study: Evidence, ax: Where = None) -> Figure:
    """One image at every trained value."""
    (image,) = require_images(study, [len(study.card.labels) // 2])
    return captioned(
        draw_magnitudes(image, {name: kind.sparse for name, kind in TRANSFORMATIONS.items()}, ax),
        "The trained values. A model sees one row and nothing else, so some never see an untransformed image.",
        title="Magnitudes of sparse sampling",
        of=study,
    )


def plot_answers(study: Evidence, ax: Where = None, *, transformation: str = "translation", step: int = 6) -> Figure:
    """Some test images at one tested magnitude, whose `step` counts from 1, and the answers."""
    models = _some_curves(study)[choose("transformation", transformation, TRANSFORMATIONS)]
    images = study.images(example_rows(models))
    return captioned(
        draw_answers(models, transformation, step - 1, study.classes, images, sparse=True, ax=ax),
        "The black line marks the magnitude. A cross marks a wrong answer, and a deeper blue means a higher score for",
        "the true class.",
        title="Answers after sparse sampling",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """F4 to F7, and F11 for the curves of both samplings."""
    sparse = sparse_curves(study)
    both = {"uniform": uniform_curves(study), "sparse": sparse}
    cases = {
        f"{how} {transformation}": {name: (curve.runs, curve.mean()) for name, curve in models.items()}
        for how, found in both.items()
        for transformation, models in found.items()
    }
    deeper = "Deeper vector networks do better at scales that sparse sampling left out"
    wins = "Capsule networks beat the CNN on most curves"
    by_little = f"Any lead of capsule networks over the CNN is under {100 * MUCH:g} points on most curves"
    claims = [
        shear_claim("F4-sparse", {"sparse": sparse}),
        shear_claim("F4", both),
        _alike_claim(sparse["rotation"]),
        depth_claim("F6", deeper, sparse["scale"], lambda curve: ~curve.trained),
        *_dip_claims(sparse["translation"]),
        capsules_win_claim("F11-capture", wins, cases, paper=True, rivals=True),
        capsules_win_claim("F11-little", by_little, cases, expect="below", bound=MUCH, paper=True, rivals=True),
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
    def gap(first: AccuracyCurve, second: AccuracyCurve) -> Estimate:
        return total(first.mean(), -second.mean(), on=first.test)

    return networks_claim(
        "F5",
        f"The networks are alike under sparse rotation, to within {100 * MUCH:g} points",
        runs_of(rotation),
        lambda names: {f"{a} against {b}": gap(rotation[a], rotation[b]) for a, b in permutations(names, 2)},
        fewest=2,
        lacking="two networks that learned from sparse rotations",
        expect="below",
        bound=MUCH,
        measure="the widest gap in mean accuracy",
        paper=True,
        rivals=True,
    )


def _dip_claims(translation: dict[str, AccuracyCurve]) -> list[Claim]:
    """F7 says two things. Each gets the reading that is kinder to it: a dip is over one point, and level is under 5."""

    def dip(name: str) -> Estimate:
        curve = translation[name]
        return total(curve.dips()[..., list(curve.magnitudes).index(0)], on=curve.test)

    runs = runs_of(translation)
    others = {name: seeds for name, seeds in runs.items() if name != "capsem"}
    return [
        Claim(
            "F7",
            f"capsem stays level under sparse translation, with a dip of under {100 * MUCH:g} points in the middle",
            pick(runs, "capsem") | {name: seeds for name, seeds in others.items() if not any(r.flag for r in seeds)},
            lambda *_: dip("capsem"),
            expect="below",
            bound=MUCH,
            measure="its dip",
            paper=True,
            rivals=True,
        ),
        networks_claim(
            "F7-others",
            "Every network but capsem dips in the middle under sparse translation, by more than a point",
            others,
            lambda names: {name: dip(name) for name in names},
            bound=POINT,
            measure="the shallowest dip",
            paper=True,
            rivals=True,
        ),
    ]
