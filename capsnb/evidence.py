"""What runs leave behind, and what chapters read: frozen records of arrays and JSON."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import nan
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from capsnb.options import Kind, Options
from capsnb.specs import Json, RunSpec

if TYPE_CHECKING:
    import pandas as pd

TRAIN, VALIDATION, TEST = 0, 1, 2
EVERY_DIGIT = ".12g"  # the format of a threshold, since a reader will apply it
USUAL_TARGET = 0.9  # the share of a class that is to be found, where nobody has said
USEFUL = 0.25  # of the way from guessing to perfect


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's scores on some rows. Models that are compared have the same rows in the same order."""

    rows: np.ndarray  # (n,) positions in the data set or table
    labels: np.ndarray  # (n,) the true class's index
    scores: np.ndarray  # (n, classes)
    groups: np.ndarray | None = None  # (n,) integer codes, given only where intervals must resample groups
    answers: np.ndarray | None = None  # (n,) the class that is decided on, where that isn't the highest score's
    places: np.ndarray | None = None  # (n,) each row's place in an order that depends only on what the rows hold
    precedence: np.ndarray | None = None  # (classes,) who wins a tie, if the scores came in another order than this

    @cached_property
    def top(self) -> np.ndarray:
        """The class with the highest score. A tie goes to the column that came first."""
        if self.precedence is None:
            return self.scores.argmax(1)
        return self.precedence[self.scores.take(self.precedence, 1).argmax(1)]

    @property
    def predicted(self) -> np.ndarray:
        return self.top if self.answers is None else self.answers

    @property
    def is_top(self) -> np.ndarray:
        """Whether the true class has the highest score, whatever the decision."""
        return self.top == self.labels

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {one.name: values for one in fields(self) if (values := getattr(self, one.name)) is not None}

    def where(self, mask: np.ndarray) -> "Scored":
        """Some of these rows, by a mask or by their positions."""
        kept = np.flatnonzero(mask) if mask.dtype == bool else mask  # taking by position is several times as fast
        by_row = {name: values for name, values in self.arrays.items() if name != "precedence"}
        return replace(self, **{name: values.take(kept, 0) for name, values in by_row.items()})


@dataclass(frozen=True)
class RiskMap:
    """From scores to risks: a temperature, and then for each class a slope and an intercept on its log odds."""

    temperature: float
    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]


@dataclass(frozen=True)
class Decision:
    """How a run's scores became its answers."""

    rule: Literal["highest score", "threshold", "given"] = "highest score"
    index: int | None = None  # of the class that matters, if one does
    name: str | None = None  # of that class
    threshold: float | None = None
    target: float | None = None  # the sensitivity that the threshold was chosen for
    chosen_on: Literal["validation", "test", "earlier"] | None = None  # which rows chose it
    chosen_from: int = 0  # cases of the class
    threshold_range: tuple[float, float] = (nan, nan)  # the 95% interval of the threshold that truly meets the target
    is_per_group: bool = False
    ranks: tuple[int, ...] | None = None  # each class's grade, if the classes are grades
    is_frozen: bool = False  # it came from a setup, which also gives the next two
    referral_threshold: float = nan
    risk_map: RiskMap | None = None

    @property
    def text(self) -> str:
        text = "The answer is the class with the highest score."
        if self.rule == "given":
            text = "The answers are those that were given."
        if self.threshold is not None:
            chosen = f", which was chosen on the {self.chosen_on} rows to find {100 * (self.target or 0):g}% of them"
            text = f"The answer is “{self.name}” from a score of {score_in_words(self.threshold)}"
            text += f"{chosen}." if self.chosen_on else "."
        return f"Each patient or group counts once, by the mean of its rows. {text}" if self.is_per_group else text

    def to_json(self) -> Json:
        return {"rule": self.rule, "class": self.name, "threshold": self.threshold, "text": self.text}


