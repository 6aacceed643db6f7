"""Size and speed: does `di` have about 3.8 million fewer parameters than `dr`, and so need less computation (M9)?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb import layouts
from capsnb.drawing import Panels, Where, captioned, label, number_table, styled
from capsnb.evidence import Evidence, Probe
from capsnb.metrics import Estimate
from capsnb.runtime.messages import each_in_words
from capsnb.selection import left_out_notes, once, require, require_models, require_probes
from capsnb.specs import ModelSpec
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", False
PAPER = (28, 28, 3), 10  # its images' shape, and its classes
BATCHES = (1, 100)
_PARTS = {
    "convolutions or backbone": "#332288",
    "primary capsules": "#44aa99",
    "routed or dense layers": "#ddcc77",
    "decoder": "#bbbbbb",
}


def totals(spec: ModelSpec, shape: tuple[int, ...], classes: int) -> tuple[int, int]:
    """Parameters with the decoder, as the paper counts them, and the operations of a prediction, which skips it."""
    costs = layouts.costs(spec, shape, classes)
    return sum(cost.parameters for cost in costs), sum(cost.operations for cost in costs if cost.name != "decoder")


def answer(study: Evidence) -> str:
    """The trained models' parameters and operations, in words."""
    millions = table(study).groupby("model", sort=False).first() / 1e6
    names = {"parameters": "the parameters", "operations": "the operations of one prediction"}
    return " ".join(
        f"In millions, {name} are {each_in_words(known.items(), ',.2f')}."
        for key, name in names.items()
        if len(known := millions[key].dropna())
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each model's parameters and operations on these images, as trained and at full width."""
    require_models(study, "Counting parameters")
    ours, notes = _our_networks(study), []
    rows: dict[tuple[str, str], dict[str, float]] = {}
    for name, (run, *_) in study.core().items():
        if trained := ours.get(name):
            for spec in dict.fromkeys([trained, ModelSpec(name, routings=trained.routings)]):
                parameters, operations = totals(spec, study.card.shape, len(study.classes))
                setting = f"width {spec.width:g}, as trained" if spec == trained else f"width {spec.width:g}"
                rows[name, setting] = {"parameters": parameters, "operations": operations}
        elif "parameters" in run.info:
            rows[name, "as given"] = {
                "parameters": run.info["parameters"],
                "operations": run.info.get("operations", np.nan),
            }
            notes.append(f"The operations of {name} are those of its convolutions and products of matrices.")
        else:
            notes.append(f"{name} is left out of the counts: only its scores can be seen.")
    return number_table(
        require(rows, "Counting parameters needs a network, and only these models' scores can be seen"),
        ["model", "setting"],
        "For this data set's image size and classes, with the full width beside the trained one.",
        *notes,
        formats={"operations": ",.0f"},
    )


def stage_table(*networks: str) -> pd.DataFrame:
    """Some of our networks stage by stage, at full width, for the first paper's images."""
    rows = {
        (name, cost.name): {"output": cost.shape_text, "parameters": cost.parameters, "operations": cost.operations}
        for name in networks
        for cost in layouts.costs(ModelSpec(name), *PAPER)
    }
    return number_table(
        rows,
        ["model", "stage"],
        "Stage by stage. Many weights on a large grid cost the most operations.",
        "The decoder runs only in training and to redraw an image.",
    )


def time_table(study: Evidence) -> pd.DataFrame:
    """The milliseconds that each model takes to score one image, and a batch of 100."""
    probes, rows = _measurements(study), {}
    for name, probe in probes.items():
        for batch in BATCHES:
            taken = 1000 * probe.arrays[f"seconds_{batch}"].astype(float)
            row = {"fastest": taken.min(), "median": np.median(taken), "for_each_image": taken.min() / batch}
            rows[name, f"batch of {batch}"] = row
    headings = {"fastest": "fastest, ms", "median": "median, ms", "for_each_image": "fastest for each image, ms"}
    return number_table(
        rows,
        ["model", "batch"],
        f"Latency on {machines(study)}. A median far above the fastest call means that the machine was busy.",
        *left_out_notes(study.left_out("size"), of="these measurements"),
        headings=headings,
        formats=dict.fromkeys(headings, ".3g"),
    )


def machines(study: Evidence) -> str:
    """Those on which the models were timed."""
    return "; ".join(dict.fromkeys(probe.info["processor"] for probe in _measurements(study).values()))


def memory_table(study: Evidence) -> pd.DataFrame:
    """The megabytes of each model's weights, and of its working memory for a batch."""
    headings = {"weights": "weights, MB"} | {f"working_{batch}": f"working, batch of {batch}, MB" for batch in BATCHES}
    probes = _measurements(study)
    rows = {name: {key: probe.info.get(key, np.nan) / 1e6 for key in headings} for name, probe in probes.items()}
    caption = "Memory for predictions. Compare the weights with the working memory of a batch. Training needs more."
    return number_table(rows, "model", caption, headings=headings, formats=dict.fromkeys(headings, ".1f"))


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Where the parameters and operations of the networks trained here lie."""
    require_models(study, "Counting parameters")
    ours = require(_our_networks(study), "Counts by part need one of capsnb's networks, and there is none here")
    costs = {name: layouts.costs(spec, study.card.shape, len(study.classes)) for name, spec in ours.items()}
    caption = "The two counts for the models that the other chapters judge."
    return captioned(
        draw_parts(costs, "As trained, on these images", ax),
        caption,
        title="Parameters and operations as trained",
        of=study,
    )


def plot_full_width(
    networks: Sequence[str] = ("di", "dr", "cnnwp"), ax: Where = None, *, image_side: int = 28, classes: int = 10
) -> Figure:
    """The same for some of our networks at full width, on square colour images. It needs no study."""
    costs = {name: layouts.costs(ModelSpec(name), (image_side, image_side, 3), classes) for name in networks}
    return captioned(
        draw_parts(costs, f"Full width, {image_side}×{image_side} colour images, {classes} classes", ax),
        "The order by parameters needn't be the order by operations.",
        title="Parameters and operations at full width",
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """M9. The counts are exact."""
    require_models(study, "Counting parameters")
    ours = {name: spec for name, spec in _our_networks(study).items() if name in ("di", "dr")}
    if not ours:
        return []
    di_parameters, di_operations = totals(ModelSpec("di"), *PAPER)
    dr_parameters, dr_operations = totals(ModelSpec("dr"), *PAPER)
    setting = "at full width, on the paper’s 28×28 colour images in ten classes"
    claims = [
        Claim(
            "M9-parameters",
            f"di has about 3.8 million fewer parameters than dr {setting}",
            {},
            _exact(dr_parameters - di_parameters),
            expect="same",
            unit="parameters",
            bound=3.8e6,
            margin=0.05e6,
            paper=True,
            architecture=False,
        ),
        _cheaper("M9-operations", setting, di_operations / dr_operations),
    ]
    if len(ours) == 2:
        here = {name: totals(spec, study.card.shape, len(study.classes))[1] for name, spec in ours.items()}
        setting = "at the width trained here, on these images"
        claims.append(_cheaper("M9-operations-here", setting, here["di"] / here["dr"]))
    return judge(study, STUDY, claims)


@styled
def draw_parts(networks: Mapping[str, Sequence[layouts.Cost]], title: str = "", ax: Where = None) -> Figure:
    """Each network's parameters, and the operations of one prediction, split by the part that they belong to."""
    panels = Panels(ax, 1, 2, height=1.5 + 0.4 * len(networks), sharey=True)
    for panel, count in zip(panels.axes, ("parameters", "operations"), strict=True):
        for row, costs in enumerate(networks.values()):
            total = 0.0
            for part, tint in _PARTS.items():
                used = (part, count) != ("decoder", "operations")  # a prediction skips the decoder
                millions = sum(getattr(cost, count) for cost in costs if used and _part_of(cost.name) == part) / 1e6
                panel.barh(row, millions, 0.65, left=total, color=tint, label=None if row else part)
                total += millions
            text = f"{total:.2f}" if total < 100 else f"{total:,.0f}"
            panel.annotate(text, (total, row), (3, 0), textcoords="offset points", va="center")
        panel.set(xlabel=f"{count.capitalize()}, in millions", xlim=(0, 1.25 * panel.dataLim.x1))
    panels.axes[0].set_yticks(range(len(networks)), map(label, networks))
    panels.axes[0].invert_yaxis()
    panels.legend("outside lower center", ncols=4)
    panels.title(title, size=10.5)
    return panels.figure


def _our_networks(study: Evidence) -> dict[str, ModelSpec]:
    specs = {name: runs[0].spec.model for name, runs in study.core().items() if runs[0].spec}
    return {name: spec for name, spec in specs.items() if isinstance(spec, ModelSpec)}


def _measurements(study: Evidence) -> dict[str, Probe]:
    return require_probes(study, "size", "Timing", "No model here was timed")


def _part_of(stage: str) -> str:
    if stage.startswith(("hidden", "dense", "classes")):
        return "routed or dense layers"
    return {"primary": "primary capsules", "decoder": "decoder"}.get(stage, "convolutions or backbone")


def _cheaper(key: str, setting: str, ratio: float) -> Claim:
    return Claim(
        key,
        f"di needs less computation than dr {setting}",
        {},
        _exact(ratio),
        expect="below",
        measure="its count of operations for one prediction",
        unit="times that of dr",
        bound=1,
        paper=True,
        architecture=False,
    )


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)
