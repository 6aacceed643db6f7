"""Small changes to the images: does a model survive blur, noise, poor light, compression and a slight turn?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb import checks
from capsnb.corruptions import CORRUPTIONS, STRENGTHS, corrupt
from capsnb.drawing import Panels, Where, captioned, colours, label, number_table, styled
from capsnb.evidence import Evidence, Probe
from capsnb.methods.data import draw_gallery
from capsnb.metrics.retrained import sample_rate
from capsnb.runtime.errors import choose
from capsnb.selection import once, require, require_images, require_models
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "corruption", False


def table(study: Evidence, strength: str = "moderate") -> pd.DataFrame:
    """Each model's accuracy on the unchanged images, and under each corruption at one strength."""
    place = STRENGTHS.index(choose("strength", strength, STRENGTHS))
    rows = {
        name: {"unchanged": sample_rate(probe, _right(probe, "clean"))}
        | {kind: sample_rate(probe, _right(probe, kind)[place]) for kind in CORRUPTIONS}
        for name, probe in _probes(study).items()
    }
    sizes = " or ".join(dict.fromkeys(f"{len(probe.arrays['rows']):,}" for probe in _probes(study).values()))
    caption = f"Accuracy under {strength} changes, with 95% intervals, on {sizes} test images. It is of the first seed."
    return number_table(rows, "model", caption, formats=dict.fromkeys(["unchanged", *CORRUPTIONS], ".0%"))


def answer(study: Evidence) -> str:
    """The moderate change that costs any model most, in a sentence."""
    found = table(study)
    name, kind = found[list(CORRUPTIONS)].sub(found["unchanged"], axis=0).stack().idxmin()
    before, after = found.loc[name, ["unchanged", kind]]
    return f"Of the moderate changes, “{kind}” costs most. It takes {name} from {before:.0%} to {after:.0%}."


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Accuracy against the strength of each corruption, with a line for each model."""
    return captioned(
        draw_curves(_probes(study), ax),
        "Each line starts from the unchanged images. A fall at the first step is the one to worry about.",
        title="Accuracy under corruptions",
        of=study,
    )


def plot_examples(study: Evidence, ax: Where = None, *, strength: str = "moderate") -> Figure:
    """One test image under every corruption."""
    place = STRENGTHS.index(choose("strength", strength, STRENGTHS))
    image = require_images(study, next(iter(_probes(study).values())).arrays["rows"][:1], 256)
    changed = [corrupt(image, name, kind.doses[place]) for name, kind in CORRUPTIONS.items()]
    fig = draw_gallery(np.concatenate([image, *changed]), ["unchanged", *CORRUPTIONS], 1 + len(CORRUPTIONS), ax)
    return captioned(fig, "One image, under each corruption.", title=f"An image under {strength} corruptions", of=study)


@once
def findings(study: Evidence) -> list[Finding]:
    """The check of whether each model survives every slight change."""
    _probes(study)
    return checks.shown(study, "fragile")


@styled
def draw_curves(probes: Mapping[str, Probe], ax: Where = None) -> Figure:
    """A panel for each corruption."""
    panels, tints = Panels(ax, 2, 3, height=5, sharex=True, sharey=True), colours(probes)
    for panel, kind in zip(panels.axes, CORRUPTIONS, strict=True):
        for name, probe in probes.items():
            accuracies = [_right(probe, "clean").mean(), *_right(probe, kind).mean(1)]
            panel.plot(accuracies, "o-", color=tints[name], markersize=3, label=label(name))
        panel.set(title=kind, ylim=(0, 1.03))
        panel.set_xticks(range(1 + len(STRENGTHS)), ["none", *STRENGTHS], size=8)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.grid(True, axis="y")
    for panel in panels.grid[:, 0]:
        panel.set_ylabel("Accuracy")
    panels.legend("outside upper right", ncols=4)
    return panels.figure


def _probes(study: Evidence) -> dict[str, Probe]:
    require_models(study, "Changing the images")
    return require({run.name: probe for run, probe in study.probes("corruption", STUDY)}, "No model was tested")


def _right(probe: Probe, name: str) -> np.ndarray:
    return probe.arrays[name] == probe.arrays["labels"]
