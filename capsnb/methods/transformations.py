"""Unseen transformations, under uniform sampling: Ferrarini et al.'s claims F1 to F3, and this half of F4."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb.drawing import Where, captioned, number_table
from capsnb.drawing.robustness import curve_table, draw_accuracy_curves, draw_answers, draw_magnitudes, run_table
from capsnb.evidence import Evidence
from capsnb.metrics import Estimate
from capsnb.metrics.comparison import total
from capsnb.metrics.retrained import mean_over_runs, spec_of
from capsnb.metrics.robustness import AllCurves, curves, example_rows, runs_behind
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import each_in_words
from capsnb.selection import failure_warnings, left_out_notes, once, require, require_images, require_models
from capsnb.transforms import TRANSFORMATIONS
from capsnb.verdicts import Finding, judge
from capsnb.verdicts.networks import CAPSULES, CNN, depth_claim, networks_claim, runs_of, shear_claim

STUDY, FROM_SCORES = "capture", False


@once
def uniform_curves(study: Evidence) -> AllCurves:
    """The curves of the models that were trained on the familiar ranges, or came trained."""
    require_models(study, "The study of transformations")
    return curves(study.probes("curves", STUDY))


def answer(study: Evidence) -> str:
    """The models' mean accuracy inside and outside the familiar ranges, in words."""
    means = table(study).groupby("transformation", sort=False).mean()
    return (
        f"On average, the models get {means['trained'].mean():.0%} right inside the familiar ranges. "
        f"Outside them, they get {each_in_words(means['beyond'].items(), '.0%')}."
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each model's mean accuracy under each transformation, inside the familiar range and outside it."""
    return curve_table(
        _some_curves(study),
        {"trained": "inside the familiar range", "beyond": "outside it"},
        "Mean accuracy over the tested magnitudes, with 95% intervals. The range has no gaps, so no dip is given.",
    )


def model_table(study: Evidence) -> pd.DataFrame:
    """Each model's size and schedule."""
    runs = runs_behind(_some_curves(study))
    came_trained = [
        f"{run.name} came trained, so the familiar ranges are only landmarks for it. It takes its own image size, "
        "so its canvas is that frame, and a transformation may crop the image."
        for run in runs
        if spec_of(run).model.pretrained
    ]
    notes = left_out_notes(study.left_out("curves", STUDY))
    caption = f"The models, trained on {study.card.name}."
    return run_table(runs, caption, *notes, warnings=[*failure_warnings(runs), *came_trained])


def range_table() -> pd.DataFrame:
    """The familiar and the tested range of each transformation. It needs no study."""
    rows = {
        f"{kind.title} ({kind.unit})": {
            "familiar_from": kind.familiar[0],
            "familiar_to": kind.familiar[1],
            "tested_from": kind.grid[0],
            "tested_to": kind.grid[-1],
        }
        for kind in TRANSFORMATIONS.values()
    }
    return number_table(
        rows,
        "transformation",
        "Translations grow with the image. In training, a move is shortened if it would push a corner off the canvas.",
        formats=dict.fromkeys(next(iter(rows.values())), "g"),
    )


def plain_table(study: Evidence) -> pd.DataFrame:
    """The same networks' accuracy when they are trained and tested on untransformed images."""
    plain = [run for run in study.runs(STUDY) if spec_of(run).data.sampling == "plain" and run.is_trained_here]
    require(plain, "Only the reference and paper profiles also train these networks on untransformed images")
    rows = {run.name: {"accuracy": mean_over_runs([one for one in plain if one.name == run.name])} for run in plain}
    return number_table(
        rows,
        "model",
        "The same networks, trained and tested on untransformed images. One that is behind here starts at a",
        "disadvantage below. On MNIST, the paper's five reach 98.27% to 99.58%.",
        formats={"accuracy": ".2%"},
    )


def plot(study: Evidence, ax: Where = None, *, transformation: str | None = None) -> Figure:
    """Each model's accuracy against the magnitude of each transformation, or of one."""
    found = _some_curves(study)
    if transformation is not None:
        found = {transformation: found[choose("transformation", transformation, found)]}
    return captioned(
        draw_accuracy_curves(found, ax=ax),
        "The grey band is the familiar range, and each coloured band is a 95% interval for the choice of test images.",
        "A dotted curve is a run that failed to learn.",
        title="Accuracy under unseen transformations",
        of=study,
    )


def plot_magnitudes(study: Evidence, ax: Where = None) -> Figure:
    """One image at every tested magnitude."""
    (image,) = require_images(study, [len(study.card.labels) // 2])
    fig = draw_magnitudes(image, {name: kind.grid for name, kind in TRANSFORMATIONS.items()}, ax)
    return captioned(
        fig,
        "One image at every tested magnitude. Ask where you would stop recognising it yourself.",
        title="Magnitudes of the transformations",
        of=study,
    )


def plot_answers(study: Evidence, ax: Where = None, *, transformation: str = "rotation", step: int = 9) -> Figure:
    """Some test images at one tested magnitude, whose `step` counts from 1, and the answers."""
    models = _some_curves(study)[choose("transformation", transformation, TRANSFORMATIONS)]
    return captioned(
        draw_answers(models, transformation, step - 1, study.classes, study.images(example_rows(models)), ax=ax),
        "The black line marks the magnitude. A cross marks a wrong answer, and a deeper blue means a higher score for",
        "the true class.",
        title="Answers under a transformation",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """Whether unfamiliar magnitudes cost accuracy, F1 to F3, and F4 under uniform sampling."""
    found = uniform_curves(study)
    scale, rotation = found["scale"], found["rotation"]
    small, large = TRANSFORMATIONS["scale"].familiar

    def loss_outside(name: str) -> np.ndarray:
        own = (models[name] for models in found.values())
        return np.mean([curve.mean(curve.trained) - curve.mean(curve.beyond) for curve in own], 0)

    def capsules_minus_cnn(capsules: list[str]) -> Estimate:
        turned = {name: curve.mean(curve.beyond) for name, curve in rotation.items()}
        return total(-turned[CNN], *(turned[name] / len(capsules) for name in capsules), on=rotation[CNN].test)

    claims = [
        networks_claim(
            "unfamiliar-costs",
            "Accuracy falls outside the familiar ranges",
            runs_of(scale),
            lambda names: total(*(loss_outside(name) / len(names) for name in names), on=scale[names[0]].test),
            measure="the mean loss over models and transformations",
            news="bad",
        ),
        depth_claim(
            "F1", f"Deeper vector networks do better above scale {large}", scale, lambda c: c.magnitudes > large
        ),
        depth_claim(
            "F2", f"Deeper vector networks do worse below scale {small}", scale, lambda c: c.magnitudes < small, sign=-1
        ),
        networks_claim(
            "F3",
            "Capsule networks hold up better than the CNN under unfamiliar rotations",
            {name: curve.runs for name, curve in rotation.items() if name in (CNN, *CAPSULES)},
            capsules_minus_cnn,
            needs=[CNN],
            lacking="a capsule network that learned",
            measure="their mean lead",
            paper=True,
            rivals=True,
        ),
        shear_claim("F4-uniform", {"uniform": found}),
    ]
    return judge(study, STUDY, claims)


def _some_curves(study: Evidence) -> AllCurves:
    found = uniform_curves(study)
    require(found["rotation"], "No model here was tested on transformed images", study.left_out("curves", STUDY))
    return found
