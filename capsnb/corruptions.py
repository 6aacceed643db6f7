"""Everyday changes to a picture: in set doses, to test a model, or at random, to train one."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

STRENGTHS = ("slight", "moderate", "strong")
WORKING_SIDE = 256  # a larger original is shrunk to this before it is damaged
VARIATIONS = ("original", "rotated", "flipped", "zoomed", "distorted")


@dataclass(frozen=True)
class Corruption:
    apply: Callable[[Image.Image, float], Image.Image]
    doses: tuple[float, float, float]  # for each of STRENGTHS
    wording: str  # for a dose


def _blur(image: Image.Image, share: float) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(share * max(image.size)))


def _noise(image: Image.Image, deviation: float) -> Image.Image:
    pixels = np.asarray(image)
    noisy = pixels + np.random.default_rng(int(pixels.sum())).normal(0, 255 * deviation, pixels.shape)
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def _darken(image: Image.Image, share: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(1 - share)


def _fade(image: Image.Image, share: float) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(1 - share)


def _compress(image: Image.Image, quality: float) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=int(quality))
    return Image.open(file)


def _turn(image: Image.Image, degrees: float, zoom: float = 1, shift: tuple[float, float] = (0, 0)) -> Image.Image:
    """The corners are filled from the image's own edge, since black ones would be a change of their own."""
    pixels, rim = np.asarray(image), max(image.size) // 3 + 1
    padded = Image.fromarray(np.pad(pixels, [(rim, rim), (rim, rim), (0, 0)][: pixels.ndim], "edge"))
    turned, size = padded.rotate(degrees, Image.Resampling.BILINEAR), np.array(image.size)
    corner = rim + size * (0.5 - 0.5 / zoom + np.array(shift))
    return turned.resize(image.size, Image.Resampling.BILINEAR, (*corner, *(corner + size / zoom)))


CORRUPTIONS = {
    "blur": Corruption(_blur, (0.004, 0.01, 0.02), "a blur of {:.1%} of the side"),
    "noise": Corruption(_noise, (0.02, 0.05, 0.12), "noise of {:.0%} of the range"),
    "brightness": Corruption(_darken, (0.15, 0.3, 0.5), "{:.0%} less light"),
    "contrast": Corruption(_fade, (0.15, 0.3, 0.5), "{:.0%} less contrast"),
    "jpeg": Corruption(_compress, (60, 25, 10), "JPEG compression at quality {:g}"),
    "turn": Corruption(_turn, (5, 10, 20), "a turn of {:g}°"),
}


def corrupt(images: np.ndarray, name: str, dose: float) -> np.ndarray:
    """uint8 images with one of `CORRUPTIONS`. The same image always gets the same damage."""
    return np.array([_pixels(CORRUPTIONS[name].apply(_image(pixels), dose)) for pixels in images])


def augment(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One uint8 image turned by up to 15°, enlarged by up to 30%, moved by up to 7%, and relit by up to 30%.

    It is never mirrored, since that changes a letter or the side of a chest.
    """
    shift = random.uniform(-0.07, 0.07), random.uniform(-0.07, 0.07)
    image = _turn(_image(pixels), random.uniform(-15, 15), random.uniform(1, 1.3), shift)
    for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = change(image).enhance(random.uniform(0.7, 1.3))
    return _pixels(image)


def shifted(images: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Each image moved by whole pixels, up to this share of each side. Its edge is repeated to fill the gap."""

    def places(side: int) -> np.ndarray:
        most = round(share * side)
        return np.clip(np.arange(side) + random.integers(-most, most + 1, (len(images), 1)), 0, side - 1)

    rows, columns = map(places, images.shape[1:3])
    return images[np.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None, :]]


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _pixels(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image))


def vary(images: np.ndarray, variation: str) -> np.ndarray:
    """Turn by 15°, mirror left to right, enlarge by a fifth, or bend smoothly. Every image is changed alike."""
    from scipy import ndimage

    if variation in ("original", "flipped"):
        return images[:, :, ::-1].copy() if variation == "flipped" else images
    shape = np.array(images.shape[1:3])[:, None, None]
    y, x = offset = np.indices(images.shape[1:3]) - (shape - 1) / 2
    cos, sin = np.cos(np.radians(15)), np.sin(np.radians(15))
    source = (shape - 1) / 2 + {
        "rotated": np.array([cos * y + sin * x, cos * x - sin * y]),
        "zoomed": offset / 1.2,
        "distorted": offset + 0.05 * shape * np.sin(3 * np.pi * offset / shape)[::-1],
    }[variation]
    planes = np.moveaxis(images, 3, 1).reshape(-1, *images.shape[1:3])
    moved = np.array([ndimage.map_coordinates(plane, source, order=1, mode="nearest") for plane in planes])
    return np.moveaxis(moved.reshape(len(images), -1, *images.shape[1:3]), 1, 3)
