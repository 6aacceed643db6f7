"""A user's models and architectures, behind the same interface as ours."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from capsnb.data.kinds import as_scores, one_hot
from capsnb.data.misreadings import better_order
from capsnb.doors import Door, door_of, is_keras
from capsnb.options import Kind
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, tell
from capsnb.runtime.questions import answer, question
from capsnb.runtime.settings import import_keras
from capsnb.specs import OwnModel
from capsnb.training.trainer import Trainer

if TYPE_CHECKING:
    import keras

_SCORES, _OTHER_OUTPUT = "score|prob|logit|pred|class|softmax", "embed|feat|hidden|pool|latent|recon"  # in a name
# A Keras model, a door or a function from images to scores. Or a `Trainer`, or a function that builds a Keras model.
UsersModel = Any


def is_trained(model: UsersModel) -> bool:
    """A function that builds an architecture needs two arguments, and one that scores images needs one."""
    if isinstance(model, Trainer):
        return False
    if is_keras(model) or isinstance(model, Door) or not callable(model):
        return True
    parameters = inspect.signature(model).parameters
    required = [p for p in parameters.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return len(required) < 2 and "n_classes" not in parameters


def input_shape(model: object) -> tuple[int, ...] | None:
    """The same, if they are fixed."""
    shape: Any = stated_shape(model)
    return shape if shape and None not in shape else None


def count_classes(model: UsersModel, shape: tuple[int, ...], expected: int | None = None) -> int:
    """How many classes a model scores. A lone output is for the second of two."""
    return max(2, scores_among(model(np.zeros((1, *shape), np.float32)), 1, expected).shape[-1])


def scores_among(output: Any, count: int, classes: int | None = None) -> np.ndarray:
    """Of a model's outputs, such as scores and an embedding, the one that is likeliest to be these images' scores."""
    is_several = isinstance(output, tuple | list) and any(len(getattr(one, "shape", ())) > 1 for one in output)
    is_several = is_several or (
        isinstance(output, list) and [np.shape(one) for one in output] == [(count,)] and count > 1
    )
    named = (
        output.items() if isinstance(output, Mapping) else [("", one) for one in (output if is_several else [output])]
    )

    def as_rows(one: Any) -> np.ndarray:
        values = np.asarray(one.detach().cpu() if hasattr(one, "detach") else one)
        return (
            values.reshape(len(values), -1) if values.ndim > 2 and values[0].size == max(values.shape[1:]) else values
        )

    def unlikeliness(pair: tuple[str, np.ndarray]) -> tuple[bool, ...]:
        name, values = pair
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            return (True,)
        fits = values.shape[1] == classes or (values.shape[1], classes) == (1, 2)
        is_other, is_scores = (bool(re.search(words, name, re.IGNORECASE)) for words in (_OTHER_OUTPUT, _SCORES))
        return False, not fits, is_other, not is_scores, not np.allclose(values.sum(1), 1, atol=0.01)

    return min(((str(name), as_rows(one)) for name, one in named), key=unlikeliness)[1]


def as_floats(images: np.ndarray) -> np.ndarray:
    return images.astype(np.float32) / 255


def outputs(name: str, model: UsersModel, classes: int, images: np.ndarray) -> np.ndarray:
    """What a model returns for these images, as uint8 or as floats in 0..1: checked, and not yet interpreted."""

    door = door_of(model, classes)
    return np.concatenate([one_batch(name, door, classes, images[some], door.many) for some in door.batches(images)])


def one_batch(name: str, door: Door, classes: int, images: np.ndarray, call: Callable | None = None) -> np.ndarray:
    """The same, for images that go in together. A model that fails on a batch of one gets that image twice."""
    x, call = as_floats(images) if images.dtype == np.uint8 else images.astype(np.float32), call or door
    if len(x) > 1:
        return _checked(name, call(x), len(x), classes)
    if door.takes_one:
        with suppress(Exception):  # if there is another cause, it comes up again below
            return _checked(name, call(x), 1, classes)
    door.takes_one = False
    return _checked(name, door(np.repeat(x, 2, 0)), 2, classes)[:1]


def predictor(
    name: str, model: UsersModel, classes: int, kind: Kind | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from images to scores of shape (n, classes): of this kind, or else of the one that they fit."""
    return lambda images: as_scores(outputs(name, model, classes, images), kind)


