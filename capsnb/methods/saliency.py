"""Feature maps and saliency: does Conv3 extract the most useful features (M11), and can the maps be believed?"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from capsnb.drawing import Panels, Where, captioned, class_colours, colours, label, number_table, styled
from capsnb.drawing.mosaic import heat, marked_answer, mosaic
from capsnb.evidence import Choice, Evidence, Probe, Run
from capsnb.metrics import Estimate, interval
from capsnb.metrics.retrained import sample_draws, sample_mean, sample_rate, sample_size
from capsnb.runtime.messages import each_in_words
from capsnb.selection import (
    left_out_notes,
    once,
    pick_model,
    probes_by_model,
    require_images,
    require_models,
    require_probes,
)
from capsnb.specs import DI_LAYERS
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "core", False
ALIKE = 0.5  # a rank correlation
_LINES = {"gradient": "o-", "Grad-CAM": "s-", "occlusion": "^-", "contrast": ":", "random": "--"}


def answer(study: Evidence) -> str:
    """How well the class can be read from the first model's layers, in a sentence."""
    found = layer_table(study)["probe_accuracy"]
    model = found.index[0][0]
    return f"From one layer of {model}, a simple classifier gets {each_in_words(found[model].items(), '.0%')}."


def table(study: Evidence) -> pd.DataFrame:
    """For each model and saliency method: its gain over random deletion, and its likeness to a random network's map."""
    rows = {}
    for name, probe in _saliency(study).items():
        alike = dict(zip(probe.info["methods"], probe.arrays.get("similarity", ()), strict=False))
        for order in probe.info["orders"][:-1]:
            correlation = sample_mean(probe, abs(alike[order])) if order in alike else Estimate(np.nan)
            rows[name, order] = {"gain": sample_mean(probe, deletion_gain(probe, order)), "correlation": correlation}
    return number_table(
        rows,
        ["model", "order"],
        "Both checks, with 95% intervals. A high gain and a low correlation are good.",
        headings={"gain": "Gain over random", "correlation": "Rank correlation with random weights"},
    )


def layer_table(study: Evidence) -> pd.DataFrame:
    """Each layer's linear probe accuracy, its units and its share of dead ones."""
    rows = {
        (name, layer): {
            "probe_accuracy": sample_rate(probe, probe.arrays["trained"][place]),
            "units": probe.info["units"][place],
            "dead": probe.arrays["dead"][place],
        }
        for name, probe in _layers(study).items()
        for place, layer in enumerate(probe.info["layers"])
    }
    return number_table(
        rows,
        ["model", "layer"],
        "Each layer's probe accuracy, with its 95% interval, and its share of dead units.",
        headings={"probe_accuracy": "Linear probe", "units": "Units", "dead": "Dead"},
        formats={"dead": ".0%"},
    )


