"""Confidence and calibration: can a model's confidence be taken at its word, and does a temperature help?"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb import checks, results
from capsnb.data.kinds import IN_WORDS
from capsnb.drawing import Panels, Where, captioned, colour, colours, draw_band, label, number_table, one_panel, styled
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Estimate, mean_interval, rate_interval
from capsnb.metrics.calibration import (
    BINS,
    as_stated,
    bins,
    brier,
    calibrated,
    calibration_error,
    coverage_curve,
    probabilities,
    reliability,
)
from capsnb.metrics.decision import by_top_score
from capsnb.metrics.mending import with_its_risks
from capsnb.metrics.resampling import source
from capsnb.metrics.risks import Risks
from capsnb.selection import class_to_show, once, risk_models, scored_run
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", True
MEASURES = {"ece": "ECE", "ece_scaled": "ECE, scaled", "brier": "Brier score", "brier_scaled": "Brier score, scaled"}
RISKS = {
    "observed_to_expected": "Observed ÷ expected",
    "calibration_intercept": "Intercept",
    "calibration_slope": "Slope",
}
_first_run = partial(scored_run, need="Calibration needs", risks=True)


def models(study: Evidence) -> dict[str, list[Run]]:
    """The models that have scores. There must be one."""
    _first_run(study, None)
    return risk_models(study)


@once
def measured(study: Evidence) -> dict[str, tuple[float, dict[str, Estimate]]]:
    """Each scored model's temperature, and its measures before and after scaling."""
    each = {name: results.measured(study)[name] for name in risk_models(study)}
    return {name: (measures["temperature"].value, measures.overall(*MEASURES)) for name, measures in each.items()}


def applies(study: Evidence) -> bool:
    return bool(risk_models(study))


def table(study: Evidence) -> pd.DataFrame:
    """Each model's temperature, and its ECE and Brier score before and after scaling."""
    rows, readings = {}, []
    for name, runs in models(study).items():
        temperature, found = measured(study)[name]
        rows[name] = {"temperature": temperature} | {key: found[key] for key in MEASURES}
        readings.append(f"{IN_WORDS[runs[0].kind]} for {name}")
    sources = " or ".join(dict.fromkeys(source(runs[0]) for runs in models(study).values()))
    return number_table(
        rows,
        "model",
        "Calibration on the test images, with 95% intervals. Lower is better.",
        f"The scores are read as {', '.join(readings)}. Temperatures are fitted on {sources}.",
        headings={"temperature": "Temperature"} | MEASURES,
        formats={"temperature": ".2f"},
        sideways=True,
    )


def plot(study: Evidence, ax: Where = None, *, model: str | None = None, temperature: float | None = None) -> Figure:
    """A model's reliability diagram as it is, and at this temperature or else the fitted one."""
    run = with_its_risks(_first_run(study, model))
    return captioned(
        draw_before_and_after(run, temperature, ax),
        "Before and after scaling. Dots below the diagonal are overconfident, and dots above it are too modest.",
        "Grey bars give each bin's share of the images. Lines are 95% intervals.",
        title=f"Reliability diagram of {run.name}",
        of=study,
    )


def class_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """Each class's scores taken as risks: observed over expected, and the calibration intercept and slope."""
    runs = study.core()[_first_run(study, model, best_first=True).name]
    rows = dict(zip(study.classes, results.measured(study)[runs[0].name].by_class(*RISKS), strict=True))
    return number_table(
        rows,
        "class",
        f"The risks of {runs[0].name}, with 95% intervals. At best the three are 1, 0 and 1. If the first two are",
        "higher, the risks are too low. If the slope is lower, they are too extreme.",
        headings=RISKS,
        formats=dict.fromkeys(RISKS, ".2f"),
    )


@styled
def plot_class(study: Evidence, ax: Where = None, *, of_class: str | None = None, model: str | None = None) -> Figure:
    """The smooth calibration curve of a class, or else of the one that matters."""
    run = _first_run(study, model, best_first=True)
    index = class_to_show(study, run, of_class)
    risks, name = Risks.of([with_its_risks(run)])[index], study.titles[index]
    stated = np.linspace(np.quantile(risks.risks, 0.002), np.quantile(risks.risks, 0.998), 80)
    true, (panels, panel) = risks.curve(stated), one_panel(ax, height=3.4)
    counts, edges = np.histogram(risks.risks, 40, (0, 1))
    panel.stairs(0.25 * np.sqrt(counts / counts.max()), edges, fill=True, fc="#ddd")
    draw_band(panel, stated, true, colour(run.name))
    panel.plot([0, 1], [0, 1], ":", color="#222222", linewidth=1)
    panel.set(xlabel=f"Stated risk of “{label(name)}”", ylabel="Share that have it", xlim=(0, 1), ylim=(0, 1))
    panel.set_title(label(run.name))
    return captioned(
        panels.figure,
        "Above the dotted line, the stated risks are too low. The band is a 95% interval at each risk, and the grey",
        "bars show where the cases lie.",
        title=f"Calibration curve of {run.name} for {name}",
        of=study,
    )


