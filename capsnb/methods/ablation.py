"""Ablation: does Conv3 matter most (M4), and does losing Conv2 do little harm (M5)? Retrained, and silenced."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb.drawing import Panels, Where, captioned, colour, draw_estimates, label, number_table, one_panel, styled
from capsnb.evidence import Evidence, Probe, Run
from capsnb.metrics import Estimate
from capsnb.metrics.retrained import (
    accuracy_lost,
    difference_of_runs,
    mean_over_runs,
    probed_rows,
    repeats_to_borrow_from,
    share_of_rows,
    spec_of,
)
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import option
from capsnb.selection import failure_warnings, left_out_notes, once, require, require_models
from capsnb.specs import DI_LAYERS
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "ablation", False
Without = tuple[str, ...]  # the layers that are left out
Variant = Without | str  # or the name that a trainer gives it
Readings = Mapping[str, Mapping[Variant, Estimate]]  # accuracies, for each way of losing them
# Pairs of rows that have the same architecture
TWINS = ((("conv1",), ("conv2",)), (("conv1", "conv3"), ("conv2", "conv3")))
LITTLE = 0.01  # ours: the paper puts no number on it
WAYS = {"retrained": "Retrained", "silenced_zero": "Silenced: zeros", "silenced_mean": "Silenced: mean"}
_TINTS = (colour("di"), "#882255", "#999933")
# Where each part of the network is drawn, and what feeds it
_PARTS = {"image": (0, 0), "conv1": (1, 1), "conv2": (1, -1), "conv3": (2, 0), "capsules": (3, 0)}
_PATHS = (("image", "conv1"), ("image", "conv2"), ("conv1", "conv3"), ("conv2", "conv3"), ("conv3", "capsules"))


def layers_kept(without: Without, layers: Sequence[str] = DI_LAYERS) -> str:
    return " + ".join(name.capitalize() for name in layers if name not in without) or "None of them"


def variant_name(variant: Variant) -> str:
    """By what it lacks."""
    if isinstance(variant, str):
        return variant
    names = (name.capitalize() if name in DI_LAYERS else name for name in variant)
    return f"Without {' and '.join(names)}" if variant else "Whole network"


def models(study: Evidence) -> list[str]:
    """The networks that were ablated. There must be one."""
    require_models(study, "The ablation")
    reasons = study.left_out(STUDY) | study.left_out("silenced", STUDY)
    return require(list(_readings(study)), "The ablation needs a network whose layers can be seen", reasons)


def by_layers(evidence: Evidence, model: str = "di") -> dict[Without, list[Run]]:
    """One network's runs, by the layers that they were built without."""
    rows: dict[Without, list[Run]] = {}
    for run in evidence.runs(STUDY):
        if run.name == model:
            rows.setdefault(spec_of(run).model.without, []).append(run)
    return rows


def twins(rows: dict[Without, list[Run]]) -> list[list[Run]]:
    """For each twin architecture, its different trained models. Twins that started alike end alike, and count once."""
    pairs = ([*rows.get(first, []), *rows.get(second, [])] for first, second in TWINS)
    return [list({np.asarray(run.test.scores).tobytes(): run for run in runs}.values()) for runs in pairs]


def applies(study: Evidence) -> bool:
    return bool(_readings(study))


def answer(study: Evidence) -> str:
    """What the first network loses with its layers, in words."""
    model = models(study)[0]
    way, rows = next(iter(_readings(study)[model].items()))
    whole, *damaged = rows.items()
    least, most = (pick(damaged, key=lambda row: -row[1].value) for pick in (min, max))
    ends = "; ".join(dict.fromkeys(f"{variant_name(variant)}: {found.value:.1%}" for variant, found in (least, most)))
    which = "these variants do best and worst" if len(damaged) > 1 else "there is one variant"
    how = "trained again" if way == WAYS["retrained"] else "with one layer silenced"
    return f"Whole, {model} gets {whole[1].value:.1%} right. {how.capitalize()}, {which}. {ends}."


def table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """For each variant: the accuracy when retrained and when silenced, and the retrained parameters."""
    model, rows = _picked(study, model), dict[str, dict[str, object]]()
    for key, way in WAYS.items():
        for variant, accuracy in _readings(study)[model].get(way, {}).items():
            rows.setdefault(variant_name(variant), {})[key] = accuracy
    for variant, parameters in _parameters(study, model).items():
        rows[variant_name(variant)]["parameters"] = parameters
    caption = "Accuracy with 95% intervals for the choice of images."
    return number_table(rows, "variant", caption, headings=WAYS, formats={"parameters": ",.0f"})


