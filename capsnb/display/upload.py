"""Under a live kernel, a reader uploads an image and sees its prediction, reconstruction and saliency."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from capsnb.data import load_images
from capsnb.display.outputs import emit, over_caption, say, without_maths
from capsnb.display.pictures import image
from capsnb.drawing.labels import class_labels
from capsnb.drawing.mosaic import heat, mosaic
from capsnb.errors import InputError
from capsnb.probes.reconstruction import has_decoder, redraw
from capsnb.probes.saliency import explain
from capsnb.probes.sample import stretched, thumbnails

NEEDS_KERNEL = "Uploading an image needs JupyterLab: open this chapter with capsnb lab."


def upload(load: Callable[[str], Any], models: Sequence[str], classes: Sequence[str]) -> None:
    """Show the controls. `load`, such as `study.model`, is first called when an image arrives."""
    if os.environ.get("CAPSNB_FRAMES"):
        return say(NEEDS_KERNEL)
    emit(f"<p>{NEEDS_KERNEL}</p>", NEEDS_KERNEL, controls(load, models, classes))


def controls(load: Callable[[str], Any], models: Sequence[str], classes: Sequence[str]) -> Any:
    """A box that holds the button, the choice of model and the result."""
    import ipywidgets as widgets

    button = widgets.FileUpload(accept="image/*", description="Your image")
    choice, result, load = widgets.Dropdown(options=models, description="Model"), widgets.HTML(), cache(load)

    def respond(_change: object) -> None:
        if not button.value:
            return
        file, result.value = button.value[0], '<p role="status">Working…</p>'
        try:
            fig = examine(load(choice.value), file["name"], bytes(file["content"]), classes)
            html = over_caption(
                image(fig), "A model names one of its classes for any image, however unlike them it is."
            )
        except Exception as error:  # JupyterLab would only log it
            html = f'<p role="alert">{escape(str(error))}</p>'
            if not isinstance(error, InputError):
                raise
        finally:
            result.value = without_maths(html)

    button.observe(respond, "value")
    choice.observe(respond, "value")
    return widgets.VBox([widgets.HBox([button, choice]), result])


def examine(model: Any, name: str, content: bytes, classes: Sequence[str]) -> Figure:
    """What one of our networks makes of an image file, which is read just as its training images were."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload.png")).write_bytes(content)  # it is read by its content, under any name
        try:
            x = load_images(path, model.image_shape)[0][:1].astype(np.float32) / 255
        except InputError as error:
            raise InputError(str(error).replace(str(path), name).replace(path.name, name)) from error

    def predict(images: np.ndarray) -> np.ndarray:
        return np.asarray(model(images))

    scores, seen = predict(x)[0], thumbnails(x[0])
    pictures = {"as the model sees it": seen}
    if has_decoder(model):
        pictures["reconstruction"] = thumbnails(redraw(model, x)[2][0])
    maps = explain(model, predict, model.score_kind, x, scores.argmax(keepdims=True), np.median(x, (0, 1, 2)))
    pictures |= {method: heat(stretched(found)[0], seen) for method, found in maps.items()}
    best, second = (f"{class_labels(classes)[i]} ({scores[i]:.2f})" for i in np.argsort(-scores)[:2])
    return mosaic([list(pictures.values())], column_names=list(pictures), title=f"Predicted: {best}. Next: {second}")
