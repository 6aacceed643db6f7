"""Clusters: do class capsules separate the classes better than pixels, and those of `di` best (M10)?"""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsnb.drawing import Panels, Where, captioned, class_colours, class_labels, label, number_table, styled
from capsnb.evidence import Evidence, Probe, Run
from capsnb.metrics.retrained import sample_mean, sample_rate
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import each_in_words
from capsnb.selection import (
    left_out_notes,
    once,
    pick_class,
    pick_model,
    require_models,
    require_probes,
    runs_and_probes,
)
from capsnb.verdicts import Claim, Finding, judge, pick

STUDY, FROM_SCORES = "core", False
METHODS = {"tsne": "t-SNE", "umap": "UMAP"}
MOST_TAGS = 20
_NEIGHBOUR = "the difference in nearest-neighbour accuracy"


def models(study: Evidence) -> dict[str, Probe]:
    """The probes of the models whose features were measured. There must be one."""
    return require_probes(study, "clusters", "Looking for clusters", "No model's features were measured")


def answer(study: Evidence) -> str:
    """How often an image's nearest neighbour is of its own class, in words."""
    probes = models(study)
    trained = each_in_words(((name, probe.arrays["trained.neighbour"].mean()) for name, probe in probes.items()), ".0%")
    pixels = next(iter(probes.values())).arrays["pixels.neighbour"].mean()
    return f"By pixels, an image's nearest neighbour is of its class {pixels:.0%} of the time. By features, {trained}."


def table(study: Evidence) -> pd.DataFrame:
    """How well the classes separate in the pixels, in each model's features and in its untrained copy's."""
    rows = {}
    for name, probe in models(study).items():
        titles = {"pixels": "pixels", "untrained": f"{name}, untrained", "trained": f"{name}, {probe.info['features']}"}
        for space, title in titles.items():
            if f"{space}.neighbour" in probe.arrays:
                rows[title] = {
                    "neighbour_accuracy": sample_rate(probe, probe.arrays[f"{space}.neighbour"]),
                    "silhouette": sample_mean(probe, probe.arrays[f"{space}.silhouette"]),
                }
    return number_table(
        rows,
        "space",
        f"Measured on {len(probe.arrays['rows']):,} test images, with 95% intervals.",
        *left_out_notes(study.left_out("clusters")),
        headings={"neighbour_accuracy": "Nearest-neighbour accuracy", "silhouette": "Silhouette"},
    )


def plot(
    study: Evidence,
    ax: Where = None,
    *,
    model: str | None = None,
    method: str | None = None,
    highlight: str | None = None,
) -> Figure:
    """Maps of the pixels, an untrained copy and a model's features, by both methods or one. A class can stand out."""
    probes = models(study)
    model = pick_model(study, probes, model, "The features of {model} weren't measured.")
    stored = list(mapping_methods(study).values())
    methods = stored if method is None else [choose("method", method, stored)]
    if highlight is not None:
        fig = draw_maps(probes[model], model, methods, study.classes, pick_class(study.classes, highlight), ax)
        return captioned(
            fig,
            "The chosen class keeps its colour, and the others turn grey.",
            title=f"Cluster map of {model}",
            of=study,
        )
    return captioned(
        draw_maps(probes[model], model, methods, study.classes, ax=ax),
        "Each dot is a test image, coloured by its true class. Only what both methods show is reliable.",
        "" if "umap" in stored else "UMAP is left out: the sample has too few images for it.",
        title=f"Cluster map of {model}",
        of=study,
    )


def mapping_methods(study: Evidence) -> dict[str, str]:
    """The choices of `method` in `plot`, by their usual names."""
    probes = models(study).values()
    return {name: key for key, name in METHODS.items() if all(f"trained.{key}" in probe.arrays for probe in probes)}


def highlights(study: Evidence) -> dict[str, str | None]:
    """The choices of `highlight` in `plot`."""
    return {"every class": None} | {f"class {a}": b for a, b in zip(study.titles, study.classes, strict=True)}


@once
def findings(study: Evidence) -> list[Finding]:
    """M10, and whether training separated the classes. These are judged in the features, and not on a map."""
    require_models(study, "Looking for clusters")
    runs, probes = runs_and_probes(study, "clusters")
    claims = [claim for name, probe in probes.items() for claim in _against_controls(name, runs[name], probe)]
    if {"di", "dr"} & set(runs):
        claims += _di_against_dr(runs, probes)
    return judge(study, STUDY, claims)


