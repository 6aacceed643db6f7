"""The test images that the core probes look at. Every model of a study gets the same ones, in the same order."""

from dataclasses import dataclass

import numpy as np
from skimage.transform import resize

from capsnb.probes import Subject

EXAMPLES = 6  # the first few images, whose pictures are stored


@dataclass(frozen=True, eq=False)
class Sample:
    images: np.ndarray  # floats in 0..1
    about: dict[str, np.ndarray]  # rows, labels and perhaps groups: what a probe stores in place of the images

    @classmethod
    def of(cls, subject: Subject, most: int | None = None, rows: np.ndarray | None = None) -> "Sample":
        """Some of the test rows, or of `rows`. They start with one of each class, and then keep the class shares."""
        data = subject.data
        rows = np.random.RandomState(2022).permutation(subject.rows.test if rows is None else rows)
        labels = subject.rows.labels(data.y[rows])
        earlier = np.argsort(np.argsort(labels, kind="stable")) - np.searchsorted(np.sort(labels), labels)
        kept = np.argsort(earlier / np.bincount(labels)[labels], kind="stable")[: affordable(subject)][:most]
        about = {"rows": rows[kept], "labels": labels[kept]}
        if subject.run.test.groups is not None and data.groups is not None:
            about["groups"] = data.groups[rows[kept]]
        return cls(data.x[rows[kept]].astype(np.float32) / 255, about)


def affordable(subject: Subject) -> int:
    """How many images to look at. Those larger than 28×28 cost far more, so fewer are taken."""
    height, width = subject.data.x.shape[1:3]
    return min(subject.sample, max(250, round(subject.sample * (28 * 28 / (height * width)) ** 2)))


def is_large(subject: Subject) -> bool:
    """Whether the model sees real-size images, each of which costs a hundred times as much as a thumbnail."""
    return max(subject.data.x.shape[1:3]) >= 128


def thumbnails(pictures: np.ndarray, side: int = 48) -> np.ndarray:
    """Pictures in 0..1 of shape (…, height, width, channels) as bytes, shrunk to fit `side`."""
    *lead, height, width, channels = pictures.shape
    if (factor := side / max(height, width)) < 1:
        shape = max(1, round(height * factor)), max(1, round(width * factor)), channels
        small = [resize(picture, shape) for picture in pictures.reshape(-1, height, width, channels)]
        pictures = np.reshape(small, (*lead, *shape))
    return np.round(255 * np.clip(pictures, 0, 1)).astype(np.uint8)


def stretched(maps: np.ndarray) -> np.ndarray:
    """Maps of shape (…, height, width) as bytes, each from zero to its own peak."""
    return thumbnails((maps / np.maximum(maps.max((-2, -1), keepdims=True), 1e-30))[..., None])[..., 0]
