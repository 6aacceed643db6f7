"""Mending the setting: can a map turn a model's scores into risks, on rows that the map didn't see?"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb.drawing import Where, captioned, colour, draw_band, label, number_table, one_panel, styled
from capsnb.evidence import Evidence
from capsnb.metrics import Estimate, Measures, mean_interval
from capsnb.metrics.mending import FEWEST_CASES, Mending, losses
from capsnb.results import measured
from capsnb.selection import class_to_show, once, require, risk_models, scored_run
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", True
OVERALL = {"log_loss": "Log loss", "ece": "ECE"}
OF_A_CLASS = {"observed_to_expected": "Observed ÷ expected", "calibration_slope": "Slope"}


def applies(study: Evidence) -> bool:
    return any(mending.risk_map for mending in _tried(study).values())


def answer(study: Evidence) -> str:
    """Whether the best model's map was kept, and what it does, in words."""
    name, before, after, mending = _before_and_after(study, None)
    change = f"from {before['log_loss'].value:.3f} to {after['log_loss'].value:.3f}"
    said = f"On rows that it didn't see, a map takes the log loss of {name} {change}. Lower is better."
    kept = (
        "It is kept, and changes no answer."
        if mending.risk_map
        else "It didn't help where it was fitted, so it isn't kept."
    )
    return f"{said} {kept}"


def table(study: Evidence, model: str | None = None, of_class: str | None = None) -> pd.DataFrame:
    """A model's risks as they are and after the map: overall, and for this class or else the one that matters."""
    name, before, after, mending = _before_and_after(study, model)
    index = class_to_show(study, before.runs[0], of_class)
    wanted = OF_A_CLASS if before.support[index] >= FEWEST_CASES else {}
    rows = {
        when: measures.overall(*OVERALL) | measures.of_class(index, *wanted)
        for when, measures in {"as it is": before, "after the map": after}.items()
    }
    return number_table(
        rows,
        "risks",
        f"The risks of {name}, with 95% intervals. For the first two, lower is better.",
        f"The others are of “{study.titles[index]}”, and are 1 at best." if wanted else "",
        _where(mending),
        "Each seed has its own map." if len(before.runs) > 1 else "",
        headings=OVERALL | OF_A_CLASS,
        formats=dict.fromkeys(OF_A_CLASS, ".2f"),
        sideways=True,
    )


@styled
def plot(study: Evidence, ax: Where = None, *, model: str | None = None, of_class: str | None = None) -> Figure:
    """A class's calibration curve, before the map and after it."""
    name, before, after, mending = _before_and_after(study, model)
    index, (panels, panel) = class_to_show(study, before.runs[0], of_class), one_panel(ax, height=3.4)
    for when, measures, tint in (("as it is", before, "#e69f00"), ("after the map", after, colour(name))):
        risks = measures.risks[index]
        stated = np.linspace(np.quantile(risks.risks[0], 0.002), np.quantile(risks.risks[0], 0.998), 80)
        draw_band(panel, stated, risks.curve(stated), tint, when)
    panel.plot([0, 1], [0, 1], ":", color="#222222", linewidth=1)
    title = study.titles[index]
    panel.set(xlabel=f"Stated risk of “{label(title)}”", ylabel="Share that have it", xlim=(0, 1), ylim=(0, 1))
    panel.set_title(label(name))
    panel.legend()
    return captioned(
        panels.figure,
        "Risks can be believed where their curve lies on the dotted line. Bands are 95% intervals.",
        _where(mending),
        title=f"Risks of {name} for {title}, before and after the map",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """Whether each model's map lowers its log loss."""
    claims = [
        Claim(
            f"map-helps-{name}",
            f"{name} gives better risks through a map",
            {name: study.core()[name]},
            _fall_in_log_loss(*_before_and_after(study, name)[1:3]),
            measure="the fall in its log loss",
            unit="",
            architecture=False,
            otherwise=f"{name} gives worse risks through a map",
        )
        for name in _tried(study)
    ]
    return judge(study, STUDY, claims)


def _tried(study: Evidence) -> dict[str, Mending]:
    return {name: found for name in risk_models(study) if (found := measured(study)[name].mending)}


def _before_and_after(study: Evidence, model: str | None) -> tuple[str, Measures, Measures, Mending]:
    name = scored_run(study, model, "A map to risks needs", best_first=True, risks=True).name
    before = measured(study)[name]
    require(before.mending, "A setup is frozen, so no map is fitted again")
    assert before.mending and before.mended
    return name, before, before.mended, before.mending


def _where(mending: Mending) -> str:
    if mending.fitted_on == "validation":
        return "The map was fitted on the validation rows."
    return "Each fifth of the test rows gets its risks from a map that was fitted on the others."


def _fall_in_log_loss(before: Measures, after: Measures) -> Estimate:
    was, now = (np.mean([losses(run.test, run.kind) for run in one.runs], 0) for one in (before, after))
    return mean_interval(was - now, groups=before.tests[0].groups)