@styled
def draw_maps(
    probe: Probe, name: str, methods: Sequence[str], classes: Sequence[str], only: int | None = None, ax: Where = None
) -> Figure:
    """The pixels, the untrained copy and the trained model side by side, with a row for each method."""
    found = probe.arrays
    titles = {"pixels": "pixels", "untrained": f"{label(name, 16)}, untrained", "trained": label(name)}
    spaces = [space for space in titles if f"{space}.tsne" in found]
    panels = Panels(ax, len(methods), len(spaces), main=len(spaces) - 1, height=0.9 + 2.4 * len(methods))
    for row, method in zip(panels.grid, methods, strict=True):
        row[0].set_ylabel(METHODS[method])
        for panel, space in zip(row, spaces, strict=True):
            draw_map(panel, found[f"{space}.{method}"], found["labels"], classes, only)
            panel.set_xlabel(f"trustworthiness {found[f'{space}.{method}_trust']:.2f}", fontsize=8)
    for panel, space in zip(panels.grid[0], spaces, strict=True):
        panel.set_title(titles[space])
    if key := _key(classes, only):
        spacing: dict[str, Any] = {"ncols": 5, "fontsize": 7.5, "handletextpad": 0, "columnspacing": 0.6}
        panels.legend("outside lower center", key, **spacing)
    return panels.figure


@styled
def draw_map(ax: Axes, places: np.ndarray, labels: np.ndarray, classes: Sequence[str], only: int | None = None) -> None:
    """A dot for each image, in its class's colour. Each class's tag sits above the dot nearest to its middle."""
    labels = labels[: len(places)]
    shown = np.ones(len(labels), bool) if only is None else labels == only
    size = np.clip(3000 / len(places), 4, 16)
    tints = to_rgba_array(class_colours(len(classes)))[labels[shown]]
    ax.scatter(places[~shown, 0], places[~shown, 1], s=size, c="#dddddd", linewidths=0)
    ax.scatter(places[shown, 0], places[shown, 1], s=size, c=tints, linewidths=0)
    if only is None and len(classes) <= MOST_TAGS:
        box = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.7}
        above: dict[str, Any] = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
        for index in np.unique(labels):
            members = places[labels == index]
            middle = members[np.linalg.norm(members - np.median(members, 0), axis=1).argmin()]
            ax.annotate(_tags(classes)[index], middle, fontsize=8, bbox=box, in_layout=False, **above)
    ax.margins(0.08)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color="#bbbbbb")


def _tags(classes: Sequence[str]) -> list[str]:
    """The classes' names if all are very short, and otherwise letters."""
    return class_labels(classes) if max(map(len, classes)) <= 3 else list(ascii_uppercase[: len(classes)])


def _key(classes: Sequence[str], only: int | None) -> dict[str, Line2D]:
    """A legend's dots by their texts. It is empty for more classes than have tags."""
    names = class_labels(classes, 16)
    dots = [Line2D([], [], color=tint, marker="o", linestyle="") for tint in class_colours(len(classes))]
    if only is not None:
        return {names[only]: dots[only]}
    if len(classes) > MOST_TAGS:
        return {}
    texts = [name if tag == name else f"{tag}: {name}" for tag, name in zip(_tags(classes), names, strict=True)]
    return dict(zip(texts, dots, strict=True))


def _against_controls(name: str, runs: list[Run], probe: Probe) -> Iterator[Claim]:
    features, found = probe.info["features"], probe.arrays
    against_pixels = "M10-pixels" if features == "class capsules" else "features-beat-pixels"
    for key, control, words in (
        (against_pixels, "pixels", "pixels"),
        ("training-separates", "untrained", "untrained copy"),
    ):
        if f"{control}.neighbour" in found:
            text = f"The classes are better separated in the {features} of {name} than in the {words}"
            effect = sample_mean(probe, found["trained.neighbour"], found[f"{control}.neighbour"])
            yield Claim(f"{key}-{name}", text, {name: runs}, effect, measure=_NEIGHBOUR, paper=key == "M10-pixels")


def _di_against_dr(runs: dict[str, list[Run]], probes: dict[str, Probe]) -> Iterator[Claim]:
    for key, text, array, measure, unit in (
        ("M10-separate", "separate the classes better", "trained.neighbour", _NEIGHBOUR, "points"),
        ("M10-compact", "form tighter clusters", "trained.silhouette", "the difference in silhouette", ""),
    ):
        both = [probes[name].arrays[array] for name in ("di", "dr") if name in probes]
        gap = sample_mean(probes["di"], *both) if len(both) == 2 else None
        text = f"The class capsules of di {text} than those of dr"
        yield Claim(key, text, pick(runs, "di", "dr"), gap, measure=measure, unit=unit, paper=True)
