"""`capsnb predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from capsnb.errors import InputError


def predict(
    model: Annotated[Path, Argument(help="A .keras file.")],
    path: Annotated[str, Argument(help="An image, a folder, an archive, an .npz or a named set.")],
    out: Annotated[Path | None, Option(help="A new CSV file.", show_default="standard output")] = None,
) -> None:
    """Score images with a saved model, and write a table that `capsnb evaluate` reads."""
    from capsnb.data import load_images
    from capsnb.data.scores import write_scores
    from capsnb.nets import load_model
    from capsnb.training.own import input_shape, predictor

    if out is not None and out.exists():
        raise InputError(f"{out} exists already. Move it, or choose another --out.")
    network = load_model(model)
    if (shape := input_shape(network)) is None:
        raise InputError(f"{model} doesn't take one input of a fixed (height, width, channels). Use capsnb.report.")
    images, names, labels = load_images(path, shape)
    count = getattr(network, "n_classes", None) or max(2, network.outputs[0].shape[-1])
    # A model that doesn't know its classes' names is taken to follow the labels' order, as load_dataset does.
    classes = getattr(network, "class_names", None) or _class_names(labels, count)
    write_scores(out or sys.stdout, predictor(model.name, network, count)(images), classes, names, labels)


def _class_names(labels: list[str] | None, count: int) -> list[str]:
    from natsort import natsorted, ns

    from capsnb.runtime import tell

    found = natsorted(set(labels or ()), alg=ns.IGNORECASE)
    classes = found if len(found) == count else [str(number) for number in range(count)]
    tell(f"The model doesn't name its classes, so its scores are taken to be for: {', '.join(classes)}.")
    return classes