def twin_table(study: Evidence) -> pd.DataFrame:
    """How far apart the accuracies of one architecture lie when it is trained more than once."""
    rows = {}
    for (first, second), runs in zip(TWINS, twins(_retrained(study)), strict=True):
        reached = np.array([run.test.correct.mean() for run in runs])
        rows[f"{variant_name(first)}, or {variant_name(second).lower()}"] = {
            "different_models": len(runs),
            "lowest": reached.min(),
            "highest": reached.max(),
            "gap": np.ptp(reached) if len(runs) > 1 else np.nan,
        }
    alike = any(row["different_models"] == 1 for row in rows.values())
    return number_table(
        rows,
        "layers",
        "The accuracy of one architecture, trained more than once. A gap this small between other rows means little.",
        f"Twins that start alike end as the same model. Train more seeds ({option('seeds')}) to see the noise."
        if alike
        else "",
        formats=dict.fromkeys(("lowest", "highest", "gap"), ".2%"),
    )


def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """Accuracy for each choice of layers: retrained, silenced with zeros and silenced with the mean."""
    model = _picked(study, model)
    samples = [
        f"The silenced network is the first seed’s, on {len(probe.arrays['rows']):,} of the "
        f"{len(run.test.rows):,} test images."
        for run, probe in study.probes("silenced", STUDY)
        if run.name == model
    ]
    return captioned(
        draw_readings(_readings(study)[model], ax),
        "Accuracy with 95% intervals for the choice of images. The dotted line is the whole network.",
        "The panels have different scales." if len(_readings(study)[model]) > 1 else "",
        f"Retraining pools {study.options.folds} folds, and silencing is of the first." if study.options.folds else "",
        *samples,
        *left_out_notes(study.left_out(STUDY)),
        title=f"Ablation of {model}",
        warnings=failure_warnings(study.runs(STUDY)),
        of=study,
    )


