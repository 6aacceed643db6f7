"""Give a trained model what it expects: its range of pixels, its size and crop, and its order of classes."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from capsnb import setups
from capsnb.data import Dataset
from capsnb.data.images.pixels import Cropped
from capsnb.data.names import places
from capsnb.doors import Door, is_keras
from capsnb.exported import Exported
from capsnb.options import Kind, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import joined, listed
from capsnb.runtime.questions import answer, question
from capsnb.specs import Json
from capsnb.training import own, ranges
from capsnb.training.own import UsersModel

LARGEST_UNASKED = 1024  # pixels, for a model that takes any size


def setting(given: Mapping[str, Any] | None, name: str) -> Any:
    """One model's own value of an option, or else that for every model."""
    return (given or {}).get(name, (given or {}).get(""))


def _frozen(options: Options, name: str) -> Json:
    """How a setup has this model's images prepared, if one does."""
    setup = setups.of_model(options, name)
    return (setup and setup.images) or {}


def image_shape(name: str, model: UsersModel, options: Options, originals: Sequence[int]) -> tuple[int, ...]:
    """What a model is to be given. One that takes any size gets that of the `originals`."""
    height, width, channels = own.stated_shape(model) or (None, None, None)
    if not (height and width) and (frozen := _frozen(options, name)):
        height, width, channels = frozen["shape"]
    if not (height and width):
        height, width = originals[:2]
        if own.stated_shape(model) and max(height, width) > LARGEST_UNASKED:
            problem = f"{name!r} takes images of any size, and these are {height}×{width}."
            raise question(problem, answer("if that is the size that it was trained at", size=224))
    shape = (height, width, channels or originals[2])
    return (
        Cropped(shape, crop) if (crop := setting(options.crop, name) or _frozen(options, name).get("crop")) else shape
    )


def pixel_range(
    name: str,
    model: UsersModel,
    options: Options,
    data: Dataset,
    labels: np.ndarray,
    classes: int,
    order: list[int] | None = None,
) -> str:
    """The one that the user or the model gives. Or else the likeliest, unless another does better on the `labels`.

    `data` is at the model's size, and a label of -1 is unknown.
    """
    if pixels := setting(options.pixels, name) or _frozen(options, name).get("pixels"):
        return pixels
    usual, rows = ranges.suggested(model), ranges.rows_to_try(labels)
    if len(rows) and not ranges.is_known(model):
        images, shape = data.x[rows], data.image_shape

        def scores_in(pixels: str) -> np.ndarray:
            return own.predictor(name, adapted(model, pixels, shape, order), classes)(images)

        ranges.check(name, usual, scores_in, labels[rows], shape[2])
    return usual


def in_words(who: str, shape: tuple[int, ...], pixels: str, data: Dataset) -> str:
    """How the images are prepared for a model."""
    size = f"{shape[0]}×{shape[1]} in {'grey' if shape[2] == 1 else 'colour'}"
    cut = f"cut to {shape.share:.1%} of the middle, at {size}" if isinstance(shape, Cropped) else f"whole, at {size}"
    first = f" First, {joined(data.scale.in_words())}." if data.scale.in_words() else ""
    return f"The images go to {who} {cut}, with pixels {ranges.IN_WORDS[pixels]}.{first}"


def output_order(name: str, model: UsersModel, classes: Sequence[str], options: Options) -> list[int] | None:
    """For each class, the place of its score, if the model names its classes and in another order."""
    names = getattr(model, "class_names", None) or classes
    order = places(classes, names).tolist()
    if sorted(order) == list(range(len(names))):
        return None if order == sorted(order) else order
    if options.classes:
        return None
    raise InputError(f"{name!r} has the classes {listed(names)}, and another model {listed(classes)}. Test them apart.")


def adapted(
    model: UsersModel, pixels: str, shape: tuple[int, ...], order: list[int] | None = None, kind: Kind | None = None
) -> UsersModel:
    """A model that takes pixels from 0 to 1 at this shape, and gives its scores in the data's order."""
    (scale, offset), channels = ranges.RANGES[pixels], slice(None, None, -1 if pixels == "caffe" else 1)
    if isinstance(model, Door):  # which prepares its own
        vars(own_door := copy(model)).update(pixels=(scale, offset, pixels == "caffe"), order=order, image_shape=shape)
        vars(own_door).update({"score_kind": kind} if kind else {})
        return own_door
    is_as_it_is = pixels == "0-1" and not order and not kind
    if is_as_it_is and not isinstance(shape, Cropped) and (own.input_shape(model) or not own.stated_shape(model)):
        return model
    wrapped: object
    if is_keras(model):
        import keras

        from capsnb.nets.taps import scores_in

        images = keras.Input(tuple(shape))
        output = model(keras.layers.Rescaling(scale, offset)(images[..., channels] if pixels == "caffe" else images))
        wrapped = keras.Model(images, keras.ops.take(scores_in(output, len(order)), order, 1) if order else output)
    else:

        def prepared(images: np.ndarray) -> object:
            output = model((images[..., channels] * scale + offset).astype(np.float32))
            return own.scores_among(output, len(images), len(order))[:, order] if order else output

        wrapped = prepared
        vars(wrapped)["content"] = isinstance(model, Exported) and f"{model.content} {pixels}"
    vars(wrapped).update({"image_shape": shape} | ({"score_kind": kind} if kind else {}))
    return wrapped