def plot_coverage(study: Evidence, ax: Where = None) -> Figure:
    """Each model's accuracy on the images that it is surest of."""
    return captioned(
        draw_coverage({name: runs[0] for name, runs in models(study).items()}, ax),
        "Read from right to left. The dot is ordinary accuracy. The faster a line climbs, the better that model knows",
        "when it is wrong. The left end rests on few images.",
        title="Accuracy against coverage",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """The check of each model's confidence, and whether a temperature improves its probabilities."""
    claims = [
        Claim(
            f"temperature-helps-{name}",
            f"{name} gives better probabilities after temperature scaling",
            {name: [by_top_score(with_its_risks(run)) for run in runs]},  # whatever the threshold
            _fall_in_brier_score,
            measure="the fall in its Brier score",
            unit="",
            architecture=False,
            note=f"The temperature was fitted on {source(runs[0])}.",
            otherwise=f"{name} gives worse probabilities after temperature scaling",
        )
        for name, runs in risk_models(study).items()
    ]
    return [*checks.shown(study, "calibration"), *judge(study, STUDY, claims)]


@styled
def draw_before_and_after(run: Run, temperature: float | None = None, ax: Where = None) -> Figure:
    """The reliability diagram of the scores as they are, and at this temperature or else the fitted one."""
    panels = Panels(ax, 1, 2, main=0 if temperature is None else 1, height=3.3)
    if temperature is None:
        scaled, temperature = calibrated(run)
    else:
        scaled = probabilities(run.test.scores, run.kind, temperature)
    before, after = panels.axes
    _draw_reliability(before, as_stated(run.test.scores, run.kind), run, "Unscaled")
    _draw_reliability(after, scaled, run, f"T = {temperature:.2f}")
    panels.title(label(run.name))
    return panels.figure


@styled
def draw_coverage(models: Mapping[str, Run], ax: Where = None) -> Figure:
    """Accuracy against the share of images answered, with a line for each run."""
    panels, panel = one_panel(ax, height=3.4)
    tints = colours(models)
    for name, run in models.items():
        share, accuracy = coverage_curve(as_stated(run.test.scores, run.kind).max(1), run.test.is_top)
        kept = np.unique(np.searchsorted(share, np.linspace(0.05, 1, 400)))
        panel.plot(share[kept], accuracy[kept], "o-", markevery=[-1], color=tints[name], label=label(name))
    panel.set(xlabel="Coverage: the share of images answered", ylabel="Accuracy on those images", xlim=(0, 1.02))
    panel.grid(True)
    panel.legend()
    return panels.figure


def _draw_reliability(ax: Axes, chances: np.ndarray, run: Run, title: str) -> None:
    """Accuracy against confidence with intervals, over bars of each bin's share of the images."""
    confidence, correct, tint = chances.max(1), run.test.is_top, colour(run.name)
    stated, observed, _ = reliability(confidence, correct)
    place = bins(confidence)
    ends = [rate_interval(np.where(place == one, correct, np.nan), groups=run.test.groups) for one in np.unique(place)]
    in_each_bin, edges = np.histogram(confidence, BINS, (0, 1))
    ax.stairs(in_each_bin / len(correct), edges, fill=True, fc="#ddd")
    ax.plot([0, 1], [0, 1], ":", color="#222222", linewidth=1)
    ax.vlines(stated, [end.low for end in ends], [end.high for end in ends], color=tint, linewidth=1)
    ax.plot(stated, observed, "o-", color=tint, markersize=4)
    ax.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.03), ylim=(0, 1.03))
    ax.set_title(f"{title}, ECE {calibration_error(confidence, correct):.3f}")


def _fall_in_brier_score(runs: Sequence[Run]) -> Estimate:
    labels, falls = runs[0].test.labels, []
    for run in runs:
        scaled, _ = calibrated(run)
        falls.append(brier(as_stated(run.test.scores, run.kind), labels) - brier(scaled, labels))
    return mean_interval(falls, groups=runs[0].test.groups, limits=(-1, 1))