def plot_sizes(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """The retrained networks' accuracy against their parameters."""
    model = _picked(study, model)
    parameters = require(_parameters(study, model), "This needs networks that were trained again, and their sizes")
    return captioned(
        draw_sizes(_readings(study)[model]["Retrained"], parameters, ax),
        "The retrained networks. Up and to the left is better.",
        title="Ablations by number of parameters",
        of=study,
    )


def plot_switches(
    study: Evidence, ax: Where = None, *, conv1: bool = True, conv2: bool = True, conv3: bool = True
) -> Figure:
    """`di` with these layers on or off, beside its accuracy under each reading."""
    _retrained(study)
    without = tuple(name for name, on in zip(DI_LAYERS, (conv1, conv2, conv3), strict=True) if not on)
    return captioned(
        draw_switches(without, _readings(study)["di"], ax),
        "The black marks are the whole network. Find a layer that the trained model needs and the design does not.",
        title="One ablation",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """For `di`, M4 and M5 when retrained and M5 when silenced. For a network of yours, what each layer is worth."""
    require_models(study, "The ablation")
    names = dict.fromkeys(run.name for run in study.runs(STUDY))
    own = [claim for name in names if name != "di" for claim in _worth_of_layers(study, name)]
    if not (rows := by_layers(study)):
        return judge(study, STUDY, own)
    whole, conv1, conv2, conv3 = (rows.get(without, []) for without in ((), ("conv1",), ("conv2",), ("conv3",)))
    # A side with several seeds brings its own variance, and must not lend it to itself.
    borrowed = [*repeats_to_borrow_from(study, whole), *twins(rows)] if len(whole) == 1 else []
    effect = partial(difference_of_runs, borrowed=borrowed)
    claims = [
        Claim(
            "M4-retrained",
            "di is less accurate when retrained without Conv3 than without Conv1 or Conv2",
            {"di without one twin": conv1 + conv2, "di without conv3": conv3},
            effect,
            measure="the extra loss, against the mean of those two,",
            paper=True,
        ),
        Claim(
            "M5-retrained",
            "di loses less than one point of accuracy when retrained without Conv2",
            {"di": whole, "di without conv2": conv2},
            effect,
            expect="below",
            measure="the loss",
            bound=LITTLE,
            paper=True,
        ),
        *(_silenced_claim(run, probe) for run, probe in study.probes("silenced", STUDY) if run.name == "di"),
    ]
    return [*judge(study, STUDY, claims), *judge(study, STUDY, own)]


@styled
def draw_readings(ways: Readings, ax: Where = None) -> Figure:
    """Accuracy for each choice of layers, in a panel for each way of losing the others."""
    variants = list(dict.fromkeys(variant for rows in ways.values() for variant in rows))
    panels = Panels(ax, 1, len(ways), height=1.3 + 0.26 * len(variants), sharey=True)
    for panel, (way, rows), tint in zip(panels.axes, ways.items(), _TINTS, strict=False):
        draw_estimates(panel, list(map(variants.index, rows)), list(rows.values()), tint)
        panel.axvline(rows[()].value, color="#888888", linewidth=1, linestyle=":")
        panel.set_yticks(range(len(variants)), [label(variant_name(variant), 30) for variant in variants])
        panel.set(title=way, xlabel="Accuracy", ylim=(len(variants) - 0.5, -0.5))
    return panels.figure


@styled
def draw_sizes(accuracies: Mapping[Variant, Estimate], parameters: Mapping[Variant, int], ax: Where = None) -> Figure:
    panels, panel = one_panel(ax, height=3.3)
    for (without, estimate), marker in zip(accuracies.items(), cycle("o^vs*<>"), strict=False):
        millions, tint = parameters[without] / 1e6, _TINTS["conv3" in without]
        panel.vlines(millions, estimate.low, estimate.high, color=tint, alpha=0.4)
        panel.plot(
            millions,
            estimate.value,
            marker,
            color=tint,
            markersize=7,
            label=label(variant_name(without), 30),
        )
    panel.set(xlabel="Parameters, in millions", ylabel="Accuracy")
    panel.grid(True)
    panels.legend("outside right upper")
    return panels.figure


@styled
def draw_switches(without: Without, ways: Readings, ax: Where = None) -> Figure:
    """The network with these layers switched off, beside each way's accuracy."""
    panels = Panels(ax, 1, 2, main=1, height=2.8, width_ratios=(5, 4))
    sketch, bars = panels.axes
    for ends in _PATHS:
        sketch.plot(*zip(*(_PARTS[end] for end in ends), strict=True), color="#bbbbbb")
    for name, place in _PARTS.items():
        text, face, ink = (f"{name}\noff", "#eeeeee", "#555555") if name in without else (name, colour("di"), "white")
        box = {"boxstyle": "round,pad=0.4", "facecolor": face, "linewidth": 0}
        sketch.text(*place, text.capitalize(), ha="center", va="center", bbox=box, color=ink, size=9)
    sketch.set(xlim=(-0.4, 3.5), ylim=(-1.6, 1.6))
    sketch.set_axis_off()
    for row, (way, rows) in enumerate(ways.items()):
        result = "not run with all three off"
        if without in rows:
            bars.barh(row, rows[without].value, 0.4, color=_TINTS[row])
            result = f"{rows[without]:.1%}"
        bars.vlines(rows[()].value, row - 0.25, row + 0.25, color="black")
        bars.text(0.01, row - 0.3, f"{way}: {result}", size=8)
    bars.set(xlim=(0, 1.02), ylim=(len(ways) - 0.6, -0.6), yticks=[], xlabel="Accuracy", title=variant_name(without))
    return panels.figure


def _retrained(study: Evidence) -> dict[Without, list[Run]]:
    require_models(study, "The ablation")
    return require(by_layers(study), "This part is about the layers of di, which isn't among these models")


@once
def _readings(study: Evidence) -> dict[str, Readings]:
    """By the network's name."""
    found: dict[str, dict[str, dict[Variant, Estimate]]] = defaultdict(dict)
    for name in dict.fromkeys(run.name for run in study.runs(STUDY)):
        if rows := variants(study, name):
            found[name][WAYS["retrained"]] = {variant: mean_over_runs(runs) for variant, runs in rows.items()}
    for run, probe in study.probes("silenced", STUDY):
        seen = probed_rows(run, probe)
        for filling in ("zero", "mean"):
            answers = zip(probe.info["without"], probe.arrays[filling].T, strict=True)
            found[run.name][WAYS[f"silenced_{filling}"]] = {
                tuple(without): share_of_rows(predicted == seen.labels, seen) for without, predicted in answers
            }
    return dict(found)


def _picked(study: Evidence, model: str | None) -> str:
    return choose("model", model, models(study)) if model else models(study)[0]


def variants(study: Evidence, name: str) -> dict[Variant, list[Run]]:
    """One network's runs, by what they lack. There are none unless it was trained again in other forms."""
    rows = by_layers(study, name)
    return {
        without[0] if without and spec_of(runs[0]).model.is_fitted else without: runs
        for without, runs in rows.items()
        if len(rows) > 1
    }


def _parameters(study: Evidence, name: str) -> dict[Variant, int]:
    rows = variants(study, name).items()
    return {variant: runs[0].info["parameters"] for variant, runs in rows if "parameters" in runs[0].info}


def _worth_of_layers(study: Evidence, name: str) -> list[Claim]:
    rows, claims = variants(study, name), []
    for variant, runs in rows.items():
        if isinstance(variant, str) or len(variant) == 1:
            part, how = (
                (variant, f"as “{variant}”") if isinstance(variant, str) else (variant[0], f"without {variant[0]}")
            )
            text, otherwise = (f"{name} is {side} accurate when retrained {how}" for side in ("less", "more"))
            compared = {name: rows[()], f"{name} {how}": runs}
            claims.append(
                Claim(
                    f"{name}-needs-{part}", text, compared, difference_of_runs, measure="the loss", otherwise=otherwise
                )
            )
    return claims


def _silenced_claim(run: Run, probe: Probe) -> Claim:
    """M4 has no such test: Conv3 is the only path to the capsules, so silencing it hides the image in any case."""
    answers, column = probe.arrays["zero"], probe.info["without"].index
    return Claim(
        "M5-silenced",
        "This di loses less than one point of accuracy with Conv2 silenced and no retraining",
        {"di": [run]},
        accuracy_lost(answers[:, column([])], answers[:, column(["conv2"])], probed_rows(run, probe)),
        expect="below",
        measure="the loss",
        bound=LITTLE,
        architecture=False,
    )
