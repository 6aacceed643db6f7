"""Feature maps, linear probes, saliency maps and deletion curves."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb.evidence import Probe
from capsnb.plots.mosaic import answer, heat, mosaic
from capsnb.plots.style import class_colours, colour, figure, label


def maps_by_layer(probe: Probe) -> dict[str, np.ndarray]:
    """The stored maps, (images, units, height, width), of each layer whose units lie on a grid."""
    keys = {name: f"maps.{place}" for place, name in enumerate(probe.info["layers"])}
    return {name: probe.arrays[key] for name, key in keys.items() if key in probe.arrays}


def feature_maps(probe: Probe, image: np.ndarray, name: str) -> Figure:
    """The first example, and a row of maps for each layer."""
    layers = maps_by_layer(probe)
    rows = [[image], *(heat(maps[0]) for maps in layers.values())]
    return mosaic(rows, ["image", *(label(layer, 14) for layer in layers)], title=f"Feature maps of {label(name)}")


def linear_probes(probes: Mapping[str, Probe]) -> Figure:
    """For each model, the probe's accuracy from layer to layer, against its two controls."""
    fig, axes = figure(1, len(probes), height=3.2, sharey=True, squeeze=False)
    for ax, (name, probe) in zip(axes[0], probes.items(), strict=True):
        found, layers = probe.arrays, [label(layer, 12) for layer in probe.info["layers"]]
        ax.plot(found["trained"].mean(1), "o-", color=colour(name), label="trained")
        if "untrained" in found:
            ax.plot(found["untrained"].mean(1), "o--", color=colour(name), mfc="white", label="random weights")
        ax.axhline(found["pixels"].mean(), color="black", linestyle=":", label="pixels")
        ax.set_xticks(range(len(layers)), layers, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
        ax.set_title(label(name, 16))
    axes[0, 0].set(ylabel="linear probe's accuracy", ylim=(None, min(1.005, axes[0, 0].get_ylim()[1])))
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return fig


def saliency_maps(probe: Probe, images: np.ndarray, classes: Sequence[str], name: str, key: str = "maps") -> Figure:
    """The examples, and a row of maps for each method. `key` may also be "randomised_maps"."""
    found = probe.arrays
    rows = [images, *([heat(*pair) for pair in zip(maps, images, strict=True)] for maps in found[key])]
    answers = [answer(classes, found["predicted"][i], found["labels"][i]) for i in range(len(images))]
    title = f"Saliency of {label(name)}" + ", with random weights" * (key != "maps")
    return mosaic(rows, ["image", *probe.info["methods"]], answers, title=title)


def close_up(
    saliency: Probe, layers: Probe | None, images: np.ndarray, index: int, layer: str | None, method: str, name: str
) -> Figure:
    """One example and its saliency, over one layer's maps. Occlusion stands in where a model lacks the method."""
    methods = saliency.info["methods"]
    method = method if method in methods else "occlusion"
    rows = [[images[index], heat(saliency.arrays["maps"][methods.index(method), index], images[index])]]
    names = [""]
    if layers and layer:
        maps = heat(maps_by_layer(layers)[layer][index])
        rows += [list(maps[start : start + 4]) for start in range(0, len(maps), 4)]
        names.append(label(layer, 14))
    return mosaic(rows, names, ["image", method], title=label(name))


def deletion_curves(probes: Mapping[str, Probe]) -> Figure:
    """For each model, the predicted class's mean probability as pixels are deleted in each order."""
    styles = dict(zip(("gradient", "Grad-CAM", "occlusion"), class_colours(3), strict=True))
    fig, axes = figure(1, len(probes), height=3.2, sharey=True, squeeze=False)
    lines = {}
    for ax, (name, probe) in zip(axes[0], probes.items(), strict=True):
        for order, curves in zip(probe.info["orders"], probe.arrays["deletion"], strict=True):
            shape = {"gradient": "o-", "Grad-CAM": "s-", "occlusion": "^-", "contrast": ":", "random": "--"}[order]
            shade = styles.get(order, "black")
            (lines[order],) = ax.plot(probe.info["shares"], curves.mean(1), shape, color=shade, markersize=3.5)
        ax.set(title=label(name, 16), xlabel="pixels deleted", ylim=(0, 1.02))
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes[0, 0].set_ylabel("probability of the first answer")
    fig.legend(lines.values(), lines, loc="outside lower center", ncols=5)
    return fig
