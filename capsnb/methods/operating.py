"""Choosing an operating point: where should the threshold be, and which cases should go to a person?"""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb.drawing.intervals import draw_estimates
from capsnb.drawing.labels import label
from capsnb.drawing.panels import Panels, Where, captioned
from capsnb.drawing.style import class_colours, styled
from capsnb.drawing.tables import number_table
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Estimate, operating
from capsnb.metrics.calibration import coverage_curve
from capsnb.metrics.operating import OperatingPoint, from_zero_to_one, operating_point, predictive_values, referral
from capsnb.selection import best_model, cases, once, pick_class, pick_model, scored_models
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", True
EXAMPLE_SENSITIVITY, EXAMPLE_ERROR = 0.9, 0.05  # shown where the user set none
TEST_ROWS = "test rows"
_ONLY_LABELS = "An operating point needs scores, and there are only predicted labels for {model}."


def target(study: Evidence) -> tuple[str, float]:
    """The class and sensitivity that were asked for. Or else, as an example, the second of two or the largest class."""
    largest = 1 if len(study.classes) == 2 else np.bincount(study.card.labels).argmax()
    return study.asked.sensitivity or (study.classes[largest], EXAMPLE_SENSITIVITY)


def table(study: Evidence) -> pd.DataFrame:
    """Each model's threshold for the wanted sensitivity, and what that costs on the test rows and other sources."""
    name, share = target(study)
    points = {key: operating_point(run, study.classes.index(name), share) for key, run in _runs(study).items()}
    keys = ("threshold", "sensitivity", "specificity", "precision")
    return number_table(
        {key: {name: getattr(point, name) for name in keys} for key, point in points.items()},
        ["model", "tested on"],
        f"To find {share:.0%} of “{name}”, with 95% intervals.",
        f"The thresholds were chosen on {next(iter(points.values())).chosen_on}.",
        "" if study.asked.sensitivity else "This is an example. Set your own with --sensitivity CLASS=0.95.",
        formats=dict.fromkeys(keys[1:], ".0%"),
    )


def referral_table(study: Evidence) -> pd.DataFrame:
    """The confidence from which each model may answer alone, how many cases that leaves it, and its errors on them."""
    allowed = study.asked.max_error or EXAMPLE_ERROR
    points = {key: referral(run, allowed) for key, run in _runs(study).items()}
    keys = ("threshold", "answered", "error")
    return number_table(
        {key: {name: getattr(point, name) for name in keys} for key, point in points.items()},
        ["model", "tested on"],
        f"To keep the errors within {100 * allowed:g}%, with 95% intervals. A dash means that no threshold does.",
        "" if study.asked.max_error else "This is an example. Set your own with --max-error.",
        formats={"answered": ".0%", "error": ".1%"},
    )


def plot(study: Evidence, ax: Where = None, *, model: str | None = None, max_error: float | None = None) -> Figure:
    """The risk and coverage curve: a model's errors against the share of cases that it answers, surest first."""
    model = _pick(study, model)
    runs = {where: run for (name, where), run in _runs(study).items() if name == model}
    return captioned(
        draw_risk(runs, max_error or study.asked.max_error or EXAMPLE_ERROR, ax),
        "The dotted line is the allowed error. The dot is where the threshold that was chosen beforehand lands, with",
        "95% intervals. If it lies well above the dotted line, the promise is broken.",
        title=f"Risk and coverage of {model}",
    )


def plot_predictive_values(
    study: Evidence, ax: Where = None, *, prevalence: float = 0.1, model: str | None = None
) -> Figure:
    """How far a positive and a negative answer can be believed, where the class has this prevalence."""
    model, (name, share) = _pick(study, model), target(study)
    point = operating_point(study.core()[model][0], study.classes.index(name), share)
    return captioned(
        draw_predictive_values(point, prevalence, f"{label(model)}, set to find {share:.0%} of “{label(name)}”", ax),
        "The rarer the class, the more of the positive answers are false alarms. Lines join the ends of the 95%",
        "intervals of the sensitivity and the specificity.",
        title=f"Predictive values of {model} for {name}",
    )


def models(study: Evidence) -> list[str]:
    """The models that have scores, with the best first."""
    return list(dict.fromkeys([_pick(study, None), *scored_models(study)]))


def as_json(study: Evidence, run: Run) -> dict[str, Any]:
    """A run's `operating_point` and `referral` in summary.json. Each is null unless it was asked for."""
    asked, found = study.asked, dict[str, Any](operating_point=None, referral=None)
    if asked.sensitivity and run.kind != "labels":
        point = operating_point(run, pick_class(study.classes, asked.sensitivity[0]), asked.sensitivity[1])
        found["operating_point"] = {"class": asked.sensitivity[0]} | operating.as_json(point)
    if asked.max_error and run.kind != "labels":
        found["referral"] = operating.as_json(referral(run, asked.max_error))
    return found