def signature(name: str, model: UsersModel, classes: int, shape: Sequence[int]) -> list[list[float]]:
    """Its outputs for a few made-up patterns, by which a setup knows it again in any file or framework."""
    down, across, channel = np.meshgrid(*(np.arange(side) / side for side in shape), indexing="ij")
    waves = [np.sin(step * 7 * down + channel) * np.cos(step**2 * across) for step in range(1, 5)]
    return outputs(name, model, classes, np.square(waves)).astype(float).round(5).tolist()


def _checked(name: str, output: Any, count: int, classes: int) -> np.ndarray:
    scores = scores_among(output, count, classes)
    if scores.shape == (count,) and scores.dtype.kind in "biu" and 0 <= scores.min() <= scores.max() < classes:
        return one_hot(scores.astype(int), classes)
    if scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
        raise InputError(f"The model {name!r} returned scores that aren't finite numbers. Check its output.")
    if classes == 2 and scores.shape in ((count,), (count, 1)):
        return scores.reshape(count, 1).astype(np.float32)
    if scores.shape != (count, classes):
        raise InputError(
            f"The model {name!r} returned shape {scores.shape} for {count} images. "
            f"It must return ({count}, {classes}): one score for each class, in the order of class_names."
        )
    return scores.astype(np.float32)


def build(spec: OwnModel, builder: UsersModel, shape: tuple[int, ...], classes: int) -> "keras.Model":
    """With the spec's routing iterations and layers: through the function's arguments, or else in its routed layers."""
    import_keras()
    from capsnb.nets import taps

    parameters = inspect.signature(builder).parameters
    asked = {"routings": spec.routings, "keep": tuple(name for name in spec.removable if name not in spec.without)}
    options = {name: value for name, value in asked.items() if name in parameters}
    model = builder(shape, classes, **options)
    if not is_keras(model):
        raise InputError(
            f"The function for {spec.name!r} returned {type(model).__name__}. It must build a keras.Model."
        )
    if len(getattr(model, "inputs", None) or ()) > 1:
        raise InputError(
            f"{spec.name!r} has several inputs. Give it only the images: capsnb shows a Decoder the labels."
        )
    for layer in filter(taps.is_routed, taps.layers_of(model)) if spec.origin == "routed" else ():
        layer.routings = layer.routings if "routings" in parameters else spec.routings
    model(np.zeros((1, *shape), np.float32))
    return model


def check_order(name: str, scores: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> list[str]:
    """Ask if a model's outputs seem to be in another order. With two classes it may only be bad: that is a warning.

    It is asked about all the same if the other order is that of `sorted`, which Keras and PyTorch give to folders.
    """
    if not (order := better_order(labels, scores.argmax(1), classes)):
        return []
    problem = f"The outputs of {name!r} seem to be for {listed(order)}, and not for {listed(classes)}."
    asked = question(problem, answer(classes=order), answer("if they are as they should be", classes=classes))
    if len(classes) > 2 or order == sorted(classes):
        raise asked
    tell(str(asked))
    return [str(asked)]


def stated_shape(model: object) -> tuple[int | None, ...] | None:
    """A model's height, width and channels, if it has one input. None stands for a side that may be any size."""
    shape = getattr(model, "image_shape", None) or (getattr(model, "input_shape", ())[1:] if is_keras(model) else ())
    return shape if isinstance(shape, tuple) and len(shape) == 3 and not isinstance(shape[0], tuple) else None
