"""Look at the data first: could a model score well on this test set without learning what we want it to learn?"""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from capsnb.data.audit import PARTS
from capsnb.drawing import (
    Panels,
    Where,
    captioned,
    class_colours,
    class_labels,
    class_ticks,
    label,
    number_table,
    styled,
)
from capsnb.evidence import Evidence
from capsnb.results.models import masks
from capsnb.runtime.errors import choose
from capsnb.selection import cases, pick_class, require, require_images
from capsnb.specs import Json
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = None, True  # every report has it, and a summary holds its audit in place of findings
MOST_CLASSES = 70  # a page's worth of pictures
MOST_SKIPPED, MOST_SHARES = 50, 6
ORDERS = ("at random", "least like the mean", "darkest")


def table(study: Evidence) -> pd.DataFrame:
    """The number of images of each class in each part, and of patients or other groups where there are some."""
    counts = as_json(study)
    columns = counts["parts"] | {f"{part} groups": found for part, found in counts.get("groups_by_part", {}).items()}
    rows = {name: {column: found[name] for column, found in columns.items()} for name in study.classes}
    groups = "A group is a patient or the like, and counts under each of its classes."
    return number_table(
        rows, "class", f"{cases(study).capitalize()} by class and part.", groups if "groups_by_part" in counts else ""
    )


def as_json(study: Evidence) -> dict[str, dict[str, dict[str, int]]]:
    """`parts` in summary.json, and `groups_by_part` where there are groups."""
    card, groups = study.card, study.groups

    def by_class(labels: np.ndarray) -> dict[str, int]:
        return dict(zip(card.classes, np.bincount(labels, minlength=len(card.classes)).tolist(), strict=True))

    masks = {name: card.parts == part for part, name in enumerate(PARTS) if card.shape or part in card.parts}
    counts = {"parts": {name: by_class(card.labels[mask]) for name, mask in masks.items()}}
    if groups is not None:
        pairs = pd.DataFrame({"label": card.labels, "group": groups})
        distinct = {name: pairs[mask].drop_duplicates()["label"].to_numpy() for name, mask in masks.items()}
        counts["groups_by_part"] = {name: by_class(labels) for name, labels in distinct.items()}
    return counts


def skipped_table(study: Evidence) -> pd.DataFrame:
    """The first files that couldn't be read, and why."""
    skipped = require(study.card.audit["skipped"], "No file was skipped")
    rows = {item["file"]: {"reason": item["reason"]} for item in skipped[:MOST_SKIPPED]}
    return number_table(rows, "file", f"Skipped files: {len(skipped):,}. Up to {MOST_SKIPPED} are listed.")


def leak_table(study: Evidence) -> pd.DataFrame:
    """How many sets of exact and of near duplicates there are, and how many cross parts or labels."""
    duplicates, groups = _check(study, "duplicates"), study.card.audit["groups"]
    rows = {kind: {key: n for key, n in found.items() if key != "examples"} for kind, found in duplicates.items()}
    about_groups = "The data names no groups. If several images show one subject, that leak goes unseen."
    if groups:
        divided = f"{groups['across_parts']:,} of the {groups['count']:,} groups"
        about_groups = f"The split is by {study.card.split}. It divides {divided}."
    caption = "Sets of duplicates, those that cross parts or labels, and the test images with a copy in another part."
    return number_table(rows, "duplicates", caption, about_groups)


def cue_table(study: Evidence) -> pd.DataFrame:
    """The commonest classes' shares in each subgroup of the test rows, for the check of shortcuts."""
    subgroups = require(masks(study), "There are no columns such as site or scanner to look for a shortcut in")
    labels = study.core()[study.models[0]][0].test.labels
    shown = np.argsort(-np.bincount(labels), kind="stable")[:MOST_SHARES]
    rows = {
        subgroup: {"test rows": int(mask.sum())}
        | {f"“{study.titles[at]}”": np.mean(labels[mask] == at) for at in shown}
        for subgroup, mask in subgroups.items()
    }
    shares = list(next(iter(rows.values())))[1:]
    caption = "The classes' shares in each subgroup. Where they differ much, the subgroup alone gives the class away."
    return number_table(rows, ["column", "subgroup"], caption, formats=dict.fromkeys(shares, ".1%"))


def plot(study: Evidence, ax: Where = None) -> Figure:
    """A bar for each class, divided into its training, validation and test images."""
    parts, credit = as_json(study)["parts"], study.card.audit.get("credit")
    panels = Panels(ax, height=min(1.4 + 0.24 * len(study.classes), 11))
    draw_parts(panels.axes[0], parts)
    totals = ", ".join(f"{sum(counts.values()):,} {part}" for part, counts in parts.items())
    return captioned(
        panels.figure,
        f"By part, there are {totals}.",
        f"Source: {credit}." if credit else "",
        title=f"{cases(study).capitalize()} by class and part",
        of=study,
    )


def plot_examples(study: Evidence, ax: Where = None) -> Figure:
    """The first image of each class."""
    members = _members(study)
    images = require_images(study, [rows[0] for rows in members.values()])
    caption = "The first image of each class."
    return captioned(
        _draw_one_for_each_class(images, list(members), ax), caption, title="An image of each class", of=study
    )


def plot_means(study: Evidence, ax: Where = None) -> Figure:
    """Each class's mean image."""
    members = _members(study)
    if (means := study.card.means) is None:
        means = np.array([require_images(study, rows).mean(0).round() for rows in members.values()], np.uint8)
    fig = _draw_one_for_each_class(means[:MOST_CLASSES], list(members), ax)
    return captioned(
        fig, "Class means. Backgrounds that differ can give a class away.", title="Mean image of each class", of=study
    )


