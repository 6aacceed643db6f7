"""The range of pixels that a trained model expects: as it is told, as its file suggests, or as a trial shows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from capsnb.doors import Door, is_keras
from capsnb.exported import Exported
from capsnb.layouts import IMAGENET_DEVIATION, IMAGENET_MEAN
from capsnb.runtime.questions import answer, question
from capsnb.training import own
from capsnb.training.own import UsersModel

if TYPE_CHECKING:
    import keras

_MEAN, _DEVIATION = np.array(IMAGENET_MEAN), np.array(IMAGENET_DEVIATION)
RANGES: dict[str, tuple[Any, Any]] = {  # what pixels from 0 to 1 are multiplied by, and what is then added
    "0-1": (1.0, 0.0),
    "0-255": (255.0, 0.0),
    "signed": (2.0, -1.0),
    "imagenet": ((1 / _DEVIATION).tolist(), (-_MEAN / _DEVIATION).tolist()),
    "caffe": (255.0, [-103.939, -116.779, -123.68]),  # after red and blue have changed places
}
IN_WORDS = {
    "0-1": "from 0 to 1",
    "0-255": "from 0 to 255",
    "signed": "from -1 to 1",
    "imagenet": "standardised as for ImageNet",
    "caffe": "with blue first, less ImageNet's means",
}
ANY_SIDE = 224  # pixels, for a model that takes any size
TRIED = 120  # images, in each range


def is_known(model: UsersModel) -> bool:
    """Our own networks take pixels from 0 to 1, and so does any function."""
    return hasattr(model, "score_kind") or not (is_keras(model) or isinstance(model, Exported | Door))


def suggested(model: UsersModel) -> str:
    """By the limits of a quantised input, or by steps inside the model that bring bytes down."""
    if isinstance(model, Exported) and (limits := model.limits):

        def misfit(pixels: str) -> float:
            scale, offset = map(np.array, RANGES[pixels])
            return abs(offset.min() - limits[0]) + abs((scale + offset).max() - limits[1])

        return min(RANGES, key=misfit)
    return "0-255" if is_keras(model) and _starts_from_bytes(model) else "0-1"


def rows_to_try(labels: np.ndarray) -> np.ndarray:
    """Of each class in turn, so that a rare one has its say. A label of -1 is unknown."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0))
    turns = np.zeros(len(rows), int)
    for label in np.unique(labels[rows]):
        turns[labels[rows] == label] = np.arange(np.sum(labels[rows] == label))
    return rows[np.argsort(turns, kind="stable")][:TRIED]


def check(name: str, usual: str, scores_in: Callable[[str], np.ndarray], labels: np.ndarray, channels: int) -> None:
    """Ask if another range does better than the `usual` on these labelled images. It is offered, and never picked."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = 1 / counts[classes] / len(counts)  # so that every class counts equally
    ranges = [
        pixels for pixels, (_, offset) in RANGES.items() if channels == 3 or np.isscalar(offset) or pixels == usual
    ]
    right = {pixels: weights * _right_in_some_order(scores_in(pixels), labels, weights) for pixels in ranges}
    by_luck = 1 / len(counts) + np.sqrt(np.sum(weights**2))

    def is_better(own_right: np.ndarray) -> bool:
        gains = own_right - right[usual]
        return bool(gains.sum() > weights.min() + np.sqrt(np.sum(gains**2)) and own_right.sum() > by_luck)

    if better := sorted((pixels for pixels in ranges if is_better(right[pixels])), key=lambda one: -right[one].sum()):
        seen = (
            f"{right[usual].sum():.0%} with pixels {IN_WORDS[usual]}, and {right[better[0]].sum():.0%} with {better[0]}"
        )
        problem = f"{name!r} doesn't say which pixels it expects. With every class counted equally, it gets {seen}."
        raise question(problem, *(answer(pixels=f"{name}={pixels}") for pixels in [*better, usual]))


def _right_in_some_order(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The order of a few classes is asked about later. Among many, any answers could be matched to the labels."""
    from scipy.optimize import linear_sum_assignment

    said, classes = scores.argmax(1), scores.shape[1]
    if classes > len(labels) / 10:
        return said == labels
    pairs = np.bincount(said * classes + labels, weights, classes**2).reshape(classes, classes)
    return linear_sum_assignment(pairs, maximize=True)[1][said] == labels


def _starts_from_bytes(model: "keras.Model") -> bool:
    """By what reaches its first layer with a kernel, from a black image and from one whose every pixel is 1."""
    from capsnb.nets import taps

    height, width, channels = own.stated_shape(model) or (None, None, None)
    if not channels:
        return False
    images = np.stack(
        [np.full((height or ANY_SIDE, width or ANY_SIDE, channels), level, np.float32) for level in (0, 1)]
    )
    heard = taps.listen(model, images)[1]
    first = next(
        (calls[0].given for layer, calls in heard.items() if any(len(one.shape) > 1 for one in layer.weights)), images
    )
    black, one = np.asarray(first)
    slope = np.abs(one - black).max()
    return bool(0 < slope < 0.03 or (slope < 1.5 and black.min() < -50))  # they are divided, or have a mean taken off
