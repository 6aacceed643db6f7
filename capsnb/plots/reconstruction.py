"""Varied images beside their reconstructions, and the sweep of a capsule's dimensions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from capsnb.evidence import Probe
from capsnb.plots.mosaic import answer, mosaic
from capsnb.plots.style import class_labels, colour, figure, label


def redrawn(probe: Probe, varied: np.ndarray, classes: Sequence[str], name: str, count: int = 3) -> Figure:
    """The first examples under every variation, over their reconstructions. `varied` is (variations, examples, …)."""
    found, rows, names, notes = probe.arrays, [], [], []
    for i, truth in enumerate(found["labels"][:count]):
        answers = zip(found["predicted"][:, i], found["confidence"][:, i], strict=True)
        rows += [varied[:, i], found["redrawn"][:, i]]
        names += [f"class {class_labels(classes, 14)[truth]}", "redrawn"]
        notes += [[], [f"{answer(classes, predicted, truth, 8)} · {sure:.2f}" for predicted, sure in answers]]
    return mosaic(rows, names, probe.info["variations"], notes, f"Reconstructions by {label(name)}")


def mistakes(probe: Probe, images: np.ndarray, classes: Sequence[str], name: str) -> Figure:
    """The images that the model got wrong, over what it drew for them."""
    found, short = probe.arrays, class_labels(classes, 14)
    truths, guesses = (labels[found["mistakes"]] for labels in (found["labels"], found["predicted"][0].astype(int)))
    notes = [[short[index] for index in row] for row in (truths, guesses)]
    rows = [images, found["redrawn_mistakes"]]
    return mosaic(rows, ["true class", "predicted"], notes=notes, title=f"Mistakes of {label(name)}")


def sweeps(probe: Probe, name: str, image: int, dimensions: Sequence[int]) -> Figure:
    """One image redrawn as each of these dimensions of its capsule is nudged."""
    nudges = [f"{nudge:+g}" if nudge else "as it is" for nudge in probe.info["nudges"]]
    rows = probe.arrays["sweeps"][image, list(dimensions)]
    return mosaic(rows, [f"dimension {d + 1}" for d in dimensions], nudges, title=f"A class capsule of {label(name)}")


def under_variation(probes: Mapping[str, Probe]) -> Figure:
    """Each model's accuracy beside its mean confidence, on the same images under each variation."""
    fig, (left, right) = figure(1, 2, height=3.2, sharex=True, sharey=True)
    for place, (name, probe) in enumerate(probes.items()):
        found, variations = probe.arrays, probe.info["variations"]
        shared = np.isfinite(found["predicted"]).all(0)
        at, height = np.arange(len(variations)) + 0.8 * ((place + 0.5) / len(probes) - 0.5), 0.8 / len(probes)
        for ax, values in ((left, found["predicted"] == found["labels"]), (right, found["confidence"])):
            ax.barh(at, values[:, shared].mean(1), height, color=colour(name), label=label(name))
        left.set_yticks(range(len(variations)), variations)
    left.set(xlabel="accuracy", xlim=(0, 1), ylim=(len(variations) - 0.5, -0.5))
    right.set(xlabel="mean confidence")
    fig.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return fig
