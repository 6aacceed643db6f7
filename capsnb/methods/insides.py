"""Is it really a capsule network? Whether an image's answer is its own, and what a model's routing really does."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb import checks
from capsnb.drawing import Where, captioned, colour, label, number_table, one_panel, styled
from capsnb.evidence import Evidence, Run
from capsnb.selection import once, require, require_models
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", False
HEADINGS = {
    "alone": "Right, one image at a time",
    "batched": "Right, in batches of one class",
    "changed": "Answers that those batches change",
    "repeated": "Answers that a second run changes",
    "total": "A child's couplings, summed over the parents",
    "longest": "Longest class capsule",
}


def applies(study: Evidence) -> bool:
    return bool(_tried(study))


def table(study: Evidence) -> pd.DataFrame:
    """What was measured of each model that a user brought."""
    rows = {}
    for name, run in _required(study).items():
        batches, rule, images = run.info["batches"], run.info.get("rule", {}), len(run.test.rows)
        right = batches.get("right_alone", run.test.is_top.sum())
        counts = {"alone": right, "batched": batches.get("right_in_batches", right)}
        counts |= {key: batches.get(key, 0) for key in ("changed", "repeated")}
        total = rule.get("total", 1.0 if "sums_over" in rule else np.nan)
        rows[name] = {key: count / batches.get("images", images) for key, count in counts.items()}
        rows[name] |= {"total": total, "longest": rule.get("longest", np.nan)}
    return number_table(
        rows,
        "model",
        "By the highest score, for the first seed. In Sabour and others' network the first two are the same,",
        "the next two are 0, the sum is 1 and no capsule is longer than 1. A model whose scores didn't move in a trial",
        "on a few images was scored only once.",
        headings=HEADINGS,
        formats=dict.fromkeys(HEADINGS, ".1%") | {"total": ".3g", "longest": ".3g"},
        sideways=True,
    )


@styled
def plot(study: Evidence, ax: Where = None) -> Figure:
    """Each model's accuracy one image at a time, and in batches that each hold one class."""
    found = table(study)
    panels, panel = one_panel(ax, height=1.5 + 0.55 * len(found))
    for shift, key, tint in ((-0.2, "alone", colour("di")), (0.2, "batched", "#e69f00")):
        bars = panel.barh(np.arange(len(found)) + shift, found[key], 0.38, color=tint, label=HEADINGS[key])
        panel.bar_label(bars, [f"{share:.1%}" for share in found[key]], padding=3)
    panel.set_yticks(range(len(found)), list(map(label, found.index)))
    panel.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6), ylim=(len(found) - 0.5, -0.5))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panels.legend("outside lower center", ncols=2)
    caption = "Where a model's two bars differ, the other images in the batch give its answers away."
    return captioned(panels.figure, caption, title="Accuracy alone and in sorted batches", of=study)


@once
def findings(study: Evidence) -> list[Finding]:
    """The checks `batch-dependence` and `routing-rule`."""
    require_models(study, "Looking inside")
    return checks.shown(study, "batch-dependence", "routing-rule")


def _tried(study: Evidence) -> dict[str, Run]:
    return {name: run for name, (run, *_) in study.core().items() if "batches" in run.info}


def _required(study: Evidence) -> dict[str, Run]:
    require_models(study, "Looking inside")
    return require(_tried(study), "This is measured of the models that you bring, and these are all capsnb's own")
