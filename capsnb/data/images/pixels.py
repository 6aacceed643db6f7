"""Bring images to one form: upright, 8 bits, grey or RGB, and one size."""

import sys
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from capsnb.data import limits
from capsnb.errors import InputError

# Only these decoders see a user's file. Pillow's others include one that runs Ghostscript.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")
DEPTHS = (8, 10, 12, 14, 16)
NOT_AN_IMAGE = "not a JPEG, PNG, TIFF, BMP, WebP, GIF, PPM or JPEG 2000 image"

SHORTEST_SIDE = 21  # what every network's kernels fit in. A narrow image isn't shrunk past it.


def scaled_shape(height: float, width: float, size: int | None) -> tuple[int, int]:
    """The height and width with the same aspect ratio, whose longer side is `size` if the shorter can bear that."""
    if size is not None and not 1 <= size <= limits.MAX_SIZE:
        raise InputError(f"The size must be from 1 to {limits.MAX_SIZE:,} pixels, not {size}.")
    longer, shorter = max(height, width), min(height, width)
    factor = 1 if size is None else size / longer
    if size and size > SHORTEST_SIDE:
        factor = max(factor, min(1, SHORTEST_SIDE / shorter))
    return max(1, round(height * factor)), max(1, round(width * factor))


def check_memory(where: str, size: float) -> None:
    """Refuse a data set of `size` bytes if that is past the limit."""
    if size > limits.MAX_ARRAY_BYTES:
        raise InputError(
            f"{where}: the images would take {size / 2**30:,.0f} GB, past the limit of "
            f"{limits.MAX_ARRAY_BYTES / 2**30:,.0f} GB. Use fewer or smaller images."
        )


def conform(x: np.ndarray, shape: tuple[int, ...], where: str) -> np.ndarray:
    """Resize (N, H, W, C) bytes to a height, a width and 1 or 3 channels."""
    if x.shape[1:] == tuple(shape):
        return x
    check_memory(where, len(x) * np.prod(shape, dtype=float))
    result = np.empty((len(x), *shape), np.uint8)
    for row, pixels in enumerate(x):
        image = Image.fromarray(pixels[..., 0] if x.shape[3] == 1 else pixels)
        result[row] = _resized(image, shape, grey=shape[2] == 1)
    return result


def from_array(x: np.ndarray, where: str) -> np.ndarray:
    """An array of images as (N, H, W, 1 or 3) bytes."""
    if x.ndim not in (3, 4) or x.size == 0 or (x.ndim == 4 and x.shape[3] not in (1, 3, 4)):
        raise InputError(
            f"{where}: x has shape {x.shape}. Give images × height × width, then optionally 1, 3 or 4 channels."
        )
    if x.dtype.kind not in "buif":
        raise InputError(f"{where}: x holds {x.dtype}. Give uint8, or floats from 0 to 1.")
    if x.dtype != np.uint8:
        low, high = float(x.min()), float(x.max())
        if x.dtype.kind in "bf" and low > -1e-3 and high < 1.001:
            white = 1
        elif low >= 0 and high < 2**16 and (x.dtype.kind != "f" or (x == x.round()).all()):
            white = 2 ** _depth(high) - 1
        else:
            raise InputError(f"{where}: x runs from {low:g} to {high:g}. Give uint8, or floats from 0 to 1.")
        x = _to_bytes(x, white)
    x = x[..., None] if x.ndim == 3 else x
    return np.ascontiguousarray(_on_white(x) if x.shape[3] == 4 else x)


def upright_size(file: IO[bytes]) -> tuple[int, int]:
    """An image's height and width, from its header alone."""
    with Image.open(file, formats=FORMATS) as image:
        # The base class reads no pixels in search of EXIF. Pillow has already turned a TIFF's size.
        turned = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if turned else image.size[::-1]


def decode(file: IO[bytes], shape: tuple[int, ...]) -> tuple[np.ndarray, list[str]]:
    """One file as (height, width, 1 or 3) bytes, and what was done to it that its owner should know."""
    done = []
    with Image.open(file, formats=FORMATS) as opened:
        if getattr(opened, "is_animated", False) and opened.format != "MPO":
            done.append("only the first frame was read")
        opened.draft(None, (8 * max(shape),) * 2)  # a large JPEG decodes faster at a fraction of its size
        deep = _deep_values(opened, file)
        image = ImageOps.exif_transpose(opened) if deep is None else _from_deep(deep, done)
    if image.has_transparency_data:
        rgba = np.asarray(image.convert("RGBA"))
        if rgba[..., 3].min() < 255:
            done.append("transparent parts were laid on white")
        image = Image.fromarray(_on_white(rgba))
    pixels = _resized(image, shape, grey=image.mode in ("1", "L"))
    return (pixels[..., :1].copy() if (pixels == pixels[..., :1]).all() else pixels), done


def _resized(image: Image.Image, shape: tuple[int, ...], grey: bool) -> np.ndarray:
    image = image.convert("L" if grey else "RGB").resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image))


def _deep_values(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    """The values of an image with more than 8 bits, or None for any other."""
    if image.mode[0] in "IF":
        return np.nan_to_num(np.asarray(ImageOps.exif_transpose(image)), posinf=0, neginf=0)
    tiles = getattr(image, "tile", [])
    if not tiles or not any(mode in str(tiles[0].args) for mode in ("RGB;16", "RGBA;16")):
        return None
    # Pillow keeps only the high byte of 16-bit colour. Decoding again in the other byte order gives the low one.
    high = np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
    with Image.open(file, formats=FORMATS) as again:
        again.tile = [tile._replace(args=_swapped(tile.args)) for tile in again.tile]
        values = high << 8 | np.asarray(ImageOps.exif_transpose(again))
    return values[..., :3] if values[..., -1].min() == values[..., -1].max() and image.mode == "RGBA" else values


def _swapped(args: str | tuple | None) -> str | tuple:
    if isinstance(args, tuple):
        return (_swapped(args[0]), *args[1:])
    mode, order = str(args).split(";16")
    return f"{mode};16" + {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}[order]


def _from_deep(values: np.ndarray, done: list[str]) -> Image.Image:
    low, high = float(values.min()), float(values.max())
    if low < 0 or high >= 2**16:
        done.append("values were stretched from the darkest to the brightest")
        return Image.fromarray(_to_bytes(values - low, max(high - low, 1e-30)))
    if values.dtype.kind == "f" and high <= 1:
        return Image.fromarray(_to_bytes(values, 1))
    done.append(f"values were scaled as {_depth(high)}-bit")
    return Image.fromarray(_to_bytes(values, 2 ** _depth(high) - 1))


def _depth(brightest: float) -> int:
    return next(bits for bits in DEPTHS if brightest < 2**bits)


def _to_bytes(values: np.ndarray, white: float) -> np.ndarray:
    return np.clip(values.astype(np.float32) * (255 / white) + 0.5, 0, 255).astype(np.uint8)


def _on_white(rgba: np.ndarray) -> np.ndarray:
    ink = (255 - rgba[..., :3]) * rgba[..., 3:].astype(np.uint16)
    return (255 - (ink + 127) // 255).astype(np.uint8)
