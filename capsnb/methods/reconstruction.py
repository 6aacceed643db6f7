"""Reconstruction: is `di` surer and clearer than `dr` (M7), and does a clear drawing go with a right answer (M8)?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb.corruptions import vary
from capsnb.drawing import Panels, Where, captioned, class_labels, colours, label, number_table, styled
from capsnb.drawing.mosaic import marked_answer, mosaic
from capsnb.evidence import Evidence, Probe, Run, Scored
from capsnb.metrics import Estimate, interval
from capsnb.metrics.curves import class_area_draws
from capsnb.metrics.intervals import drawn_rate
from capsnb.metrics.resampling import RESAMPLES, Size, averaged, class_sizes
from capsnb.metrics.retrained import sample_mean
from capsnb.runtime.messages import each_in_words
from capsnb.selection import (
    left_out_notes,
    once,
    pick_model,
    probes_by_model,
    require,
    require_images,
    require_models,
    require_probes,
)
from capsnb.verdicts import Claim, Finding, judge, pick

STUDY, FROM_SCORES = "core", False
FEWEST = 5  # right answers, and wrong ones
VISIBLE = 0.02  # a smaller difference in SSIM, in length or in a ROC area is too small to matter
_NO_DECODER = "There is no decoder that capsnb can use in {model}, and so no reconstruction."


def decoders(study: Evidence) -> dict[str, Probe]:
    """The probes of the models that have a decoder. There must be one."""
    _decoder(study, None)
    return _with_decoder(study)


def applies(study: Evidence) -> bool:
    return any("redrawn" in probe.arrays for _, probe in study.probes("reconstruction"))


def answer(study: Evidence) -> str:
    """How like their images the drawings are, beside a fixed picture for each class, in words."""
    found = table(study)
    return (
        f"Where 1 is a perfect copy, the drawings score {each_in_words(found['ssim'].items(), '.2f')}. "
        f"One fixed picture for each class scores {found['mean_ssim'].mean():.2f}."
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each decoder's error and SSIM, beside those of the predicted class's mean image."""
    headings = {
        "error": "Error",
        "mean_error": "Error of class mean",
        "ssim": "SSIM",
        "mean_ssim": "SSIM of class mean",
    }
    rows = {
        name: {key: sample_mean(probe, probe.arrays[key][0]) for key in headings}
        for name, probe in decoders(study).items()
    }
    caption = "On unvaried test images, with 95% intervals. A low error and a high SSIM are good."
    formats = dict.fromkeys(headings, "#.3g")
    return number_table(rows, "model", caption, headings=headings, formats=formats, sideways=True)


def signal_table(study: Evidence) -> pd.DataFrame:
    """How well a high SSIM, a low error and a high confidence each tell a right answer from a wrong one."""
    rows = {}
    for name, probe in decoders(study).items():
        found = probe.arrays
        signals = {key: found[key][0] for key in ("ssim", "mean_ssim", "confidence")}
        signals |= {key: -found[key][0] for key in ("error", "mean_error")}
        counts = {"mistakes": np.sum(found["predicted"][0] != found["labels"]), "images": len(found["labels"])}
        rows[name] = {key: area_for_right_answers(probe, signal) for key, signal in signals.items()} | counts
    headings = {"ssim": "High SSIM", "error": "Low error", "confidence": "Confidence"}
    headings |= {"mean_ssim": "High SSIM of class mean", "mean_error": "Low error of class mean"}
    headings |= {"mistakes": "Mistakes", "images": "Images"}
    caption = "ROC areas with 95% intervals. They need five right answers and five wrong ones."
    caption += " The predicted class's mean image is a control, which needs no decoder."
    return number_table(rows, "model", caption, headings=headings, sideways=True)


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Each model's accuracy and mean confidence under each variation of the test images."""
    probes = require_probes(study, "reconstruction", "Reconstruction", "No model here was shown varied images")
    return captioned(
        draw_confidence(probes, ax),
        "Compare the two sides. Where accuracy falls and confidence stays high, the model is wrong without knowing it.",
        *left_out_notes(study.left_out("reconstruction")),
        title="Accuracy and confidence under variations",
        of=study,
    )


