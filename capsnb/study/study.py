"""Open the evidence about some models on one data set, and hand it out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from capsnb.asked import Asked
from capsnb.data import Dataset
from capsnb.errors import InputError, checks_keywords, choose
from capsnb.evidence import Card, External, Probe, Run
from capsnb.experiments.plans import EXTERNAL, REPEATS, STUDIES, reported, study_names
from capsnb.experiments.profiles import PROFILES, Steering
from capsnb.kinds import checked_kind
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.study.experiment import Experiment
from capsnb.study.given import GivenScores
from capsnb.study.images import Images
from capsnb.study.parameters import findings_from_build, from_namespace, model_entries, whole
from capsnb.told import Told
from capsnb.verdicts import Finding
from capsnb.waiting import watch_cells

if TYPE_CHECKING:
    import pandas as pd

_built: dict[str, "Study"] = {}


class Study:
    """The evidence about some models on one data set. Asking for evidence that the store lacks trains it.

    Args:
        dataset: A name, a path, `(x, y)` or `(x, y, class_names)`. `"book:tomato"` is the copy of a named set that the
            book's evidence was made from, whichever copy you have.
        profile: `smoke`, `quick`, `reference` or `paper`.
        store: The folder for evidence and weights. The default is in the user's cache.
        models: Names and files such as `"di,mine.keras,theirs.onnx"`, or a dictionary of your own models.
            Each study has its defaults.
        seeds: How many times to train each model.
        split: `image` or `group`.
        folds: Cross-validate the core study, so that every image is tested once.
        size: The images' longer side, in pixels.
        scores: In place of images and models, a table of scores for each model: a file or a data frame, a list of
            them, or a dictionary of them by name.
        kind: What the tables hold: `probabilities`, `lengths`, `logits` or `labels`.
        positive: The class that a table's only score column is for.
        unseen: The images that your trained models never saw: `"all"`, a mask, row numbers or file names.
        label: The column of true classes, in a table of labels or of scores.
        group: The column of patients or the like, or `"none"`.
        id: The column that names each image, or `"none"`.
        table: Which file is the table of labels, or `"none"`.
        classes: The classes in the order of your models' outputs, or of numbered score columns.
        pixels: What your trained models expect: `"0-1"`, `"0-255"` or `"imagenet"`.
        by: The columns whose values are subgroups, such as `["site", "sex"]`. By default every column is tried.
        external: Data from another source to test on too, or a list or a dictionary of such sets.
        sensitivity: A class and the share of it to find, such as `"COVID=0.95"`.
        max_error: The share of errors to allow among the cases that a model answers alone.
        epochs: How many passes to make over the training images, in place of the profile's schedule.
        augment: Turn, enlarge, move and relight the training images at random.
        class_weights: Weigh every class equally in training.
    """

    @checks_keywords
    def __init__(
        self,
        dataset: Any = "digits",
        profile: str = "quick",
        store: str | Path | None = None,
        *,
        models: str | Iterable[str] | Mapping[str, Any] | None = None,
        seeds: int | None = None,
        split: str | None = None,
        folds: int | None = None,
        size: int | None = 28,
        scores: Any = None,
        kind: str | None = None,
        positive: str | None = None,
        unseen: Any = None,
        label: str | None = None,
        group: str | None = None,
        id: str | None = None,
        table: str | Path | None = None,
        classes: str | Iterable[str] | None = None,
        pixels: str | None = None,
        by: str | Iterable[str] | None = None,
        external: Any = None,
        sensitivity: Any = None,
        max_error: float | str | None = None,
        epochs: int | None = None,
        augment: bool = False,
        class_weights: bool = False,
    ) -> None:
        asked = Asked.checked(by, sensitivity, max_error)
        steering = Steering(whole("epochs", epochs, 1), bool(augment), bool(class_weights))
        told = Told.checked(label, group, id, table, classes, pixels)
        checked_kind(kind)
        self.dataset, self.profile, self.store = dataset, PROFILES[choose("profile", profile, PROFILES)], Store(store)
        self.seeds, self.folds, self.size = whole("seeds", seeds, 1), whole("folds", folds, 2), whole("size", size, 1)
        self.split = split and choose("split", split, ("image", "group"))
        self.kind, self.positive = kind, positive
        entries, given = model_entries(models, told.pixels), GivenScores.open(scores, kind, positive, told, external)
        if given and (entries or seeds or folds or split or unseen is not None or steering != Steering()):
            raise InputError(
                "Tables of scores are evaluated as they are. Leave out models, seeds, folds, split and how to train."
            )
        self.scores = given.sources if given else []  # their files, or the models' names where there are none
        images = Images(dataset, self.size, self.split, unseen, entries, self.store, told)
        self._source = given or Experiment(images, self.profile, entries, self.seeds, self.folds, steering, external)
        columns = self.metadata if asked.by else None
        self.asked = asked.among(self.classes, [] if columns is None else list(map(str, columns)))

    @classmethod
    @checks_keywords
    def from_arrays(
        cls,
        y_true: Any,
        scores: Any,
        class_names: Any = None,
        groups: Any = None,
        ids: Any = None,
        metadata: Any = None,
        *,
        kind: str | None = None,
        by: str | Iterable[str] | None = None,
        sensitivity: Any = None,
        max_error: float | str | None = None,
    ) -> "Study":
        """A study of labels and scores that are in memory: arrays, lists or data frames, matched by position.

        Args:
            y_true: Each row's true class, as an index, a name or a one-hot row.
            scores: One model's scores, in any form that `evaluate` takes, or a dictionary of them by name.
            class_names: The columns' names. By default a data frame's own, or else the sorted labels.
            groups: Each row's group, such as its patient. Intervals then allow for whole groups.
            ids: Each row's name, such as its file. It is shown in place of the row's number.
            metadata: Other columns about the rows, as a data frame or a dictionary. They are kept as `metadata`.
            kind: What the scores are: `probabilities`, `lengths`, `logits` or `labels`. By default, what they fit.
            by: As in `Study`, and so are `sensitivity` and `max_error`.
        """
        given = GivenScores.from_arrays(y_true, scores, class_names, groups, ids, metadata, kind)
        return cls(scores=given, kind=kind, by=by, sensitivity=sensitivity, max_error=max_error)

    @classmethod
    def from_parameters(cls, namespace: Mapping[str, Any]) -> "Study":
        """The study that a notebook's parameter cell describes. Pass it `globals()`."""
        parameters = from_namespace(namespace)
        if "CAPSNB_FRAMES" not in os.environ:
            watch_cells()
            return cls(**parameters)
        # In a build one kernel runs many chapters, which share a study and what was computed from it.
        key = repr(parameters)
        study = _built[key] = _built.get(key) or cls(**parameters)
        study.computed.update(findings_from_build())
        return study

    @property
    def card(self) -> Card:
        """The data set without its images: its classes, labels, split and audit."""
        return self._source.card

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of the scores."""
        return self.card.classes

    @property
    def models(self) -> list[str]:
        """The names of the core study's models."""
        return self._source.models

    @property
    def data(self) -> Dataset | None:
        """The images, or None for scores alone and for evidence that came without its data."""
        return self._source.data

    @property
    def ids(self) -> np.ndarray | None:
        """Each row's name, such as its file, where it has one."""
        return self._source.ids

    @property
    def groups(self) -> np.ndarray | None:
        """The name of each row's group, such as its patient, where it has one."""
        return self._source.groups

    @property
    def metadata(self) -> "pd.DataFrame | None":
        """The other columns of the table, such as site and age, with a row for each of the card's labels."""
        return self._source.metadata

    @property
    def assessed(self) -> bool:
        """False under the smoke profile, whose runs are too short to judge."""
        return bool(self.scores) or self.profile.name != "smoke"

    @property
    def studies(self) -> tuple[str, ...]:
        """The core study, and the others whose evidence is at hand."""
        return tuple(study for study in STUDIES if study == "core" or self._source.has(study))

    @property
    def computed(self) -> dict[Any, Any]:
        """What the methods have worked out from this evidence so far."""
        return self._source.computed

    @cached_property
    def pictured(self) -> "Study":
        """The study to draw picture figures from: this one, or the embedded digits where the data isn't at hand."""
        return self if self.scores or self.data is not None else Study(store=self.store.folder)

    def core(self) -> dict[str, list[Run]]:
        """Each model's runs of the core study, one for each seed."""
        return {name: [run for run in self.runs("core") if run.name == name] for name in self.models}

    def runs(self, study: str) -> list[Run]:
        """Every run of a study. Under folds, a core run holds the test scores of all its folds."""
        return self._source.runs(choose("study", study, [*STUDIES, REPEATS]))

    def external(self) -> dict[str, External]:
        """The core models on each set from another source, by its name."""
        return self._source.external()

    def repeats(self) -> list[list[Run]]:
        """Each core model's narrow copies, where the store holds several seeds of them. Nothing is trained."""
        return self._source.repeats()

    def probes(self, name: str, study: str = "core") -> list[tuple[Run, Probe]]:
        """A probe's evidence for each run of the study that it applies to."""
        return self._source.probes(name, study)

    def left_out(self, name: str, study: str | None = None) -> dict[str, str]:
        """The models that a study or a probe doesn't apply to, and why."""
        return self._source.left_out(name, study or (name if name in STUDIES else "core"))

    def images(self, rows: Any, side: int | None = None) -> np.ndarray | None:
        """These rows' uint8 images, if the data is at hand. With `side`, up to that size from the originals."""
        if self.data is None:
            return None
        return self.data.pictures(np.asarray(rows, int), side) if side else self.data.x[np.asarray(rows, int)]

    def model(self, name: str) -> Any:
        """The core study's trained Keras model of the first seed."""
        return self._source.model(choose("model", name, self.models))

    def model_to_try(self, name: str) -> Any:
        """That model if the store holds its weights, or else a narrow one that is trained for a few epochs now."""
        with suppress(InputError):
            return self.model(name)
        brief = Study(self.data, "quick", self.store.folder, models=name, seeds=1, size=self.size or None, epochs=3)
        brief.gather(EXTERNAL, weights=True)  # which makes no probes
        return brief.model(name)

    @contextmanager
    def parameters(self) -> Iterator[dict[str, Any]]:
        """Notebook parameters that open this study in another process, for as long as the block lasts."""
        with TemporaryDirectory(prefix="capsnb-") as folder:
            own = {"profile": self.profile.name, "store": str(self.store.folder), **asdict(self.asked)}
            yield own | self._source.hand_on(Path(folder))

    # Shorthands for work that is done elsewhere

    def jobs(self, studies: str | Iterable[str] = "core") -> list[Job]:
        """The runs that these studies need. One that they share is listed once, with all its probes."""
        return self._source.jobs(study_names(studies))

    def pending(self, studies: str | Iterable[str] = "core", weights: bool = False) -> list[Job]:
        """The jobs whose evidence is missing, or with `weights` their trained models too."""
        return self._source.pending(study_names(studies), weights)

    def gather(
        self,
        studies: str | Iterable[str] = "core",
        workers: int | str | None = None,
        scheduler: str | None = None,
        weights: bool = False,
        only: str | None = None,
    ) -> None:
        """Train and probe whatever is missing: here, on `workers` local processes, or through a Dask `scheduler`.

        With `workers="auto"`, processes are started where they would save time.
        With `weights`, a run that has evidence but no weights is trained again. `only` is the key of a single run.
        """
        self._source.gather(study_names(studies), workers=workers, scheduler=scheduler, weights=weights, only=only)

    def findings(self, chapter: str) -> list[Finding]:
        """The findings of the module of this name in `capsnb.methods`, or none if it lacks what it needs."""
        from capsnb.methods import findings_of

        return findings_of(chapter, self)

    def summary(self, studies: str | Iterable[str] = "core") -> dict[str, Any]:
        """The contents of summary.json."""
        from capsnb.summary import summarise

        return summarise(self, reported(studies))