def score_in_words(score: float) -> str:
    return format(score, EVERY_DIGIT)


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
    info: Json = field(default_factory=dict)
    training: Scored | None = None  # some or all of those rows, where their scores are known
    decision: Decision = Decision()
    home: "Run | None" = None  # if the test rows are from elsewhere: the model on its own, where everything is chosen

    @cached_property
    def flag(self) -> str | None:
        """Why this model supports no finding, or None if it learned or the test rows are too few to say."""
        labels, predicted = self.test.labels, self.test.predicted
        present, counts = np.unique(labels, return_counts=True)
        if len(present) < 2:
            return None
        chance = 1 / len(present)
        if self.is_unset:  # so it is judged by its ROC area
            _, place, ties = np.unique(np.diff(self.test.scores.astype(float)), return_inverse=True, return_counts=True)
            ranks, is_constant = (ties.cumsum() - ties / 2)[place.ravel()], len(ties) == 1
            merit = (ranks[labels == 1].mean() - counts[1] / 2) / counts[0]
            error = np.sqrt((len(labels) + 1) / 12 / counts[0] / counts[1])
        else:  # A guesser's mean sensitivity is 1 / classes whatever the class shares, with at most this error.
            is_constant = len(np.unique(predicted)) == 1
            merit = np.mean([np.mean(predicted[labels == c] == c) for c in present])
            error = np.sqrt(chance * (1 - chance) * np.mean(1 / counts) / len(present))
        if is_constant:
            return "predicts a single class"
        # Failing to beat chance is not enough. With few rows a good model can fail too, so good must be ruled out.
        is_near_chance = merit <= chance + 1.96 * error
        could_be_useful = merit + 1.96 * error >= chance + USEFUL * (1 - chance)
        return "is no better than chance" if is_near_chance and not could_be_useful else None

    @property
    def is_trained_here(self) -> bool:
        return self.spec is not None and not self.spec.model.pretrained

    @property
    def is_unset(self) -> bool:
        """Whether it has scores for two classes, and nobody said where to cut them."""
        return self.test.scores.shape[1] == 2 and self.kind != "labels" and self.test.answers is None

    @property
    def has_risks(self) -> bool:
        """Whether its scores say how likely each class is."""
        return self.kind not in ("labels", "measurements")

    def tested_on(self, other: Scored) -> "Run":
        """This model on rows from elsewhere. Thresholds and temperatures are still chosen on its own rows."""
        return replace(self, test=other, validation=self.validation or self.test, home=self)

    @property
    def is_tested_where_chosen(self) -> bool:
        """Whether its threshold was chosen on these very test rows, which then meet the target by construction."""
        return self.decision.chosen_on == "test" and self.home is None


@dataclass(frozen=True, eq=False)
class External:
    """The models' evidence on data from another source."""

    models: dict[str, list[Run]]  # as from `Run.tested_on`, one for each seed
    notes: list[str]  # what was left out of it
    copies: int = 0  # how many of its rows are in the main data too
    is_unknown: bool = False  # none of its rows is of a class that the models were taught, so its labels mean nothing
    present: np.ndarray | None = None  # with several findings in an image, as in a `Dataset`


@dataclass(frozen=True, eq=False)
class Probe:
    """What one probe saw in one trained model. It holds no source images."""

    arrays: dict[str, np.ndarray]
    info: Json = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Card:
    """A data set without its images: enough to plan runs and to read their evidence."""

    name: str
    classes: tuple[str, ...]
    labels: np.ndarray  # (n,)
    parts: np.ndarray  # (n,) TRAIN, VALIDATION or TEST
    # The `data` part of summary.json: classes, counts, skipped and warnings, and for images the other checks
    audit: Json
    split: str = "image"
    fingerprint: str = ""
    shape: tuple[int, ...] = ()  # height, width and channels; empty for a table of scores
    hashes: np.ndarray | None = None  # (n,) uint64, one for each image
    means: np.ndarray | None = None  # uint8, each class's mean image, if none of them could show one source image
    leaked: np.ndarray | None = None  # the test rows that have a copy or their patient in another part
    present: np.ndarray | None = None  # with several findings in an image, as in a `Dataset`


@dataclass(frozen=True, eq=False, repr=False)
class Given:
    """What is known with no training: the data's card, what it says of each row, and any scores that came with it."""

    card: Card
    scores: dict[str, Run] = field(default_factory=dict)  # by name
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    metadata: "pd.DataFrame | None" = None
    elsewhere: dict[str, External] = field(default_factory=dict)  # the scores on other sources
    folds: np.ndarray | None = None
    several: "dict[str, Given]" = field(default_factory=dict)  # with several findings in a row, the same for each


class Evidence(Protocol):
    """All that the methods may read of a `Study`, which says what each of these is."""

    card: Card
    ids: np.ndarray | None
    groups: np.ndarray | None
    metadata: "pd.DataFrame | None"
    folds: np.ndarray | None
    classes: tuple[str, ...]
    titles: list[str]
    models: list[str]
    assessed: bool
    questions: int
    options: Options
    computed: dict[Hashable, Any]

    def core(self) -> dict[str, list[Run]]: ...
    def runs(self, study: str) -> list[Run]: ...
    def external(self) -> dict[str, External]: ...
    def unknown(self) -> dict[str, External]: ...
    def by_finding(self) -> "Mapping[str, Evidence]": ...
    def repeats(self) -> list[list[Run]]: ...
    def probes(self, name: str, study: str = "core") -> list[tuple[Run, Probe]]: ...
    def left_out(self, name: str, study: str | None = None) -> dict[str, str]: ...
    def images(self, rows: ArrayLike, side: int | None = None) -> np.ndarray | None: ...


class Choice(dict[str, Any]):
    """Several arguments of a figure that a reader picks together, with one control of an explorer."""


@dataclass(frozen=True, eq=False)
class Division:
    """The rows that one run trains, is tuned and is tested on."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    classes: np.ndarray  # the data's classes that the model tells apart, in the order of its scores

    def labels(self, labels: np.ndarray) -> np.ndarray:
        """The data's labels as positions among the model's scores."""
        return np.searchsorted(self.classes, labels)