def plot(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """A model's saliency maps of some test images, by each method."""
    model, probe, images = _examples(study, model)
    return captioned(
        draw_saliency(probe, images, study.classes, model, ax=ax),
        "Bright pixels matter to the predicted class, which is named on top, with a cross if it is wrong.",
        title=f"Saliency maps of {model}",
        of=study,
    )


def plot_random_weights(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """The same maps, made from a copy of the model with random weights."""
    copied = {name: probe for name, probe in _saliency(study).items() if "randomised_maps" in probe.arrays}
    model = pick_model(study, copied, model, "There is no copy of {model} with random weights.")
    _, probe, images = _examples(study, model)
    return captioned(
        draw_saliency(probe, images, study.classes, model, "randomised_maps", ax),
        "These maps explain a network that has learned nothing. Whatever still looks sensible comes from the image.",
        title=f"Saliency of {model} with random weights",
        of=study,
    )


def plot_feature_maps(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """One test image, and the responses of some units in each of a model's layers."""
    require_models(study, "A feature map")
    mapped = {name: probe for name, probe in probes_by_model(study, "layers").items() if maps_by_layer(probe)}
    model = pick_model(study, mapped, model, "There is no layer with feature maps that capsnb can read in {model}.")
    _, _, images = _examples(study, model)
    return captioned(
        draw_feature_maps(mapped[model], images[0], model, ax),
        "Bright is a strong response, and each map has its own scale. Early maps tend to show edges and shades.",
        "Later ones are coarser, and harder to name.",
        title=f"Feature maps of {model}",
        of=study,
    )


def plot_linear_probes(study: Evidence, ax: Where = None) -> Figure:
    """How well the class can be read from each layer of each model."""
    return captioned(
        draw_linear_probes(_layers(study), ax),
        "The gap between the solid line and the dashed one is what training added to a layer.",
        *left_out_notes(study.left_out("layers")),
        title="Linear probes by layer",
        of=study,
    )


def plot_deletion(study: Evidence, ax: Where = None) -> Figure:
    """Each model's deletion curves."""
    probes = _saliency(study)
    images = len(next(iter(probes.values())).arrays["rows"])
    caption = f"Means over {images} test images. A good method falls below both black lines."
    return captioned(
        draw_deletion(probes, ax),
        caption,
        *left_out_notes(study.left_out("saliency")),
        title="Deletion curves",
        of=study,
    )


def plot_close_up(
    study: Evidence,
    ax: Where = None,
    *,
    model: str | None = None,
    layer: str | None = None,
    method: str = "occlusion",
    image: int = 0,
) -> Figure:
    """One stored example and its saliency map, over the feature maps of one layer."""
    model, probe, images = _examples(study, model)
    fig = draw_close_up(probe, probes_by_model(study, "layers").get(model), images, image, layer, method, model, ax)
    return captioned(
        fig,
        "The image and its saliency map, over the feature maps of one layer.",
        title="Saliency and feature maps of one image",
        of=study,
    )


def close_ups(study: Evidence) -> dict[str, Mapping | list]:
    """The choices of `plot_close_up`: its `image`, its `layer` and its `method`."""
    probes, layers = _saliency(study), probes_by_model(study, "layers")
    count = min(probe.arrays["maps"].shape[1] for probe in probes.values())
    by_layer: dict[str, Choice] = {}
    for name in probes:
        mapped = list(maps_by_layer(layers[name])) if name in layers else []
        by_layer |= {f"{name}: {layer or 'no layers'}": Choice(model=name, layer=layer) for layer in mapped or [""]}
    return {
        "image": {f"example {place + 1}": place for place in range(count)},
        "layer": by_layer,
        "method": list(dict.fromkeys(method for probe in probes.values() for method in probe.info["methods"])),
    }


@once
def findings(study: Evidence) -> list[Finding]:
    """M11, and whether each model's saliency maps pass their two checks."""
    require_models(study, "A saliency map")
    claims: list[Claim] = []
    for run, probe in study.probes("layers"):
        if run.name == "di" and "untrained" in probe.arrays and set(DI_LAYERS) <= set(probe.info["layers"]):
            claims += _conv3_claims(run, probe)
    for run, probe in study.probes("saliency"):
        claims += _check_claims(run, probe)
    return judge(study, STUDY, claims)


def deletion_gain(probe: Probe, order: str) -> np.ndarray:
    """For each image, how much lower the deletion curve lies in this order than in random order, on average."""
    curves = dict(zip(probe.info["orders"], probe.arrays["deletion"], strict=True))
    shares = probe.info["shares"]
    return np.trapezoid(curves["random"] - curves[order], shares, axis=0) / shares[-1]


def maps_by_layer(probe: Probe) -> dict[str, np.ndarray]:
    """The stored maps, (images, units, height, width), of each layer whose units lie on a grid."""
    keys = {name: f"maps.{place}" for place, name in enumerate(probe.info["layers"])}
    return {name: probe.arrays[key] for name, key in keys.items() if key in probe.arrays}


def draw_saliency(
    probe: Probe, images: np.ndarray, classes: Sequence[str], name: str, key: str = "maps", ax: Where = None
) -> Figure:
    """The examples, and a row of maps for each method. `key` may also be "randomised_maps"."""
    found = probe.arrays
    rows = [images, *([heat(*pair) for pair in zip(maps, images, strict=True)] for maps in found[key])]
    answers = [marked_answer(classes, found["predicted"][i], found["labels"][i]) for i in range(len(images))]
    title = f"Saliency of {label(name)}" + ("" if key == "maps" else ", with random weights")
    return mosaic(rows, ["image", *probe.info["methods"]], answers, title=title, ax=ax)


def draw_feature_maps(probe: Probe, image: np.ndarray, name: str, ax: Where = None) -> Figure:
    """The first example, and a row of maps for each layer."""
    layers = maps_by_layer(probe)
    rows = [[image], *(heat(maps[0]) for maps in layers.values())]
    names = ["image", *(label(layer, 14) for layer in layers)]
    return mosaic(rows, names, title=f"Feature maps of {label(name)}", ax=ax)


def draw_close_up(
    saliency: Probe,
    layers: Probe | None,
    images: np.ndarray,
    index: int,
    layer: str | None,
    method: str,
    name: str,
    ax: Where = None,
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
    return mosaic(rows, names, ["image", method], title=label(name), ax=ax)


@styled
def draw_linear_probes(probes: Mapping[str, Probe], ax: Where = None) -> Figure:
    """For each model, the probe's accuracy from layer to layer, against its two controls."""
    panels, tints = Panels(ax, 1, len(probes), height=3.2, sharey=True), colours(probes)
    for panel, (name, probe) in zip(panels.axes, probes.items(), strict=True):
        found, layers = probe.arrays, [label(layer, 12) for layer in probe.info["layers"]]
        panel.plot(found["trained"].mean(1), "o-", color=tints[name], label="trained")
        if "untrained" in found:
            panel.plot(found["untrained"].mean(1), "o--", color=tints[name], mfc="white", label="random weights")
        panel.axhline(found["pixels"].mean(), color="black", linestyle=":", label="pixels")
        panel.set_xticks(range(len(layers)), layers, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
        panel.set_title(label(name, 16))
    first = panels.axes[0]
    first.set(ylabel="Linear probe's accuracy", ylim=(None, min(1.005, first.get_ylim()[1])))
    first.yaxis.set_major_formatter(PercentFormatter(1))
    panels.legend("outside lower center", ncols=3)
    return panels.figure


@styled
def draw_deletion(probes: Mapping[str, Probe], ax: Where = None) -> Figure:
    """For each model, the predicted class's mean probability as pixels are deleted in each order."""
    tints = dict(zip(("gradient", "Grad-CAM", "occlusion"), class_colours(3), strict=True))
    panels, lines = Panels(ax, 1, len(probes), height=3.2, sharey=True), {}
    for panel, (name, probe) in zip(panels.axes, probes.items(), strict=True):
        for order, curves in zip(probe.info["orders"], probe.arrays["deletion"], strict=True):
            tint = tints.get(order, "black")
            (lines[order],) = panel.plot(probe.info["shares"], curves.mean(1), _LINES[order], color=tint, ms=3.5)
        panel.set(title=label(name, 16), xlabel="Pixels deleted", ylim=(0, 1.02))
        panel.xaxis.set_major_formatter(PercentFormatter(1, 0))
    panels.axes[0].set_ylabel("Probability of the first answer")
    panels.legend("outside lower center", lines, ncols=5)
    return panels.figure


def _saliency(study: Evidence) -> dict[str, Probe]:
    return require_probes(study, "saliency", "A saliency map", "No model here has saliency maps")


def _layers(study: Evidence) -> dict[str, Probe]:
    return require_probes(study, "layers", "A linear probe", "No model's layers can be read here")


def _examples(study: Evidence, model: str | None) -> tuple[str, Probe, np.ndarray]:
    """A model's name, its saliency probe, and the images whose maps that holds."""
    probes = _saliency(study)
    model = pick_model(study, probes, model, "There are no saliency maps of {model}.")
    found = probes[model].arrays
    return model, probes[model], require_images(study, found["rows"][: found["maps"].shape[1]])


def _conv3_claims(run: Run, probe: Probe) -> Iterator[Claim]:
    place, trained = probe.info["layers"].index, probe.arrays["trained"]
    first, second, third = (sample_draws(probe, trained[place(name)]) for name in DI_LAYERS)
    yield Claim(
        "M11",
        "The most useful features among the convolutions of di are those of Conv3",
        {"di": [run]},
        interval(third - np.maximum(first, second), sample_size(probe, trained[0])),
        measure="its linear probe's lead over the better of Conv1 and Conv2",
        paper=True,
    )
    yield Claim(
        "M11-learned",
        "The features of Conv3 are more useful than those of the same layer with random weights",
        {"di": [run]},
        sample_mean(probe, trained[place("conv3")], probe.arrays["untrained"][place("conv3")]),
        measure="the difference in the linear probe's accuracy",
    )


def _check_claims(run: Run, probe: Probe) -> Iterator[Claim]:
    """Each check is of every method, so the worst one decides."""
    methods, runs = probe.info["methods"], {run.name: [run]}
    gains = np.array([sample_draws(probe, deletion_gain(probe, method)) for method in methods])
    yield Claim(
        f"saliency-beats-random-{run.name}",
        f"Every saliency method finds pixels that {run.name} needs more than random ones",
        runs,
        interval(gains.min(0), sample_size(probe, deletion_gain(probe, methods[0]))),
        measure=f"the smallest gain over random deletion, that of {methods[gains[:, 0].argmin()]},",
        architecture=False,
        news="good",
    )
    if "similarity" in probe.arrays:
        alike = np.array([sample_draws(probe, np.abs(row)) for row in probe.arrays["similarity"]])
        worst = methods[np.nan_to_num(alike[:, 0], nan=-1).argmax()]
        yield Claim(
            f"saliency-needs-weights-{run.name}",
            f"Every saliency map of {run.name} changes with random weights, to a rank correlation below {ALIKE}",
            runs,
            interval(np.fmax.reduce(alike), sample_size(probe, probe.arrays["similarity"][0])),
            expect="below",
            measure=f"the strongest correlation, that of {worst},",
            unit="",
            bound=ALIKE,
            limits=(0, 1),
            news="good",
            architecture=False,
        )
