"""Under a live kernel, a reader uploads an image and sees its prediction, reconstruction and saliency."""

from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from capsnb.data import load_images
from capsnb.data.images.scale import UNSETTLED, Scale
from capsnb.data.preparation import scale_of
from capsnb.display.outputs import emit, over_caption, say, warning_html, without_maths
from capsnb.display.pictures import image
from capsnb.doors import door_of
from capsnb.drawing.labels import class_labels
from capsnb.drawing.mosaic import heat, mosaic
from capsnb.drawing.panels import captioned
from capsnb.probes.reconstruction import redraw
from capsnb.probes.saliency import explain
from capsnb.probes.sample import stretched, thumbnails
from capsnb.runtime import building
from capsnb.runtime.errors import InputError
from capsnb.runtime.progress import waiting

if TYPE_CHECKING:
    import ipywidgets
    import keras

NEEDS_KERNEL = "Uploading an image needs JupyterLab: open this chapter with capsnb lab."
LIMIT = "<small>Up to 100 MB under <code>capsnb lab</code>. Elsewhere, Jupyter may drop a file of over 10 MB.</small>"
MOST_NAMED = 10  # classes


def upload(load: Callable[[str], "keras.Model"], models: Sequence[str], classes: Sequence[str]) -> None:
    """Show the controls. `load`, such as `study.model_to_try`, is first called when an image arrives."""
    if building.page:
        return say(NEEDS_KERNEL)
    emit(f"<p>{NEEDS_KERNEL}</p>", NEEDS_KERNEL, controls(load, models, classes))


def controls(load: Callable[[str], "keras.Model"], models: Sequence[str], classes: Sequence[str]) -> "ipywidgets.Box":
    """A box that holds the button, the choice of model and the result."""
    import ipywidgets as widgets

    button = widgets.FileUpload(accept="image/*", description="Your image")
    choice, result, load = widgets.Dropdown(options=models, description="Model"), widgets.HTML(), cache(load)

    def put(html: str) -> None:
        result.value = without_maths(html)

    def respond(_change: object) -> None:
        if not button.value:
            return
        put('<p role="status">Working…</p>')
        try:
            name, content = _uploaded(button.value)
            with waiting("Getting the model ready", show=put):
                _read(name, content, (8, 8, 3))  # so that nothing is trained for a file that isn't a picture
                fig: Any = examine(load(choice.value), name, content, classes)
            put(over_caption(image(fig), fig.caption) + "".join(map(warning_html, fig.warnings)))
        except Exception as error:  # JupyterLab would only log it
            put(f'<p role="alert">{escape(str(error))}</p>')
            if not isinstance(error, InputError):
                raise

    button.observe(respond, "value")
    choice.observe(respond, "value")
    return widgets.VBox([widgets.HBox([button, choice, widgets.HTML(LIMIT)], layout={"flex_flow": "wrap"}), result])


def examine(model: "keras.Model", name: str, content: bytes, classes: Sequence[str]) -> Figure:
    """What a model makes of an image file, which is read just as its training images were."""
    x, door = _read(name, content, model.image_shape, scale_of([model])), door_of(model, len(classes))

    def predict(images: np.ndarray) -> np.ndarray:
        return np.asarray(model(images))

    scores, seen = predict(x)[0], thumbnails(x[0])
    pictures = {"as the model sees it": seen}
    if door.draws(x[0]):
        pictures["reconstruction"] = thumbnails(redraw(door, x)[2][0])
    maps = explain(door, predict, model.score_kind, x, scores.argmax(keepdims=True), np.median(x, (0, 1, 2)))
    pictures |= {method: heat(stretched(found)[0], seen) for method, found in maps.items()}
    best, second = (f"{class_labels(classes)[i]} ({scores[i]:.2f})" for i in np.argsort(-scores)[:2])
    fig = mosaic([list(pictures.values())], column_names=list(pictures), title=f"Predicted: {best}. Next: {second}")
    return captioned(fig, _trained_on(model, classes), warnings=_unlike_its_training(model, x))


def _uploaded(value: Any) -> tuple[str, bytes]:
    """A file's name and content. ipywidgets 7, which Colab has, keeps them in a dictionary by name."""
    name, file = next(iter(value.items())) if isinstance(value, dict) else (value[0]["name"], value[0])
    return name, bytes(file["content"])


def _read(name: str, content: bytes, shape: tuple[int, ...], scale: Scale = UNSETTLED) -> np.ndarray:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload.png")).write_bytes(content)  # it is read by its content, under any name
        try:
            return load_images(path, shape, scale=scale).x[:1].astype(np.float32) / 255
        except InputError:
            raise InputError(f"{name} isn't a picture, or is damaged or too large. Try a JPEG or a PNG.") from None


def _trained_on(model: "keras.Model", classes: Sequence[str]) -> str:
    height, width, channels = model.image_shape
    names = ", ".join(classes[:MOST_NAMED]) + (" and more" if len(classes) > MOST_NAMED else "")
    return (
        f"This model learned from {'grey' if channels == 1 else 'colour'} pictures of {height}×{width} pixels, in the "
        f"classes {names}. It names one of them for any image, however unlike them it is."
    )


def _unlike_its_training(model: "keras.Model", x: np.ndarray) -> list[str]:
    """A network that keeps its training pixels' mean and deviation can tell a page from a dark background."""
    mean, deviation = getattr(model, "pixels", None) or (0.0, 1.0)
    if abs(x.mean() - mean) < 1.5 * deviation:
        return []
    yours, theirs = ("lighter", "dark") if x.mean() > mean else ("darker", "light")
    return [f"Your picture is much {yours} than those it learned from, which are mostly {theirs}. Expect errors."]
