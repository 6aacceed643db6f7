"""The inputs and labels that one run sees. Images are read and changed a batch at a time."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import ceil

import numpy as np

from capsnb import layouts
from capsnb.corruptions import augment, shifted
from capsnb.data import Dataset
from capsnb.doors.door import BATCH
from capsnb.evidence import Card
from capsnb.runtime.messages import tell
from capsnb.specs import RunSpec
from capsnb.training.budget import AUGMENTED_COPIES, input_shape
from capsnb.training.own import as_floats
from capsnb.training.sampling import CAPTURE, choose_rows
from capsnb.transforms import draw, transform

Batch = tuple[np.ndarray, ...]  # inputs, labels and, with class weights, each row's weight
TRAINING_SAMPLE = 2000
last_features: dict[tuple, np.ndarray] = {}  # of the last data set, so that the next seed or fold reads no image


class Feed:
    """`data` holds the images at the model's size."""

    def __init__(self, spec: RunSpec, data: Dataset, card: Card) -> None:
        self.spec, self.data = spec, data
        self.rows = choose_rows(card, spec.data)
        self.image_shape = self.shape = input_shape(spec, data.x.shape[1:])
        self.several = data.present is not None
        self.class_names = data.scored if self.several else [card.classes[label] for label in self.rows.classes]
        self.steps = ceil((spec.training.images or len(self.rows.train)) / spec.training.batch)
        # For the pixels' mean and deviation, and for the kept weights' training accuracy
        self.training_sample = np.random.RandomState(0).permutation(self.rows.train)[:TRAINING_SAMPLE]

    def images(self, rows: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """uint8 images. Without `random`, every model and seed gets the same transformations of the same rows."""
        images, sampling = self.data.x[rows], self.spec.data.sampling
        if sampling in CAPTURE:  # it sets the transformations itself, so nothing is augmented
            random = random or np.random.default_rng(rows[:1])
            return transform(images, **draw(sampling, images.shape[1:], len(rows), random))
        if random and self.spec.training.augment:
            return np.array([augment(image, random) for image in images])
        if random and self.spec.training.shift:
            return shifted(images, self.spec.training.shift, random)
        return images

    def inputs(self, rows: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """What the model is given. `random` is for training."""
        return as_floats(self.images(rows, random))

    def labels(self, rows: np.ndarray) -> np.ndarray:
        return self.rows.labels(self.data.y[rows])

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return self.labels(rows) if self.data.present is None else self.data.present[rows].astype(np.int64)

    def fixed_batches(self, rows: np.ndarray, size: int = 0) -> Iterator[Batch]:
        size = size or self.spec.training.batch
        for start in range(0, len(rows), size):
            yield self._batch(rows[start : start + size])

    def training_batches(self, epoch: int) -> Iterator[Batch]:
        """One epoch of a stream of shuffled passes. It depends on the seed and epoch alone, so a run can resume."""
        train, length = self.rows.train, self.steps * self.spec.training.batch
        first, skip = divmod(epoch * length, len(train))
        passes = range(first, first + ceil((skip + length) / len(train)))
        stream = np.concatenate([np.random.default_rng([self.spec.seed, 0, n]).permutation(train) for n in passes])
        random = np.random.default_rng([self.spec.seed, 1, epoch])
        for rows in stream[skip : skip + length].reshape(self.steps, -1):
            yield self._batch(rows, random)

    def _batch(self, rows: np.ndarray, random: np.random.Generator | None = None) -> Batch:
        weights = [self._class_weights[self.labels(rows)]] if self.spec.training.class_weights else []
        return self.inputs(rows, random), self.targets(rows), *weights

    @cached_property
    def _class_weights(self) -> np.ndarray:
        """Each class's training images weigh the same in all, and an image weighs 1 on average."""
        counts = np.bincount(self.labels(self.rows.train), minlength=len(self.rows.classes))
        return (counts.sum() / np.count_nonzero(counts) / np.maximum(counts, 1)).astype(np.float32)


class FeatureFeed(Feed):
    """For a head on a frozen backbone. Its inputs are features, and `--augment` adds a few fixed copies of each."""

    def __init__(self, spec: RunSpec, data: Dataset, card: Card, advance: Callable[[float], None]) -> None:
        super().__init__(spec, data, card)
        self.backbone, self.advance = str(layouts.backbone(spec.model)), advance
        self.shape = (1, 1, layouts.BACKBONES[self.backbone].grid[2])
        self.copies = [self._features(np.arange(len(data.y)), 0)]
        if spec.training.augment:
            self.copies += [self._features(self.rows.train, copy + 1) for copy in range(AUGMENTED_COPIES)]

    def inputs(self, rows: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        copies = random.integers(len(self.copies), size=len(rows)) if random else np.zeros(len(rows), int)
        return np.array([self.copies[copy][row] for copy, row in zip(copies, rows, strict=True)])

    def _features(self, rows: np.ndarray, copy: int) -> np.ndarray:
        """With a place for every row of the data, and filled for these. Copy 0 is the image as it is."""
        from capsnb.nets.pretrained import features

        about = (self.backbone, self.spec.data.fingerprint, self.spec.data.originals)
        if (key := (about, rows.tobytes(), copy)) not in last_features:
            which = f"changed copies of {len(rows):,}" if copy else f"{len(rows):,}"
            tell(f"{self.backbone} is looking at {which} images. Its features are kept for later runs.")
            found = np.zeros((len(self.data.y), *self.shape), np.float32)
            for start in range(0, len(rows), BATCH):
                some = rows[start : start + BATCH]
                found[some] = features(self.backbone, as_floats(self._copies_of(some, copy)))
                self.advance(start / len(rows))
            for stale in [other for other in last_features if other[0] != about]:
                del last_features[stale]
            last_features[key] = found
        return last_features[key]

    def _copies_of(self, rows: np.ndarray, copy: int) -> np.ndarray:
        images = self.data.x[rows]
        randoms = (np.random.default_rng([copy, int(self.data.hashes[row])]) for row in rows)
        return np.array(list(map(augment, images, randoms))) if copy else images
