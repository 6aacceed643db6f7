"""Which pixels a prediction rests on, by three methods, and two checks of those methods."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import rankdata
from skimage.transform import resize

from capsnb.doors import Door
from capsnb.evidence import Probe
from capsnb.metrics.calibration import probabilities
from capsnb.options import Kind
from capsnb.probes import Subject
from capsnb.probes.sample import EXAMPLES, Sample, affordable, is_large, stretched

Predict = Callable[[np.ndarray], np.ndarray]
SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)  # of the pixels, deleted
CHECKED = 12  # images whose maps are made again with random weights


def probe(subject: Subject) -> Probe:
    """`deletion` is (orders, shares, images), where the orders are the methods and then two that ignore the model."""
    sample = Sample.of(
        subject, EXAMPLES if is_large(subject) else int(np.clip(affordable(subject) // 15, EXAMPLES, 60))
    )
    images, door, predict, kind = sample.images, subject.door, subject.predict, subject.run.kind
    fill, predicted = np.median(images, (0, 1, 2)), predict(images).argmax(1)
    maps = explain(door, predict, kind, images, predicted, fill)
    orders = maps | {"contrast": np.abs(images - fill).sum(3), "random": np.zeros(images.shape[:3])}
    arrays = {
        "predicted": predicted,
        "maps": stretched(np.array(list(maps.values()))[:, :EXAMPLES]),
        "deletion": np.array([deletion(predict, kind, images, predicted, fill, order) for order in orders.values()]),
    }
    if (control := door.untrained()) is not None:

        def guess(x: np.ndarray) -> np.ndarray:
            return np.concatenate([seen.scores for seen in control.looks(x)])

        again = explain(control, guess, kind, images[:CHECKED], predicted[:CHECKED], fill)
        arrays["randomised_maps"] = stretched(np.array([again[name][:EXAMPLES] for name in maps]))
        arrays["similarity"] = np.array([rank_correlation(maps[name][:CHECKED], again[name]) for name in maps])
    return Probe(sample.about | arrays, {"methods": list(maps), "orders": list(orders), "shares": SHARES})


def explain(
    door: Door, predict: Predict, kind: str, images: np.ndarray, classes: np.ndarray, fill: np.ndarray
) -> dict[str, np.ndarray]:
    """A map of (images, height, width) by each method that the model allows."""
    parts = [gradients(door, kind, images[some], classes[some]) for some in door.batches(images, 20)]
    maps = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return maps | {"occlusion": occlusion(predict, kind, images, classes, fill)}


def gradients(door: Door, kind: str, images: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
    """Gradient saliency (Simonyan et al. 2014), and Grad-CAM (Selvaraju et al. 2017) at the last convolution."""
    found = door.gradients(images, partial(_slope, kind=kind, classes=classes))
    maps = {} if found.pixels is None else {"gradient": np.abs(found.pixels).max(3)}
    if found.convolution is not None:
        output, gradient = found.convolution
        heat = np.einsum("nhwc,nc->nhw", output, gradient.mean((1, 2))).astype(np.float32)
        maps["Grad-CAM"] = _over_image(door, heat, *images.shape[1:3])
    return maps


def occlusion(predict: Predict, kind: str, images: np.ndarray, classes: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """The support lost when a window hides each pixel (Zeiler and Fergus 2014). A window is a quarter of each side."""
    spans = []
    for side in images.shape[1:3]:
        size = -(-side // 4)
        spans.append([slice(at, at + size) for at in np.unique(np.linspace(0, side - size, 7).round().astype(int))])
    windows = np.zeros((1 + len(spans[0]) * len(spans[1]), *images.shape[1:3]), bool)  # the first hides nothing
    for window, span in zip(windows[1:], product(*spans), strict=True):
        window[span] = True
    losses = []
    for start in range(0, len(images), 2):  # two images fill a batch
        hidden = np.where(windows[..., None], fill, images[start : start + 2, None]).reshape(-1, *images.shape[1:])
        support = _support(predict(hidden), kind, classes[start : start + 2].repeat(len(windows)))
        losses += [row[0] - row for row in support.reshape(-1, len(windows))]
    return np.tensordot(losses, windows, 1) / windows.sum(0)


def deletion(
    predict: Predict, kind: Kind, images: np.ndarray, classes: np.ndarray, fill: np.ndarray, maps: np.ndarray
) -> np.ndarray:
    """Each class's probability as the most salient pixels are filled in: (shares, images). Ties fall at random."""
    flat = maps.reshape(len(maps), -1)
    ranks = np.lexsort((np.random.default_rng(0).random(flat.shape), -flat)).argsort(1).reshape(*maps.shape, 1)
    damaged = np.concatenate([np.where(ranks < round(share * flat.shape[1]), fill, images) for share in SHARES])
    chances = probabilities(predict(damaged), kind).reshape(len(SHARES), len(images), -1)
    return chances[:, np.arange(len(images)), classes].astype(np.float32)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Spearman's correlation of each pair of maps. It is undefined if either is flat."""
    a, b = (rankdata(maps.reshape(len(maps), -1), axis=1) - (maps[0].size + 1) / 2 for maps in (first, second))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))


def _support(scores: np.ndarray, kind: str, classes: np.ndarray) -> np.ndarray:
    """Each class's score. A probability sticks at 1, so it is turned into log odds."""
    _, own, others = _sides(scores, classes)
    return (np.log(own) - np.log(others) if kind == "probabilities" else own)[:, 0]


def _slope(scores: np.ndarray, kind: str, classes: np.ndarray) -> np.ndarray:
    """Of that support, in each score."""
    chosen, own, others = _sides(scores, classes)
    return chosen / own - (1 - chosen) / others if kind == "probabilities" else chosen


def _sides(scores: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chosen = np.eye(scores.shape[1], dtype=np.float32)[classes]
    own, others = ((scores * mask).sum(1, keepdims=True) + np.float32(1e-30) for mask in (chosen, 1 - chosen))
    return chosen, own, others


def _over_image(door: Door, heat: np.ndarray, height: int, width: int) -> np.ndarray:
    """Enlarge the positive part by its stride and centre it, since an unpadded convolution has no output at the rim."""
    cam, stride = door.on_the_image(heat, height, width)
    tall, wide = min(height, stride * cam.shape[1]), min(width, stride * cam.shape[2])
    rim = [(spare // 2, spare - spare // 2) for spare in (0, height - tall, width - wide)]
    return np.pad(resize(np.maximum(cam, 0), (len(cam), tall, wide), order=1, mode="edge"), rim, "linear_ramp")