def in_words(study: Evidence, model: str) -> Iterator[str]:
    """A sentence for each operating point that was asked for."""
    if model not in scored_models(study):
        yield from [_ONLY_LABELS.format(model=model)] * bool(study.asked.sensitivity or study.asked.max_error)
        return
    runs = {where: run for (name, where), run in _runs(study).items() if name == model}
    places = {where: f"On the test {cases(study)}" if where == TEST_ROWS else f"On {where}" for where in runs}
    if study.asked.sensitivity:
        name, share = study.asked.sensitivity
        points = {where: operating_point(run, study.classes.index(name), share) for where, run in runs.items()}
        results = (
            f"{places[where]} that finds {point.sensitivity:.0%} of them, "
            f"and raises a false alarm on {point.specificity.scaled(-1, 1):.0%} of the others."
            for where, point in points.items()
        )
        rule = f"To find {100 * share:g}% of “{name}”, report it from a score of {points[TEST_ROWS].threshold:.3g}."
        is_known = isfinite(points[TEST_ROWS].sensitivity.value)
        yield " ".join([rule, *results]) if is_known else f"There are too few “{name}” to choose and test a threshold."
    if allowed := study.asked.max_error:
        referrals = {where: referral(run, allowed) for where, run in runs.items()}
        results = (
            f"{places[where]} it answers {point.answered:.0%}"
            + (f", and is wrong on {point.error:.1%} of those." if point.answered.value else ".")
            for where, point in referrals.items()
        )
        threshold = referrals[TEST_ROWS].threshold
        rule = f"To keep errors within {100 * allowed:g}%, a person takes each case that scores below {threshold:.3g}."
        never = f"No threshold keeps the errors of {model} within {100 * allowed:g}%. Pass every case to a person."
        yield " ".join([rule, *results]) if isfinite(threshold) else never


@once
def findings(study: Evidence) -> list[Finding]:
    """Whether the thresholds that were asked for keep their promise on rows that had no part in choosing them."""
    asked, claims = study.asked, []
    for (name, where), run in _runs(study).items() if scored_models(study) else ():
        common: dict[str, Any] = {"runs": {name: [run]}, "architecture": False, "news": "good", "limits": (-1, 1)}
        place = "on the test rows" if where == TEST_ROWS else f"on {where}"
        if asked.sensitivity:
            of_class, share = asked.sensitivity
            found = operating_point(run, study.classes.index(of_class), share).sensitivity.scaled(1, -share)
            text = f"{name} finds {100 * share:g}% of “{of_class}” {place} at its threshold"
            measure = "its sensitivity minus the target"
            claims.append(Claim(f"sensitivity-{name}-{where}", text, effect=found, measure=measure, **common))
        if asked.max_error:
            spare = referral(run, asked.max_error).error.scaled(-1, asked.max_error)
            text = f"{name} keeps its errors within {100 * asked.max_error:g}% {place} at its threshold"
            measure = "the allowed error minus its own"
            claims.append(Claim(f"referral-{name}-{where}", text, effect=spare, measure=measure, **common))
    return judge(study, STUDY, claims)


@styled
def draw_risk(runs: Mapping[str, Run], max_error: float, ax: Where = None) -> Figure:
    """One model's curve on each set of rows, with the point at which its threshold lands."""
    panels = Panels(ax, height=3.4)
    (panel,) = panels.axes
    for (where, run), tint in zip(runs.items(), class_colours(len(runs)), strict=True):
        share, accuracy = coverage_curve(from_zero_to_one(run.test.scores, run.kind).max(1), run.test.correct)
        kept = np.unique(np.searchsorted(share, np.linspace(0.02, 1, 400)))
        panel.plot(share[kept], 1 - accuracy[kept], color=tint, label=label(where))
        point = referral(run, max_error)
        panel.hlines(point.error.value, point.answered.low, point.answered.high, color=tint, linewidth=1)
        panel.vlines(point.answered.value, point.error.low, point.error.high, color=tint, linewidth=1)
        panel.plot(point.answered.value, point.error.value, "o", color=tint)
    panel.axhline(max_error, color="#222222", linestyle=":", linewidth=1)
    panel.set(xlabel="Coverage: the share of cases answered", ylabel="Risk: errors among those", xlim=(0, 1.02))
    panel.set(ylim=(0, None), title=f"{label(run.name)}, allowed {100 * max_error:g}% errors")
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend()
    return panels.figure


@styled
def draw_predictive_values(point: OperatingPoint, prevalence: float, title: str, ax: Where = None) -> Figure:
    """The positive and the negative predictive value, each with the range that its two rates allow."""
    found, cleared = (np.array([rate.value, rate.low, rate.high]) for rate in (point.sensitivity, point.specificity))
    positive, negative = (Estimate(*values) for values in predictive_values(found, cleared, prevalence))
    panels = Panels(ax, height=1.9)
    (panel,) = panels.axes
    draw_estimates(panel, [0, 1], [positive, negative], "#222222")
    panel.set_yticks([0, 1], [f"Positive answers: {positive:.0%}", f"Negative answers: {negative:.0%}"])
    panel.set(
        xlim=(-0.02, 1.02), ylim=(1.6, -0.6), xlabel=f"Share that are right, at a prevalence of {100 * prevalence:g}%"
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panels.title(title, size=10.5)
    return panels.figure


def _pick(study: Evidence, model: str | None) -> str:
    scored, best = scored_models(study), best_model(study)
    return pick_model(study, scored, model or (best if best in scored else None), _ONLY_LABELS)


def _runs(study: Evidence) -> dict[tuple[str, str], Run]:
    """Each model's first seed, on the test rows and on each other source."""
    sets = {TEST_ROWS: study.core()} | {name: source.models for name, source in study.external().items()}
    return {(name, where): found[name][0] for name in models(study) for where, found in sets.items() if name in found}