def plot_redrawn(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """Three test images under every variation, over a model's reconstructions of them."""
    model, probe = _decoder(study, model)
    images = require_images(study, probe.arrays["rows"][:3])
    varied = np.array([vary(images, variation) for variation in probe.info["variations"]])
    return captioned(
        draw_redrawn(probe, varied, study.classes, model, ax=ax),
        "Each pair of rows holds one test image under every variation, over its reconstructions.",
        title=f"Reconstructions by {model}",
        of=study,
    )


def plot_mistakes(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """The first images that a model got wrong, over what it drew for them."""
    model, probe = _decoder(study, model)
    wrong = require(probe.arrays["mistakes"].tolist(), f"There is no mistake of {model} in the sample")
    images = require_images(study, probe.arrays["rows"][wrong])
    caption = "The first mistakes in the sample, each redrawn from the capsule that the model chose."
    return captioned(
        draw_mistakes(probe, images, study.classes, model, ax),
        caption,
        title=f"Reconstructions of the mistakes of {model}",
        of=study,
    )


def plot_sweeps(
    study: Evidence, ax: Where = None, *, model: str | None = None, dimension: int | None = None, image: int = 0
) -> Figure:
    """A stored example redrawn as one dimension of its capsule is nudged, or else the four that change it most."""
    model, probe = _decoder(study, model)
    if dimension is not None:
        dimension = min(dimension, probe.arrays["sweeps"].shape[1])  # a network of your own may have fewer
        caption = "The middle drawing is the reconstruction. To each side, one number of its capsule is moved."
        return captioned(
            draw_sweeps(probe, model, image, [dimension - 1], ax),
            caption,
            title=f"One capsule dimension of {model}",
            of=study,
        )
    drawings = probe.arrays["sweeps"][image].astype(float)
    change = np.abs(drawings[:, 0] - drawings[:, -1]).mean((1, 2, 3))
    return captioned(
        draw_sweeps(probe, model, image, np.argsort(-change)[:4].tolist(), ax),
        "The four dimensions that change this drawing most. A row may follow one property, such as width or shade.",
        title=f"Capsule dimensions of {model}",
        of=study,
    )


def examples(study: Evidence) -> dict[str, int]:
    """The choices of `image` in `plot_sweeps`."""
    _, probe = _decoder(study, None)
    return {f"example {place + 1}": place for place in range(len(probe.arrays["sweeps"]))}


@once
def findings(study: Evidence) -> list[Finding]:
    """M7, M8, and whether each decoder does better than the mean image of the predicted class."""
    require_models(study, "Reconstruction")
    probes = _with_decoder(study)
    runs = {run.name: [run] for run, _ in study.probes("reconstruction") if run.name in probes}
    claims = list(_di_against_dr(runs, probes)) if {"di", "dr"} & set(runs) else []
    for name, probe in probes.items():
        claims += _decoder_claims(name, runs[name], probe)
    return judge(study, STUDY, claims)


def area_for_right_answers(probe: Probe, signal: np.ndarray) -> Estimate:
    """The ROC area of a signal, one for each unvaried image, as a test of whether the answer is right."""
    return drawn_rate(*_area_draws(probe, signal))


@styled
def draw_confidence(probes: Mapping[str, Probe], ax: Where = None) -> Figure:
    """Each model's accuracy beside its mean confidence, on the same images under each variation."""
    panels, tints = Panels(ax, 1, 2, height=3.2, sharex=True, sharey=True), colours(probes)
    left, right = panels.axes
    for place, (name, probe) in enumerate(probes.items()):
        found, variations = probe.arrays, probe.info["variations"]
        under_all = np.isfinite(found["predicted"]).all(0)
        rows = np.arange(len(variations)) + 0.8 * ((place + 0.5) / len(probes) - 0.5)
        for panel, values in ((left, found["predicted"] == found["labels"]), (right, found["confidence"])):
            panel.barh(rows, values[:, under_all].mean(1), 0.8 / len(probes), color=tints[name], label=label(name))
    left.set_yticks(range(len(variations)), variations)
    left.set(xlabel="Accuracy", xlim=(0, 1), ylim=(len(variations) - 0.5, -0.5))
    right.set(xlabel="Mean confidence")
    panels.legend("outside upper center", ncols=4)
    return panels.figure


def draw_redrawn(
    probe: Probe, varied: np.ndarray, classes: Sequence[str], name: str, count: int = 3, ax: Where = None
) -> Figure:
    """The first examples under every variation, over their reconstructions. `varied` is (variations, examples, …)."""
    found = probe.arrays
    rows, names, notes = [], [], []
    for i, truth in enumerate(found["labels"][:count]):
        answers = zip(found["predicted"][:, i], found["confidence"][:, i], strict=True)
        rows += [varied[:, i], found["redrawn"][:, i]]
        names += [f"class {class_labels(classes, 14)[truth]}", "redrawn"]
        notes += [[], [f"{marked_answer(classes, predicted, truth, 8)} · {sure:.2f}" for predicted, sure in answers]]
    return mosaic(rows, names, probe.info["variations"], notes, f"Reconstructions by {label(name)}", ax)


def draw_mistakes(probe: Probe, images: np.ndarray, classes: Sequence[str], name: str, ax: Where = None) -> Figure:
    """The images that the model got wrong, over what it drew for them."""
    found, short = probe.arrays, class_labels(classes, 14)
    truths = [short[index] for index in found["labels"][found["mistakes"]]]
    guesses = [short[int(index)] for index in found["predicted"][0][found["mistakes"]]]
    rows = [images, found["redrawn_mistakes"]]
    return mosaic(rows, ["true class", "predicted"], notes=[truths, guesses], title=f"Mistakes of {label(name)}", ax=ax)


def draw_sweeps(probe: Probe, name: str, image: int, dimensions: Sequence[int], ax: Where = None) -> Figure:
    """One image redrawn as each of these dimensions of its capsule is nudged."""
    nudges = [f"{nudge:+g}" if nudge else "as it is" for nudge in probe.info["nudges"]]
    rows = probe.arrays["sweeps"][image, list(dimensions)]
    names = [f"dimension {dimension + 1}" for dimension in dimensions]
    return mosaic(rows, names, nudges, title=f"A class capsule of {label(name)}", ax=ax)


def _area_draws(probe: Probe, signal: np.ndarray) -> tuple[np.ndarray, Size]:
    found = probe.arrays
    right, groups = (found["predicted"][0] == found["labels"]).astype(int), found.get("groups")
    size = averaged(class_sizes(right, 2, groups)).within(Size.of(len(right), groups))
    if np.bincount(right, minlength=2).min() < FEWEST or not np.isfinite(signal).all():
        return np.full(1 + RESAMPLES, np.nan), size
    scored = Scored(found["rows"], right, np.column_stack([-signal, signal]), groups)
    return class_area_draws(scored, 1)["roc_auc"], size


def _with_decoder(study: Evidence) -> dict[str, Probe]:
    return {name: probe for name, probe in probes_by_model(study, "reconstruction").items() if "ssim" in probe.arrays}


def _decoder(study: Evidence, model: str | None) -> tuple[str, Probe]:
    require_models(study, "Reconstruction")
    found = _with_decoder(study)
    model = pick_model(study, found, model, _NO_DECODER)
    return model, found[model]


def _decoder_claims(name: str, runs: list[Run], probe: Probe) -> list[Claim]:
    found = probe.arrays
    area, (decoded, size) = area_for_right_answers(probe, found["ssim"][0]), _area_draws(probe, found["ssim"][0])
    controls = [_area_draws(probe, signal)[0] for signal in (found["mean_ssim"][0], -found["mean_error"][0])]
    skip = f"it needs {FEWEST} right answers and {FEWEST} wrong ones" if np.isnan(area.value) else ""
    return [
        Claim(
            f"M8-{name}",
            f"Clearer reconstruction by {name} goes with better prediction",
            {name: runs},
            area,
            measure="the chance that a right answer has a higher SSIM than a wrong one",
            unit="",
            bound=0.5,
            limits=(0, 1),
            skip=skip,
            paper=True,
            matters=VISIBLE,
        ),
        Claim(
            f"M8-control-{name}",
            f"The reconstructions of {name} tell right from wrong better than its predicted class's mean image does",
            {name: runs},
            interval(decoded - np.maximum(*controls), size),
            measure="the gain in ROC area, over the better of the mean image’s SSIM and error,",
            unit="",
            skip=skip,
            paper=True,
            matters=VISIBLE,
        ),
        Claim(
            f"decoder-beats-class-mean-{name}",
            f"The decoder of {name} comes closer to an image than its predicted class's mean image does",
            {name: runs},
            sample_mean(probe, found["error"][0], found["mean_error"][0]),
            expect="below",
            measure="the difference in mean squared error",
            unit="",
        ),
    ]


def _di_against_dr(runs: dict[str, list[Run]], probes: dict[str, Probe]) -> Iterator[Claim]:
    """The paper judges varied images. An image's variations are averaged first, since they are not independent."""

    def varied(model: str, name: str) -> np.ndarray:
        arrays = probes[model].arrays
        return arrays[name][1:, np.isfinite(arrays["predicted"][1])]

    def di_minus_dr(name: str, *_: Sequence[Run]) -> Estimate:
        return sample_mean(probes["di"], varied("di", name).mean(0), varied("dr", name).mean(0))

    for key, text, name, measure in (
        ("M7-confident", "is more confident", "confidence", "the difference in the longest capsule's length"),
        ("M7-clear", "reconstructs more clearly", "ssim", "the difference in SSIM"),
    ):
        yield Claim(
            key,
            f"di {text} than dr on varied images",
            pick(runs, "di", "dr"),
            partial(di_minus_dr, name),
            measure=measure,
            unit="",
            paper=True,
            matters=VISIBLE,
        )
    yield Claim(
        "M7-mostly",
        "The confidence of di is above 0.8 on most varied images",
        pick(runs, "di"),
        lambda *_: sample_mean(probes["di"], (varied("di", "confidence") > 0.8).mean(0)),
        measure="their share",
        unit="",
        bound=0.5,
        limits=(0, 1),
        paper=True,
    )
