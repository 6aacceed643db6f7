"""Figures of the reference study as a whole, drawn from the book's summary.json."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb.plots.style import VERDICT_COLOURS, colour, figure


def tests(claim: Mapping[str, Any]) -> Figure:
    """Each of a claim's effects on its interval, over the range in which the claim says that it lies."""
    found = [test for test in claim["findings"] if test["effect"]]
    fig, axes = figure(max(1, len(found)), height=0.5 + 1.2 * max(1, len(found)), squeeze=False)
    fig.suptitle(fill(f"{claim['id']}: {claim['text']}", 80), fontweight="bold", fontsize=10)
    for ax, test in zip(axes[:, 0], found, strict=False):
        scale, tint = 100 if test["unit"] == "points" else 1, VERDICT_COLOURS[test["verdict"]]
        value, *ends = (scale * x for x in test["effect"].values() if x is not None)
        claimed = [None if end is None else scale * end for end in test["claimed"]]
        marks = [value, *ends, *(end for end in claimed if end is not None)]
        room = 0.25 * (max(marks) - min(marks)) or 1
        limits = min(marks) - room, max(marks) + room
        ax.axvspan(
            *(limit if end is None else end for end, limit in zip(claimed, limits, strict=True)), color="#d9efe6"
        )
        ax.plot(ends, [0] * len(ends), color=tint, linewidth=2.5)
        ax.plot(value, 0, "o", color=tint)
        ax.set_title(fill(f"{test['text'].partition('. ')[0]}: {test['verdict']}", 95), loc="left", fontsize=9)
        ax.set(xlim=limits, yticks=[], xlabel=test["unit"])
        ax.spines["left"].set_visible(False)
    return fig


def ladder(summary: Mapping[str, Any], published: Mapping[str, float]) -> Figure:
    """Accuracy from no information up to the full networks, under each split, with the paper's figures."""
    splits, rows = summary["splits"], {}
    rows["Always the largest class"] = {split: {"value": found["baseline"]} for split, found in splits.items()}
    rows["Eight border pixels"] = {split: found["border"] for split, found in splits.items()}
    for name in summary["models"]:
        rows[f"Narrow {name}"] = {split: f["narrow"][name] for split, f in splits.items() if name in f["narrow"]}
    rows |= {f"Full-width {name}": {"image": model["accuracy"]} for name, model in summary["models"].items()}

    fig, ax = figure(height=1.1 + 0.36 * len(rows))
    for place, (title, found) in enumerate(rows.items()):
        tint = colour(name) if (name := title.split()[-1]) in summary["models"] else "black"
        for split, estimate in found.items():
            at, face = (place + 0.17, "white") if split == "group" else (place - 0.17 * (len(found) > 1), tint)
            if estimate.get("low") is not None:
                ax.plot([estimate["low"], estimate["high"]], [at, at], color=tint, linewidth=1.4)
            ax.plot(estimate["value"], at, "o", color=tint, markerfacecolor=face, markersize=5)
            left = (estimate.get("low") or estimate["value"]) - 0.012
            ax.text(left, at, f"{estimate['value']:.1%}", ha="right", va="center", fontsize=7.5)
        if title.startswith("Full") and name in published:
            ax.plot(published[name], place + 0.3, "^", color="black", markersize=5)
    for marker, face, words in (("o", "black", "split by image"), ("o", "white", "split by group")):
        ax.plot([], marker, color="black", markerfacecolor=face, label=words)
    ax.plot([], "^", color="black", label="the paper's figure")
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlabel="Test accuracy", xlim=(0.2, 1), ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="x")
    fig.legend(loc="outside upper right", ncols=3)
    return fig
