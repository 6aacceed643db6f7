"""What runs leave behind, and what chapters read: frozen records of arrays and JSON."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from capsnb.asked import Asked
from capsnb.specs import RunSpec

if TYPE_CHECKING:
    import pandas as pd

TRAIN, VALIDATION, TEST = 0, 1, 2
USEFUL = 0.25  # of the way from guessing to perfect

# What a model's scores are. With "labels" only the predicted class is known, and the scores are one-hot.
Kind = Literal["lengths", "probabilities", "logits", "labels"]


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's scores on some rows. Models that are compared have the same rows in the same order."""

    rows: np.ndarray  # (n,) positions in the data set or table
    labels: np.ndarray  # (n,) the true class's index
    scores: np.ndarray  # (n, classes)
    groups: np.ndarray | None = None  # (n,) integer codes, given only where intervals must resample groups

    @property
    def predicted(self) -> np.ndarray:
        return self.scores.argmax(1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    def where(self, mask: np.ndarray) -> "Scored":
        """Some of these rows."""
        groups = None if self.groups is None else self.groups[mask]
        return Scored(self.rows[mask], self.labels[mask], self.scores[mask], groups)


@dataclass(frozen=True, eq=False)
class Run:
    """A trained model's evidence. A table of scores is a run with no spec, history or validation rows."""

    name: str
    kind: Kind
    test: Scored
    validation: Scored | None = None
    spec: RunSpec | None = None
    # By epoch: loss, accuracy, val_loss, val_accuracy
    history: dict[str, list[float]] = field(default_factory=dict)
    # parameters, best_epoch (from 0), train_accuracy (of the kept weights), train_counts, seconds, processor, versions
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def flag(self) -> str | None:
        """Why this model supports no finding, or None if it learned or the test rows are too few to say."""
        labels, predicted = self.test.labels, self.test.predicted
        present, counts = np.unique(labels, return_counts=True)
        if len(present) < 2:
            return None
        if len(np.unique(predicted)) == 1:
            return "predicts a single class"
        # A guesser's mean sensitivity is 1 / classes whatever the class shares, with at most this standard error.
        chance = 1 / len(present)
        error = np.sqrt(chance * (1 - chance) * np.mean(1 / counts) / len(present))
        sensitivity = np.mean([np.mean(predicted[labels == c] == c) for c in present])
        # Failing to beat chance is not enough. With few rows a good model can fail too, so good must be ruled out.
        is_near_chance = sensitivity <= chance + 1.96 * error
        could_be_useful = sensitivity + 1.96 * error >= chance + USEFUL * (1 - chance)
        return "is no better than chance" if is_near_chance and not could_be_useful else None

    def tested_on(self, other: Scored) -> "Run":
        """This model on rows from elsewhere. Thresholds and temperatures are still chosen on its own rows."""
        return replace(self, test=other, validation=self.validation or self.test)


@dataclass(frozen=True, eq=False)
class External:
    """The models' evidence on data from another source."""

    models: dict[str, list[Run]]  # as from `Run.tested_on`, one for each seed
    notes: list[str]  # what was left out of it


@dataclass(frozen=True, eq=False)
class Probe:
    """What one probe saw in one trained model. It holds no source images."""

    arrays: dict[str, np.ndarray]
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Card:
    """A data set without its images: enough to plan runs and to read their evidence."""

    name: str
    classes: tuple[str, ...]
    labels: np.ndarray  # (n,)
    parts: np.ndarray  # (n,) TRAIN, VALIDATION or TEST
    # The `data` part of summary.json: classes, counts, skipped and warnings, and for images the other checks
    audit: dict[str, Any]
    split: str = "image"
    fingerprint: str = ""
    shape: tuple[int, ...] = ()  # height, width and channels; empty for a table of scores
    hashes: np.ndarray | None = None  # (n,) uint64, one for each image
    means: np.ndarray | None = None  # uint8, each class's mean image, if none of them could show one source image


class Evidence(Protocol):
    """The part of a `Study` that the methods read."""

    @property
    def card(self) -> Card: ...

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def models(self) -> list[str]: ...

    @property
    def ids(self) -> np.ndarray | None:
        """A name for each row, where the user gave them."""

    @property
    def groups(self) -> np.ndarray | None:
        """The name of each row's group, such as its patient, where the user gave them."""

    @property
    def metadata(self) -> "pd.DataFrame | None":
        """Other columns about the rows, such as site and age."""

    @property
    def asked(self) -> Asked: ...

    @property
    def assessed(self) -> bool:
        """False under the smoke profile, whose runs are too short to judge."""

    @property
    def computed(self) -> dict[Any, Any]:
        """What the methods have worked out from this evidence so far."""

    def core(self) -> dict[str, list[Run]]:
        """Each model's runs of the core study, one for each seed."""

    def runs(self, study: str) -> list[Run]:
        """Every run of a study. Their specs tell them apart."""

    def external(self) -> dict[str, External]:
        """The core models on each set from another source."""

    def repeats(self) -> list[list[Run]]:
        """Lists of runs that differ only in their seed, to lend their variance to runs that have one seed."""

    def probes(self, name: str, study: str = "core") -> list[tuple[Run, Probe]]:
        """A probe's evidence for each run of the study that it applies to."""

    def left_out(self, name: str, study: str | None = None) -> dict[str, str]:
        """The models that a study or a probe doesn't apply to, and why."""

    def images(self, rows: Any, side: int | None = None) -> np.ndarray | None:
        """These rows' uint8 images, or None if they aren't at hand. With `side`, up to that size from the originals."""


class Choice(dict[str, Any]):
    """Several arguments of a figure that a reader picks together, with one control of an explorer."""
