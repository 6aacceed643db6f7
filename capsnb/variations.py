"""Small changes to test images, under which a model's confidence and reconstructions are watched."""

import numpy as np

VARIATIONS = ("original", "rotated", "flipped", "zoomed", "distorted")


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
