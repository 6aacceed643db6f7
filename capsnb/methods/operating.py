"""Choosing an operating point: where should the threshold be, and which cases should go to a person?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from math import isfinite, nan

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb import checks
from capsnb.drawing import (
    Where,
    captioned,
    class_colours,
    colours,
    draw_band,
    draw_estimates,
    label,
    number_table,
    one_panel,
    styled,
)
from capsnb.drawing.outcomes import draw_outcomes
from capsnb.evidence import EVERY_DIGIT, USUAL_TARGET, Evidence, Run, score_in_words
from capsnb.metrics import Estimate, Measures
from capsnb.metrics.calibration import coverage_curve
from capsnb.metrics.decision import at_sensitivity, confidence, from_zero_to_one
from capsnb.metrics.measures import RATES, UNDEFINED
from capsnb.metrics.operating import (
    Referral,
    predictive_values,
    referral,
)
from capsnb.metrics.risks import net_benefit
from capsnb.results import by_source, measured
from capsnb.results.models import everywhere
from capsnb.results.unset import at_other_decisions, costs
from capsnb.runtime.messages import option
from capsnb.selection import (
    best_model,
    cases,
    class_to_show,
    once,
    pick_model,
    require,
    risk_models,
    scored_models,
    scored_run,
)
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", True
EXAMPLE_ERROR = 0.05  # shown where the user set none
TEST_ROWS = "test rows"
_NEED, _TO_REFER = "An operating point needs", "Passing on doubtful cases needs"
_first_run = partial(scored_run, need=_NEED, best_first=True)


@dataclass(frozen=True)
class OperatingPoint:
    """A class is reported wherever its score reaches `threshold`, whichever class scores highest."""

    threshold: float
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate
    chosen_on: str | None

    @classmethod
    def of(cls, measures: Measures, index: int) -> "OperatingPoint":
        if (threshold := measures.decision.threshold) is None:
            return cls(nan, UNDEFINED, UNDEFINED, UNDEFINED, None)
        return cls(threshold, **measures.of_class(index, *RATES), chosen_on=measures.decision.chosen_on)


def target(study: Evidence) -> tuple[str, float]:
    """The class and sensitivity that were asked for. Or else, as an example, the class that matters or the weakest."""
    name = study.classes[class_to_show(study, _first_run(study, None))]
    return name, (study.options.sensitivity or {}).get(name, USUAL_TARGET)


def applies(study: Evidence) -> bool:
    return bool(scored_models(study))


def answer(study: Evidence) -> str:
    """What the best model's threshold finds, and what that costs, in words."""
    model, index = models(study)[0], study.classes.index(target(study)[0])
    point = _points(study, model)[TEST_ROWS]
    require(isfinite(point.sensitivity.value), f"There are too few “{study.titles[index]}” to choose a threshold")
    example = (
        ""
        if study.options.sensitivity or study.options.threshold
        else f"You set no target, so take {target(study)[1]:.0%}. "
    )
    return (
        f"{example}From a score of {score_in_words(point.threshold)}, {model} finds {point.sensitivity:.0%} of the "
        f"{cases(study)} of “{study.titles[index]}”. The price is a false alarm on "
        f"{point.specificity.scaled(-1, 1):.0%} of the others."
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each model's threshold, and what it does on the test rows and other sources."""
    (name, share), is_given = target(study), study.options.threshold
    points = {(model, where): point for model in models(study) for where, point in _points(study, model).items()}
    keys, chosen_on = ("threshold", "sensitivity", "specificity", "precision"), next(iter(points.values())).chosen_on
    example = f"This is an example. Set your own with {option('sensitivity', 'CLASS=0.95')} or {option('threshold')}."
    return number_table(
        {key: {name: getattr(point, name) for name in keys} for key, point in points.items()},
        ["model", "tested on"],
        f"For “{name}”, with 95% intervals.",
        f"The thresholds were chosen on the {chosen_on} rows, to find {100 * share:g}%." if chosen_on else "",
        "Those rows then meet the target by construction." if chosen_on == "test" else "",
        "" if is_given or study.options.sensitivity else example,
        formats=dict.fromkeys(keys[1:], ".0%") | {"threshold": EVERY_DIGIT},
    )


def referral_table(study: Evidence) -> pd.DataFrame:
    """The confidence from which each model may answer alone, how many cases that leaves it, and its errors on them."""
    allowed = study.options.max_error or EXAMPLE_ERROR
    points = {(model, where): point for model in models(study) for where, point in _referrals(study, model).items()}
    keys, labels = ("threshold", "answered", "error"), _first_run(study, None).test.labels
    too_few = "A dash means that too few of the cases that chose the threshold were right to promise that."
    trivial = "Always naming the commonest class would meet that limit too, so look at what is missed."
    return number_table(
        {key: {name: getattr(point, name) for name in keys} for key, point in points.items()},
        ["model", "tested on"],
        f"To keep the errors within {100 * allowed:g}%, with 95% intervals.",
        too_few if any(np.isnan(point.error.value) for point in points.values()) else "",
        trivial if 1 - np.bincount(labels).max() / len(labels) <= allowed else "",
        f"The thresholds were chosen on the {next(iter(points.values())).chosen_on} rows.",
        "" if study.options.max_error else f"This is an example. Set your own with {option('max_error')}.",
        formats={"threshold": EVERY_DIGIT, "answered": ".0%", "error": ".1%"},
    )


def plot(study: Evidence, ax: Where = None, *, model: str | None = None, max_error: float | None = None) -> Figure:
    """The risk and coverage curve: a model's errors against the share of cases that it answers, surest first."""
    model = _first_run(study, model, need=_TO_REFER, risks=True).name
    return captioned(
        draw_risk(_runs(study, model), max_error or study.options.max_error or EXAMPLE_ERROR, ax),
        "The dotted line is the allowed error. The dot is where the threshold for referral lands, with",
        "95% intervals. If it lies well above the dotted line, the promise is broken. With no dot, none was made.",
        title=f"Errors and coverage of {model}",
        of=study,
    )


def cost_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """Where no threshold was chosen: what each usual target would cost."""
    name = _first_run(study, model).name
    targets = (
        require(costs(study).get(name), "The usual targets are shown for two classes, where no threshold is set") or {}
    )
    index = study.core()[name][0].decision.index or 0
    rows = {
        f"to find {share:.0%}": {
            "threshold": measures.decision.threshold,
            "sensitivity": measures["sensitivity", index],
            "false_alarms": measures["specificity", index].scaled(-1, 1),
            "precision": measures["precision", index],
        }
        for share, measures in targets.items()
    }
    chosen_on = next(iter(targets.values())).decision.chosen_on
    headings = {
        "threshold": "From a score of",
        "sensitivity": "Found",
        "false_alarms": "False alarms",
        "precision": "Real alarms",
    }
    return number_table(
        rows,
        "target",
        f"What it would cost to find more of “{study.titles[index]}”. False alarms are a share of those without it.",
        "Real alarms are a share of all alarms.",
        f"Thresholds are from the {chosen_on} rows, and with few cases there they err towards finding more.",
        headings=headings,
        formats=dict.fromkeys(headings, ".0%") | {"threshold": EVERY_DIGIT},
    )


def plot_outcomes(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """What becomes of 1,000 cases like the test's. With no threshold chosen, that is at the usual target."""
    name = pick_model(study, study.core(), model or best_model(study))
    is_an_example = name in costs(study)
    measures = costs(study)[name][USUAL_TARGET] if is_an_example else measured(study)[name]
    index, matrix = class_to_show(study, measures.runs[0]), measures.confusion
    found, title = matrix[index, index], study.titles[index]
    missed, false = matrix[index].sum() - found, matrix[:, index].sum() - found
    setting = f", if it is set to find {USUAL_TARGET:.0%}" if is_an_example else ""
    return captioned(
        draw_outcomes(
            np.array([found, missed, false, measures.rows - found - missed - false]),
            f"“{label(title)}” in 1,000 {cases(study)}{setting}",
            ax,
        ),
        f"Each dot is one of 1,000 {cases(study)} like those tested.",
        f"Where “{title}” is rarer, more of the alarms are false.",
        title=f"Outcomes of {name} for {title}",
        of=study,
    )


def plot_predictive_values(
    study: Evidence, ax: Where = None, *, prevalence: float = 0.1, model: str | None = None
) -> Figure:
    """How far a positive and a negative answer can be believed, where the class has this prevalence."""
    model, (name, _) = _first_run(study, model).name, target(study)
    point = _points(study, model)[TEST_ROWS]
    title = f"{label(model)}: “{label(name)}” from a score of {score_in_words(point.threshold)}"
    return captioned(
        draw_predictive_values(point, prevalence, title, ax),
        "The rarer the class, the more of the positive answers are false alarms. Lines join the ends of the 95%",
        "intervals of the sensitivity and the specificity.",
        title=f"Predictive values of {model} for {name}",
        of=study,
    )


@styled
def plot_net_benefit(study: Evidence, ax: Where = None, *, of_class: str | None = None) -> Figure:
    """The decision curve: each model's net benefit at each threshold, against treating everyone and no one."""
    first = _first_run(study, None, need="A decision curve needs", risks=True)
    index, test, tints = class_to_show(study, first, of_class), first.test, colours(study.models)
    prevalence = np.mean(test.labels == index)
    risks = np.linspace(0.005, np.clip(8 * prevalence, 0.3, 0.9), 45)
    panels, panel = one_panel(ax, height=3.4)
    for name, (run, *_) in risk_models(study).items():
        scores = from_zero_to_one(run.test.scores, run.kind)[:, index]
        benefits = [net_benefit(scores >= risk, test, index, risk) for risk in risks]
        draw_band(panel, risks, benefits, tints[name], label(name))
    panel.plot(
        risks, prevalence - (1 - prevalence) * risks / (1 - risks), "--", color="#666666", label="treat everyone"
    )
    panel.axhline(0, color="#222222", linestyle=":", linewidth=1, label="treat no one")
    panel.set(xlabel=f"Risk of “{label(study.titles[index])}” from which you would act", ylabel="Net benefit")
    panel.set(xlim=(0, risks[-1]), ylim=(-0.15 * prevalence - 1e-3, 1.15 * prevalence + 1e-3))
    panels.legend("outside right upper")
    return captioned(
        panels.figure,
        "Find the risk from which you would act. There, a model is worth using only if it lies above both other lines.",
        "Bands are 95% intervals.",
        title=f"Decision curve for {study.titles[index]}",
        of=study,
    )


def models(study: Evidence) -> list[str]:
    """The models that have scores, with the best first."""
    return list(dict.fromkeys([_first_run(study, None).name, *scored_models(study)]))


def _runs(study: Evidence, model: str) -> dict[str, Run]:
    """A model's first seed, on the test rows and each other source."""
    return {source or TEST_ROWS: measures.runs[0] for source, measures in everywhere(study, model).items()}


def _points(study: Evidence, model: str) -> dict[str, OperatingPoint]:
    """On the test rows and each other source: at the user's decision, or else at the example's."""
    name, share = target(study)
    index, places = study.classes.index(name), {TEST_ROWS: measured(study)[model], **by_source(study)[model]}
    if not (study.options.sensitivity or study.options.threshold):
        example = at_other_decisions(study, [at_sensitivity(study.core()[model][0], index, share)])
        places = {TEST_ROWS: example.whole, **example.sources}
    return {where: OperatingPoint.of(measures, index) for where, measures in places.items()}


@once
def findings(study: Evidence) -> list[Finding]:
    """The checks that say whether the thresholds that were asked for keep their promise, here and elsewhere."""
    asked = study.options
    ids = {"weak-class": asked.sensitivity or asked.threshold, "calibration": asked.max_error}
    wanted = [id for id, is_asked in ids.items() if is_asked]
    return checks.shown(study, *wanted, "external-drop") if wanted else []


@styled
def draw_risk(runs: Mapping[str, Run], max_error: float, ax: Where = None) -> Figure:
    """One model's curve on each set of rows, with the point at which its threshold lands."""
    panels, panel = one_panel(ax, height=3.4)
    for (where, run), tint in zip(runs.items(), class_colours(len(runs)), strict=True):
        share, accuracy = coverage_curve(confidence(run.test, run.kind), run.test.correct)
        kept = np.unique(np.searchsorted(share, np.linspace(0.02, 1, 400)))
        panel.plot(share[kept], 1 - accuracy[kept], color=tint, label=label(where))
        point = referral(run, max_error)
        panel.hlines(point.error.value, point.answered.low, point.answered.high, color=tint, linewidth=1)
        panel.vlines(point.answered.value, point.error.low, point.error.high, color=tint, linewidth=1)
        panel.plot(point.answered.value, point.error.value, "o", color=tint)
    panel.axhline(max_error, color="#222222", linestyle=":", linewidth=1)
    panel.set(xlabel="Coverage: the share of cases answered", ylabel="Errors among those", xlim=(0, 1.02))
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
    panels, panel = one_panel(ax, height=1.9)
    draw_estimates(panel, [0, 1], [positive, negative], "#222222")
    panel.set_yticks([0, 1], [f"Positive answers: {positive:.0%}", f"Negative answers: {negative:.0%}"])
    panel.set(
        xlim=(-0.02, 1.02), ylim=(1.6, -0.6), xlabel=f"Share that are right, at a prevalence of {100 * prevalence:g}%"
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panels.title(title, size=10.5)
    return panels.figure


def _referrals(study: Evidence, model: str) -> dict[str, Referral]:
    _first_run(study, model, need=_TO_REFER, risks=True)
    return {
        where: referral(run, study.options.max_error or EXAMPLE_ERROR) for where, run in _runs(study, model).items()
    }