def plot_duplicates(study: Evidence, ax: Where = None) -> Figure:
    """The worst few duplicates, in pairs."""
    examples = [example for found in _check(study, "duplicates").values() for example in found["examples"][:3]]
    rows, titles = [], []
    for example in require(examples, "There are no duplicates to show"):
        for copy in (0, 1):
            rows.append(example["rows"][copy])
            file, of_class, part = (example[key][copy] for key in ("files", "labels", "parts"))
            lines = file.rpartition("/")[2], study.titles[study.classes.index(of_class)], part
            titles.append("\n".join(label(line, 16) for line in lines))
    caption = "Some duplicates in pairs, with file, label and part. Check that they match."
    return captioned(draw_gallery(require_images(study, rows), titles, 6, ax), caption, title="Duplicates", of=study)


def plot_shortcut(study: Evidence, ax: Where = None) -> Figure:
    """The accuracy from eight border pixels, beside that of always naming the largest class."""
    panels = Panels(ax, height=1.7)
    draw_shortcut(panels.axes[0], _check(study, "shortcut"))
    caption = "A longer upper bar means that the border gives the class away. Its line is a 95% interval."
    return captioned(panels.figure, caption, title="Accuracy from border pixels", of=study)


def plot_class(study: Evidence, ax: Where = None, *, of_class: str, images: str = "at random") -> Figure:
    """Twenty images of a class, chosen in one of `ORDERS`."""
    x = require_images(study, np.flatnonzero(study.card.labels == pick_class(study.classes, of_class)))
    if choose("order", images, ORDERS) == "at random":
        rank = np.random.default_rng(0).random(len(x))
    elif images == "darkest":
        rank = x.mean((1, 2, 3))
    else:
        rank = -np.abs(x - x.mean(0, dtype=np.float32)).mean((1, 2, 3))
    caption = "Up to 20 images of a class. Wrong labels, blank images, text and frames show up here."
    return captioned(
        draw_gallery(x[rank.argsort()[:20]], columns=10, ax=ax), caption, title="Images of one class", of=study
    )


def pictured_classes(study: Evidence) -> list[str]:
    """The choices of `plot_class`."""
    return list(_members(study))


def findings(study: Evidence) -> list[Finding]:
    """The audit's warnings. They are about the data alone, so their verdict is "warning"."""
    warnings = study.card.audit["warnings"]
    return [Finding(f"data-{number}", "data", "warning", text) for number, text in enumerate(warnings, 1)]


@styled
def draw_parts(ax: Axes, parts: Mapping[str, Mapping[str, int]]) -> None:
    """One bar for each class, divided into its training, validation and test images."""
    classes = list(next(iter(parts.values())))
    left = np.zeros(len(classes))
    for (part, counts), tint in zip(parts.items(), class_colours(len(parts)), strict=True):
        widths = [counts[name] for name in classes]
        ax.barh(range(len(classes)), widths, left=left, color=tint, label=part)
        left += widths
    class_ticks(ax, classes, "y")
    ax.set(xlabel="Count", ylabel="Class", xlim=(0, 1.03 * left.max()), ylim=(len(classes) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.legend(ncols=len(parts), loc="lower center", bbox_to_anchor=(0.5, 1))


@styled
def draw_gallery(images: np.ndarray, titles: Sequence[str] = (), columns: int = 8, ax: Where = None) -> Figure:
    """A grid of uint8 images on one axes. The titles must be safe already: see `labels.label`."""
    rows, (height, width) = ceil(len(images) / columns), images.shape[1:3]
    across = 7.2 / columns  # inches, as are the axes' units
    tall = min(across * height / width, 1.6)
    heading = 0.15 * max((title.count("\n") + 1 for title in titles), default=0)
    panels = Panels(ax, height=rows * (tall + heading) + 0.1)
    (frame,) = panels.axes
    frame.set_axis_off()
    frame.set(xlim=(0, 7.2), ylim=(rows * (tall + heading), 0))
    half = 0.45 * tall * width / height
    for position, image in enumerate(images):
        row, column = divmod(position, columns)
        middle, bottom = (column + 0.5) * across, (row + 1) * (tall + heading)
        top = bottom - 0.9 * tall
        frame.imshow(image, cmap="gray", vmin=0, vmax=255, extent=(middle - half, middle + half, bottom, top))
        if titles:
            frame.text(middle, top - 0.02, titles[position], ha="center", va="bottom", fontsize=8)
    return panels.figure


@styled
def draw_shortcut(ax: Axes, shortcut: Json) -> None:
    """The accuracy from border pixels, with its interval, beside that of always naming the largest class."""
    value, low, high = (shortcut["accuracy"][end] for end in ("value", "low", "high"))
    names = [f"largest class: {shortcut['baseline']:.1%}", f"eight border pixels: {value:.1%}"]
    ax.barh(names, [shortcut["baseline"], value], color=["#999999", *class_colours(1)])
    if low is not None:
        ax.errorbar(value, 1, xerr=[[value - low], [high - value]], color="black", capsize=4)
    ax.set(xlim=(0, 1), xlabel="Test accuracy")
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def _check(study: Evidence, name: str) -> Json:
    return require(study.card.audit.get(name, {}), "This check needs the images, and this study has only scores")


def _members(study: Evidence) -> dict[str, np.ndarray]:
    """The rows of each of the first classes that have any."""
    labels = study.card.labels
    return {study.classes[index]: np.flatnonzero(labels == index) for index in np.unique(labels)[:MOST_CLASSES]}


def _draw_one_for_each_class(images: np.ndarray, classes: Sequence[str], ax: Where) -> Figure:
    titles = class_labels(classes, 14)
    return draw_gallery(images, titles, 7 if max(map(len, titles)) > 8 else 10, ax)
