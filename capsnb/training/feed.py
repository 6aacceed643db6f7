"""The images and labels that one run sees. Transformed ones are made a batch at a time."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from capsnb.data import Dataset
from capsnb.evidence import Card
from capsnb.experiments.budget import input_shape
from capsnb.experiments.sampling import CAPTURE, choose_rows
from capsnb.specs import RunSpec
from capsnb.training.own import as_floats
from capsnb.transforms import draw, transform

Batch = tuple[np.ndarray, np.ndarray]
TRAINING_SAMPLE = 2000


class Feed:
    def __init__(self, spec: RunSpec, data: Dataset, card: Card) -> None:
        self.spec, self.data = spec, data
        self.rows = choose_rows(card, spec.data)
        self.shape = input_shape(spec, card.shape)
        self.class_names = [card.classes[label] for label in self.rows.classes]
        self.steps = ceil((spec.training.images or len(self.rows.train)) / spec.training.batch)
        # For the pixels' mean and deviation, and for the kept weights' training accuracy
        self.training_sample = np.random.RandomState(0).permutation(self.rows.train)[:TRAINING_SAMPLE]

    def images(self, rows: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """uint8 images. Without `random`, every model and seed gets the same transformations of the same rows."""
        images, sampling = self.data.x[rows], self.spec.data.sampling
        if sampling not in CAPTURE:
            return images
        random = random or np.random.default_rng(rows[:1])
        return transform(images, **draw(sampling, images.shape[1:], len(rows), random))

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.rows.labels(self.data.y[rows])

    def fixed_batches(self, rows: np.ndarray, size: int = 0) -> Iterator[Batch]:
        size = size or self.spec.training.batch
        for start in range(0, len(rows), size):
            yield as_floats(self.images(rows[start : start + size])), self.labels(rows[start : start + size])

    def training_batches(self, epoch: int) -> Iterator[Batch]:
        """One epoch of a stream of shuffled passes. It depends on the seed and epoch alone, so a run can resume."""
        train, length = self.rows.train, self.steps * self.spec.training.batch
        first, skip = divmod(epoch * length, len(train))
        passes = range(first, first + ceil((skip + length) / len(train)))
        stream = np.concatenate([np.random.default_rng([self.spec.seed, 0, n]).permutation(train) for n in passes])
        random = np.random.default_rng([self.spec.seed, 1, epoch])
        for rows in stream[skip : skip + length].reshape(self.steps, -1):
            yield as_floats(self.images(rows, random)), self.labels(rows)
