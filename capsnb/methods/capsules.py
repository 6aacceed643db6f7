"""Capsules by hand: what a network is made of, and what its scores look like."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from capsnb import layouts
from capsnb.drawing import (
    Panels,
    Where,
    captioned,
    class_colours,
    colour,
    diagrams,
    label,
    number_table,
    one_panel,
    styled,
)
from capsnb.evidence import TEST, TRAIN, Evidence, Run
from capsnb.methods import learning
from capsnb.results import measured
from capsnb.selection import pick_model, require_images
from capsnb.specs import ModelSpec
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = None, True  # a lesson, which no report has
_STAGES = {
    "conv": "{units} filters of {kernel}×{kernel}",
    "twin": "the same again, joined to it",
    "norm": "batch normalisation (ours)",
    "pool": "{kernel}×{kernel} max pooling",
    "dense": "{units} dense units",
    "softmax": "dropout, dense, softmax",
    "primary": "{units} types, {kernel}×{kernel}, stride {stride}",
    "routed": "dynamic routing",
    "poses": "{units} types of matrix capsule",
    "em": "EM routing",
    "depthwise": "{units} capsules, by a depthwise kernel",
    "attention": "self-attention routing",
    "backbone": "a frozen pretrained network",
    "mean": "the mean over places",
    "flat": "the same as one row",
}


@dataclass(frozen=True, eq=False)
class SmallSample:
    """Few enough images, as floats in 0..1, to train on while a page runs."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    test_groups: np.ndarray | None
    epochs: int


def small_sample(study: Evidence) -> SmallSample:
    """Some of a study's training and test images: fewer if they are large, and repeated if they are few."""
    require_images(study, [])
    card, rng = study.card, np.random.default_rng(0)
    most, epochs = (1920, 3) if study.assessed else (160, 2)
    count = min(most, max(64, most * 28 * 28 // prod(card.shape[:2])))
    train = np.resize(rng.permutation(np.flatnonzero(card.parts == TRAIN)), count)
    test = rng.permutation(np.flatnonzero(card.parts == TEST))[: count // 2]
    groups = study.groups[test] if card.split == "group" and study.groups is not None else None
    x_train, x_test = require_images(study, train) / 255, require_images(study, test) / 255
    return SmallSample(x_train, card.labels[train], x_test, card.labels[test], groups, epochs)


def table(study: Evidence) -> pd.DataFrame:
    """Each model's accuracy beside the baseline's, and its mean score for the true class and for the others."""
    guessed, rows = learning.baseline(study).test.correct.mean(), {}
    for name, overall in measured(study).items():
        true, others = _scores_by_truth(study.core()[name][0])
        rows[name] = {"accuracy": overall["accuracy"], "baseline": guessed}
        rows[name] |= {"true_class_score": true.mean(), "other_classes_score": others.mean()}
    return number_table(
        rows,
        "model",
        "Accuracy with its 95% interval, that of always answering the largest class, and the mean scores.",
        formats={"accuracy": ".1%", "baseline": ".1%"},
    )


def plot_network(network: str, ax: Where = None) -> Figure:
    """A diagram of one of our networks. It needs no study."""
    return diagrams.draw_network(network, ax)


def plot_agreement(ax: Where = None) -> Figure:
    """A diagram of routing by agreement."""
    return diagrams.draw_agreement(ax)


def layer_table(network: str) -> pd.DataFrame:
    """One of our networks stage by stage, at full width, for the first paper's images."""
    words = {"decoder": "three dense layers"}
    for stage in layouts.stages(ModelSpec(network), 10):
        normalised = ", normalised (ours)" if stage.kind == "primary" and stage.gain else ""
        words[stage.name] = _STAGES[stage.kind].format(**vars(stage)) + normalised
    costs = layouts.costs(ModelSpec(network), (28, 28, 3), 10)
    rows = {
        cost.name: {"what_it_is": words[cost.name], "output": cost.shape_text, "parameters": cost.parameters}
        for cost in costs
    }
    total = sum(cost.parameters for cost in costs)
    return number_table(rows, "stage", f"{network}, for 28×28 colour images in ten classes: {total:,} parameters.")


@styled
def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """How a model's scores for the true class and for the other classes are spread."""
    run = study.core()[pick_model(study, study.core(), model)][0]
    true, others = _scores_by_truth(run)
    span = min(0, run.test.scores.min()), max(1, run.test.scores.max())
    panels, panel = one_panel(ax, height=3)
    for scores, name, tint in ((others, "other classes", "#777777"), (true, "true class", colour(run.name))):
        shares = np.full(len(scores), 1 / len(scores))
        panel.hist(scores, bins=20, range=span, weights=shares, color=tint, alpha=0.6, label=name)
    panel.set(title=label(run.name), xlabel="Score", ylabel="Share, on test images")
    panel.legend(loc="upper center")
    if run.kind != "lengths":
        return captioned(
            panels.figure, "The less the two heaps overlap, the better.", title=f"Scores of {run.name}", of=study
        )
    panel.set_xlabel("Length of a class capsule")
    for margin in (0.1, 0.9):
        panel.axvline(margin, color="black", linestyle=":", linewidth=1)
    return captioned(
        panels.figure,
        "The margin loss pushes the two heaps towards the dotted lines.",
        title=f"Scores of {run.name}",
        of=study,
    )


def findings(study: Evidence) -> list[Finding]:
    """Whether each model beats the baseline."""
    return [finding for finding in learning.findings(study) if finding.id.startswith("baseline-")]


@styled
def draw_votes(
    cast: np.ndarray, shares: np.ndarray, parents: np.ndarray, names: Sequence[str], title: str = "", ax: Where = None
) -> Figure:
    """Two-dimensional votes (children, parents, 2), each as thick as its coupling, and the parents that they make."""
    panels = Panels(ax, 1, len(names), height=3.9, sharey=True)
    reach = 1.15 * max(1, np.abs(cast).max())
    for j, panel in enumerate(panels.axes):
        panel.add_patch(Circle((0, 0), 1, fill=False, color="#bbbbbb", linestyle=":"))
        for i, tint in enumerate(class_colours(len(cast))):
            _draw_arrow(panel, cast[i, j], tint, 0.3 + 5 * shares[i, j], f"child {i + 1}: {shares[i, j]:.2f}")
        _draw_arrow(panel, parents[j], "black", 2, "parent")
        panel.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        panel.set_title(f"{names[j]}: length {np.linalg.norm(parents[j]):.2f}")
        panel.spines[:].set_visible(False)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2)
    panels.title(title)
    return panels.figure


def _draw_arrow(ax: Axes, tip: np.ndarray, tint: str, width: float, name: str) -> None:
    ax.plot([0, tip[0]], [0, tip[1]], "o-", color=tint, linewidth=width, markevery=[1], markersize=7, label=name)


def _scores_by_truth(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The scores of each image's true class, and all the others."""
    is_true = np.arange(run.test.scores.shape[1]) == run.test.labels[:, None]
    return run.test.scores[is_true], run.test.scores[~is_true]
