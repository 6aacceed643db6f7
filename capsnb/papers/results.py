"""Tables and figures of the reference study as a whole. Those with a `summary` take the book's summary.json."""

from collections.abc import Mapping
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb.drawing import Panels, Where, captioned, number_table, one_panel
from capsnb.drawing.style import VERDICT_COLOURS, colour, styled
from capsnb.methods import ablation, confusion
from capsnb.metrics import Estimate
from capsnb.metrics.retrained import mean_over_runs, spec_of
from capsnb.papers import reference
from capsnb.results import measured
from capsnb.specs import Json


def accuracy_table() -> pd.DataFrame:
    """The first paper's test accuracies beside ours."""
    rows = {}
    for part, published in reference.PUBLISHED.items():
        for name in ("di", "dr"):
            runs = reference.book_study(part).core()[name]
            rows[part, name] = {
                "the_paper": published.get(name, np.nan),
                "ours": mean_over_runs(runs),
                "width": spec_of(runs[0]).model.width,
                "epochs": len(runs[0].history["loss"]),
                "our_copy": reference.PARTS[part].partial or "complete",
            }
    return number_table(
        rows,
        ["data", "model"],
        "Test accuracy, with 95% intervals for the choice of test images. Compare the columns only where our copy is",
        "complete. Even there, the test images are not the paper's, and the training schedule is ours.",
        formats={"the_paper": ".2%", "ours": ".2%", "width": "g"},
    )


def ablation_table() -> pd.DataFrame:
    """The first paper's ablation beside ours."""
    full, narrow = (ablation.by_layers(reference.book_study(part)) for part in ("full-ablation", "ablation"))
    rows = {
        ablation.layers_kept(without): {
            "the_paper": published,
            "ours_at_full_width": mean_over_runs(full[without]) if without in full else np.nan,
            "ours_narrow": mean_over_runs(narrow[without]),
        }
        for without, published in reference.PUBLISHED_ABLATION.items()
    }
    caption = "Accuracy on tomato, split by image, by the layers that di keeps. Compare the order of the rows."
    return number_table(rows, "layers", caption, formats=dict.fromkeys(rows[ablation.layers_kept(())], ".2%"))


def baseline_table(part: str) -> pd.DataFrame:
    """A part's networks, under the largest class and the border pixels."""
    study = reference.book_study(part)
    shortcut, measures = study.card.audit["shortcut"], ("accuracy", "balanced_accuracy")
    rows: dict[str, Json] = {
        "largest class": {"accuracy": shortcut["baseline"]},
        "eight border pixels": {"accuracy": Estimate.from_json(shortcut["accuracy"])},
    }
    rows |= {name: found.overall(*measures) for name, found in measured(study).items()}
    return number_table(
        rows,
        "model",
        f"{part}, with 95% intervals. Read each network from the two baselines above it.",
        f"{reference.setting(part)} The data: {study.card.audit['credit']}.",
        formats=dict.fromkeys(measures, ".1%"),
    )


def plot_rates(data: str, rate: str, ax: Where = None) -> Figure:
    """One rate of each class, for a part's networks."""
    return confusion.plot_rates(reference.book_study(data), ax, rate=rate)


def plot_claim(summary: Json, claim: str, ax: Where = None) -> Figure:
    """The tests of the claim with this id."""
    return captioned(
        draw_tests(next(found for found in summary["claims"] if found["id"] == claim), ax),
        "The shaded range is what the claim says. The line is our 95% interval. It supports the claim if it lies",
        "wholly in the shade, and goes against it if it lies wholly outside. A dot with no line is an exact count.",
    )


@styled
def draw_tests(claim: Json, ax: Where = None) -> Figure:
    """Each of a claim's effects on its interval, over the range in which the claim says that it lies."""
    tests = [test for test in claim["findings"] if test["effect"]]
    rows = max(1, len(tests))
    panels = Panels(ax, rows, height=0.5 + 1.2 * rows)
    for panel, test in zip(panels.axes, tests, strict=False):
        _draw_test(panel, test)
    panels.title(fill(f"{claim['id']}: {claim['text']}", 80), fontweight="bold", fontsize=10)
    return panels.figure


@styled
def draw_ladder(summary: Json, published: Mapping[str, float], ax: Where = None) -> Figure:
    """Accuracy from no information up to the networks, under each split, with the paper's figures."""
    splits, rows = summary["splits"], {}
    rows["Always the largest class"] = {split: {"value": found["baseline"]} for split, found in splits.items()}
    rows["Eight border pixels"] = {split: found["border"] for split, found in splits.items()}
    for name in summary["models"]:
        rows[name] = {split: found["models"][name] for split, found in splits.items()}

    panels, panel = one_panel(ax, height=1.1 + 0.5 * len(rows))
    for place, (name, by_split) in enumerate(rows.items()):
        _draw_rung(panel, place, by_split, colour(name) if name in summary["models"] else "black")
        if name in published:
            panel.plot(published[name], place + 0.38, "^", color="black", markersize=5)
    panel.plot([], "o", color="black", label="split by group")
    panel.plot([], "o", color="black", markerfacecolor="white", label="split by image, as in the paper")
    panel.plot([], "^", color="black", label="the paper's figure")
    panel.set_yticks(range(len(rows)), rows)
    panel.set(xlabel="Test accuracy", xlim=(0.2, 1), ylim=(len(rows) - 0.4, -0.6))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.grid(axis="x")
    panels.legend("outside upper right", ncols=3)
    return panels.figure


def _draw_test(ax: Axes, test: Json) -> None:
    scale, tint = 100 if test["unit"] == "points" else 1, VERDICT_COLOURS[test["verdict"]]
    value, *ends = (scale * x for x in test["effect"].values() if x is not None)
    claimed_from, claimed_to = (None if end is None else scale * end for end in test["claimed"])
    marks = [mark for mark in (value, *ends, claimed_from, claimed_to) if mark is not None]
    room = 0.25 * (max(marks) - min(marks)) or 1
    left, right = min(marks) - room, max(marks) + room
    shade_from = left if claimed_from is None else claimed_from
    shade_to = right if claimed_to is None else claimed_to
    ax.axvspan(shade_from, shade_to, color="#d9efe6")
    ax.plot(ends, [0] * len(ends), color=tint, linewidth=2.5)
    ax.plot(value, 0, "o", color=tint)
    ax.set_title(fill(f"{test['claim']}: {test['verdict']}", 95), loc="left", fontsize=9)
    ax.set(xlim=(left, right), yticks=[], xlabel=test["unit"])
    ax.spines["left"].set_visible(False)


def _draw_rung(ax: Axes, place: int, by_split: Mapping[str, Mapping[str, float]], tint: str) -> None:
    """A filled dot for the split by group, and under it a hollow one for the split by image."""
    for split, estimate in by_split.items():
        at, face = (place + 0.17, "white") if split == "image" else (place - 0.17, tint)
        if estimate.get("low") is not None:
            ax.plot([estimate["low"], estimate["high"]], [at, at], color=tint, linewidth=1.4)
        ax.plot(estimate["value"], at, "o", color=tint, markerfacecolor=face, markersize=5)
        left = (estimate.get("low") or estimate["value"]) - 0.012
        ax.text(left, at, f"{estimate['value']:.1%}", ha="right", va="center", fontsize=7.5)
