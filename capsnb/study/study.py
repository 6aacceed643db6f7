"""Open the evidence about some models on one data set, and train what is missing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from capsnb import layouts, setups
from capsnb.data import Dataset
from capsnb.data.load import Source
from capsnb.data.names import as_spelt
from capsnb.data.scores.arrays import Columns, read_arrays
from capsnb.evidence import External, Probe, Run
from capsnb.options import CHECKS, EVERY_SECTION, Options, takes
from capsnb.runtime import building
from capsnb.runtime.errors import InputError, MissingEvidence, choose
from capsnb.runtime.files import scratch
from capsnb.runtime.messages import option, plain_names, tell
from capsnb.runtime.progress import watch_cells
from capsnb.specs import Job, Json
from capsnb.store import Store
from capsnb.study import given, saved
from capsnb.study.decision import decided, decided_elsewhere, for_findings, of_finding, spelt_out
from capsnb.study.experiment import Experiment, Saved
from capsnb.study.findings import each_finding
from capsnb.study.given import GivenScores
from capsnb.study.images import SAVED
from capsnb.study.parameters import from_namespace
from capsnb.training.job import is_done, stored_model
from capsnb.training.own import UsersModel, input_shape, predictor
from capsnb.training.plans import EXTERNAL, REPEATS, STUDIES, WITHOUT_CHAPTERS, reported, study_names
from capsnb.training.profiles import PROFILES
from capsnb.training.trainer import Trainer
from capsnb.verdicts import Finding

if TYPE_CHECKING:
    import keras

Studies = str | Iterable[str]


class Study:
    """The evidence about some models on one data set. Asking for evidence that the store lacks trains it.

    >>> study = Study("digits", models="di")  # whose evidence ships with the book
    >>> study.models, len(study.classes), study.pending()
    (['di'], 10, [])
    """

    @takes(*EVERY_SECTION)
    def __init__(
        self, dataset: Source = "digits", profile: str = "quick", store: str | Path | None = None, **options: Any
    ) -> None:
        """In Python, `models`, `scores` and `external` can also be lists, or dictionaries by name.

        A model can be a PyTorch module, a Keras model, a function or a `Trainer`, and a table a data frame.
        `unseen` can be a mask, row numbers or file names.
        With `size=None`, the images keep their own size.

        Args:
            dataset: A name, a path, `(x, y)` or `(x, y, class_names)`. `"book:tomato"` is the copy of a named set that
                the book's evidence was made from, whichever copy you have. A folder from `save` opens that study.
            profile: `smoke`, `quick`, `plain`, `reference` or `paper`.
            store: The folder for evidence and weights. The default is in the user's cache.
        """
        asked, settled = Options(dataset, profile=profile, store=store, **options), None
        if saved.is_a_study(dataset):
            asked, settled = _reopened(asked)
        asked = setups.applied(asked)
        self.profile, self.store = PROFILES[choose("profile", asked.profile, PROFILES)], Store(asked.store)
        scores = given.read(asked)
        self._source = GivenScores(scores) if scores else Experiment(asked, self.profile, self.store, settled)
        known = self._source.given
        self.card = known.card  #: The data set without its images: its classes, labels, split and audit.
        self.scores = known.scores  #: The scores that were given, by name.
        self.ids = known.ids  #: Each row's name, such as its file, where it has one.
        self.groups = known.groups  #: The name of each row's group, such as its patient, where it has one.
        self.metadata = known.metadata  #: The table's other columns, such as site and age, for each row.
        self.folds = known.folds  #: Under cross-validation, the fold in which each row was tested.
        self.classes = known.card.classes  #: The classes' names, in the order of the scores.
        self.titles = plain_names(self.classes)  #: The same as they read best in a sentence or a figure.
        self.models = self._source.models  #: The names of the core study's models.
        self.assessed = self._source.assessed  #: False under the smoke profile, whose runs are too short to judge.
        self.questions = 1  #: How many studies like this one are checked together, one for each finding in an image.
        self.computed = self._source.computed  #: What has been worked out from it so far.
        self.options = self._spelt_as_in_the_data(asked)  #: The options, with each name spelt as the data spells it.

    @classmethod
    def open(cls, folder: str | Path, store: str | Path | None = None) -> "Study":
        """A study that was saved. Give `store` if the one that holds its runs has moved."""
        saved.about(Path(folder))
        return cls(folder, store=store)

    def save(self, folder: str | Path) -> Path:
        """Write its options, and its scores or its images as they were read, into a new folder. Runs stay in the store.

        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     Study.open(Study.from_arrays([0, 1], {"mine": [0.2, 0.7]}).save(folder)).models
        ['mine']
        """
        folder = saved.prepare(folder)
        options = self.options.given(CHECKS, "positive", *["classes"] * self.options.ordered)
        for name in ("external", "unknown"):  # which go on as evidence, and not as files
            options.pop(name, None)
        about = {"profile": self.profile.name, "store": str(self.store.folder)}
        saved.put_about(folder, options | about, self._source.save(folder))
        return folder

    @classmethod
    @takes("kind", "missing", "positive", "by", "threshold", "sensitivity", "per", "ordered", "max_error", "setup")
    def from_arrays(
        cls,
        y_true: ArrayLike,
        scores: ArrayLike | Mapping[str, ArrayLike],
        class_names: Iterable[object] | None = None,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        metadata: Columns | None = None,
        **options: Any,
    ) -> "Study":
        """A study of labels and scores that are in memory: arrays, lists or data frames, matched by position.

        >>> study = Study.from_arrays(["no", "yes", "yes", "no"], {"mine": [0.1, 0.8, 0.4, 0.3]})
        >>> study.summary()["models"]["mine"]["confusion"]
        [[2, 0], [1, 1]]

        Args:
            y_true: Each row's true class, as an index, a name or a one-hot row.
            scores: One model's scores, in any form that `evaluate` takes, or a dictionary of them by name.
            class_names: The columns' names. By default a data frame's own, or else the sorted labels.
            groups: Each row's group, such as its patient. Intervals then allow for whole groups.
            ids: Each row's name, such as its file. It is shown in place of the row's number.
            metadata: Other columns about the rows, as a data frame or a dictionary. They are kept as `metadata`.
        """
        evidence = read_arrays(y_true, scores, class_names, groups, ids, metadata, setups.applied(Options(**options)))
        for warning in evidence.card.audit["warnings"]:
            tell(warning)
        return cls(scores=evidence, **options)

    @classmethod
    def from_parameters(cls, namespace: Mapping[str, Any]) -> "Study":
        """The study that a notebook's parameter cell describes. Pass it `globals()`.

        From then on, a cell that lacks some evidence ends with one line on why, and the notebook goes on.
        """
        from capsnb.display.notes import stop_cells_gently

        stop_cells_gently()
        parameters = from_namespace(namespace)
        if building.page:
            return building.studies.get(str(parameters.get("dataset"))) or cls(**parameters)
        watch_cells()
        study = cls(**parameters)
        for warning in study.card.audit["warnings"] if parameters.get("dataset") not in (None, "digits") else ():
            tell(f"Warning: {warning}")
        return study

    def runs(self, study: str) -> list[Run]:
        """Every run of a study. Under folds, a core run holds the test scores of all its folds."""
        return self._source.runs(choose("study", study, [*STUDIES, *WITHOUT_CHAPTERS]))

    def core(self) -> dict[str, list[Run]]:
        """Each model's runs of the core study, one for each seed, at the decision that the options ask for."""
        if self._has_several:
            raise MissingEvidence("This needs one class for each image. For one finding, use study.by_finding()[NAME].")
        if "core" not in self.computed:
            runs = self.runs("core")
            found = {name: decided([run for run in runs if run.name == name], self) for name in self.models}
            self.computed["core"] = found
        return dict(self.computed["core"])

    def external(self) -> dict[str, External]:
        """The core models on each set from another source, by its name."""
        if "external" not in self.computed:
            known = {name: source for name, source in self._source.elsewhere().items() if not source.is_unknown}
            found = {name: self._decided(name, source) for name, source in known.items()}
            self.computed["external"] = found
        return dict(self.computed["external"])

    def unknown(self) -> dict[str, External]:
        """The same for each set of inputs that they were never taught."""
        return {name: source for name, source in self._source.elsewhere().items() if source.is_unknown}

    def by_finding(self) -> "dict[str, Study]":
        """Where an image can have several findings, a study of two classes for each. Otherwise there are none."""
        if self._has_several and "by finding" not in self.computed:
            known = self._source.given
            each = known.several or each_finding(known, self.runs("core"), self._source.elsewhere())
            found = {name: Study(scores=own, **of_finding(self.options, name)) for name, own in each.items()}
            for study in found.values():
                study.questions, study.assessed = len(found), self.assessed
            self.computed["by finding"] = found
        return self.computed.get("by finding", {})

    def results(self, repeats: bool = False, folds: bool = False, differences: bool = False) -> pd.DataFrame:
        """Every measure of the core study in one long table, of which the pages and `summary.json` are views.

        The columns are `model`, `source`, `column`, `subgroup`, `class`, `measure`, `value`, `low`, `high` and `n`.
        `source` is `test` or another set's name. `column`, `subgroup` and `class` are missing for a measure of
        everything. `n` counts the rows there, or for a class's own measures its cases.
        One of several findings is a `class`.

        >>> table = Study.from_arrays([0, 0, 1, 1], {"mine": [0.1, 0.6, 0.7, 0.9]}).results()
        >>> table[table.measure == "sensitivity"][["class", "value", "n"]].values.tolist()
        [['0', 0.5, 2], ['1', 1.0, 2]]

        Args:
            repeats: Add each seed's rows, which have a `repeat`.
            folds: Add each fold's rows, which have a `fold`.
            differences: Add each pair's differences, which have a `versus`, a `p` and, corrected by Holm's method among
                the pairs of one measure, a `p_holm`.
        """
        from capsnb.results.table import frame

        return frame(self, repeats, folds, differences)

    def setup(self) -> Json:
        """The contents of setup.json: each model's thresholds, its map from scores to risks, and how it takes images.

        >>> first = Study.from_arrays([0, 1] * 20, [0.1, 0.3] * 20, sensitivity=0.9)
        >>> Study.from_arrays([0, 1], [0.2, 0.4], setup=first.setup()).summary()["models"]["model"]["confusion"]
        [[1, 0], [0, 1]]
        """
        from capsnb.study.setup import setup_of

        return setup_of(self)

    def checks(self, *ids: str) -> list[Finding]:
        """The checks with these ids that could be run, as a chapter shows them."""
        from capsnb.checks import shown

        return shown(self, *ids)

    def repeats(self) -> list[list[Run]]:
        """Each core model's narrow copies, where the store holds several seeds of them. Nothing is trained."""
        models: dict[str, list[Run]] = {}
        for job in self.jobs(REPEATS):
            if run := self.store.run(job.spec.key):
                models.setdefault(run.name, []).append(run)
        return [runs for runs in models.values() if len(runs) > 1]

    def probes(self, name: str, study: str = "core") -> list[tuple[Run, Probe]]:
        """A probe's evidence for each run of the study that it applies to."""
        return [(run, probe) for run, probe in self._source.probed(name, study) if "left_out" not in probe.info]

    def left_out(self, name: str, study: str | None = None) -> dict[str, str]:
        """The models that a study or a probe doesn't apply to, and why."""
        return self._source.left_out(name, study or (name if name in STUDIES else "core"))

    def images(self, rows: ArrayLike, side: int | None = None) -> np.ndarray | None:
        """These rows' uint8 images, if the data is at hand. With `side`, up to that size from the originals."""
        if self.data is None:
            return None
        return self.data.pictures(np.asarray(rows, int), side) if side else self.data.x[np.asarray(rows, int)]

    @property
    def data(self) -> Dataset | None:
        """The images, or None for scores alone and for evidence that came without its data."""
        return self._source.data

    @property
    def studies(self) -> tuple[str, ...]:
        """The core study, and the others whose evidence is at hand."""
        return tuple(study for study in STUDIES if study == "core" or self._has(study))

    @cached_property
    def pictured(self) -> "Study":
        """The study to draw picture figures from: this one, or the embedded digits where the data isn't at hand."""
        return self if self.scores or self.data is not None else Study(store=self.store.folder)

    def model(self, name: str) -> "keras.Model":
        """The core study's trained Keras model of the first seed. One that came trained takes pixels from 0 to 1."""
        choose("model", name, self.models)
        spec = next((job.spec for job in self.jobs() if job.spec.model.name == name), None)
        source = self._source
        if spec is None or not isinstance(source, Experiment) or (spec.model.own and name not in source.objects):
            raise InputError(
                f"capsnb has only the scores of {name!r} here. Pass the model or its function in `models`."
            )
        own = source.objects.get(name)
        if spec.model.pretrained:
            return own
        if isinstance(own, Trainer):
            source.make_unprobed([Job(spec)], weights=spec.key not in own.kept)
            return own.kept[spec.key]
        if spec.model.own:
            source.make_unprobed([Job(spec)], weights=True)
        if (model := stored_model(spec, self.store, own)) is None:
            where = self.options.dataset if isinstance(self.options.dataset, str | Path) else "DATA"
            flags = f"--data {where} --profile {self.profile.name} --models {name} --seeds 1 --weights"
            raise InputError(
                f"The store holds no weights for {name}. Make them with `capsnb train {flags}`, "
                "with this study's store, split and size if you set them."
            )
        return model

    def model_to_try(self, name: str) -> "keras.Model":
        """That model if the store holds its weights, or else a narrow one that is trained for a few epochs now."""
        if name not in layouts.MODELS:
            return self._with_its_shape(self.model(name), self.core()[name][0])
        with suppress(InputError):
            return self.model(name)
        brief = Study(
            self.data or self.options.dataset,
            "quick",
            self.store.folder,
            models=name,
            seeds=1,
            size=self.options.size,
            epochs=3,
        )
        brief.gather(EXTERNAL, weights=True)  # which makes no probes
        return brief.model(name)

    @contextmanager
    def parameters(self) -> Iterator[Json]:
        """Notebook parameters that open this study in another process, for as long as the block lasts."""
        with scratch() as folder:
            yield {"dataset": str(self.save(folder)), "store": str(self.store.folder)}

    def jobs(self, studies: Studies = "core") -> list[Job]:
        """The runs that these studies need. One that they share is listed once, with all its probes."""
        return self._source.jobs(study_names(studies))

    def pending(self, studies: Studies = "core", weights: bool = False) -> list[Job]:
        """The jobs whose evidence is missing, or with `weights` their trained models too."""
        return [job for job in self.jobs(studies) if not is_done(job, self.store, weights)]

    def gather(
        self,
        studies: Studies = "core",
        workers: int | str | None = None,
        scheduler: str | None = None,
        weights: bool = False,
        only: str | None = None,
    ) -> None:
        """Train and probe whatever is missing: here, on `workers` local processes, or through a Dask `scheduler`.

        With `workers="auto"`, processes are started where they would save time.
        With `weights`, a run that has evidence but no weights is trained again. `only` is the key of a single run.
        """
        if isinstance(self._source, Experiment):
            jobs = [job for job in self.pending(studies, weights) if only in (None, job.spec.key)]
            self._source.carry_out(jobs, workers, scheduler, weights)
        elif study_names(studies) != ("core",):
            raise InputError("Tables of scores allow only the core study. The others need images and a model.")

    def findings(self, chapter: str) -> list[Finding]:
        """The findings of the module of this name in `capsnb.methods`, or none if it lacks what it needs."""
        from capsnb.methods import findings_of

        return findings_of(chapter, self)

    def summary(self, studies: Studies = "core") -> Json:
        """The contents of summary.json."""
        from capsnb.study.summary import summarise

        return summarise(self, reported(studies))

    def _spelt_as_in_the_data(self, asked: Options) -> Options:
        columns = [] if self.metadata is None else list(map(str, self.metadata))
        names = [part for name in asked.by or () for part in ([name] if name in columns else name.split(","))]
        if names and not columns:
            raise InputError(f"{option('by')} needs a column {names[0]!r}, and this data has no other columns.")
        by = tuple(dict.fromkeys(as_spelt("column of subgroups", name, columns) for name in names))
        asked = replace(asked, by=by or None)
        known = self._source.given
        for name in self.models:
            if setup := setups.of_model(asked, name, len(self.models) == 1):
                setup.check(list(known.several or self.card.audit.get("findings", self.classes)))
        return (
            for_findings(asked, list(known.several or self.classes)) if self._has_several else spelt_out(asked, known)
        )

    @property
    def _has_several(self) -> bool:
        return bool(self._source.given.several) or self.card.present is not None

    def _decided(self, name: str, source: External) -> External:
        models = {model: decided_elsewhere(runs, self.core()[model], name) for model, runs in source.models.items()}
        return replace(source, models=models)

    def _with_its_shape(self, model: UsersModel, run: Run) -> UsersModel:
        predict = predictor(run.name, model, len(self.classes), run.kind)
        vars(predict).update(image_shape=input_shape(model) or self.card.shape, score_kind=run.kind)
        return predict

    def _has(self, study: str) -> bool:
        with suppress(InputError):
            return bool(self.jobs(study)) and not self.pending(study)
        return False


def _reopened(asked: Options) -> tuple[Options, Saved | None]:
    """The options of the study that was saved in this data set's folder, and what its experiment had settled."""
    others = asked.given(*EVERY_SECTION).keys() - {"dataset", "store"}
    asked.refuse("A saved study has its own options.", *others)
    folder = Path(asked.dataset).expanduser()
    about = saved.about(folder)
    options, source = about["options"], about["source"]
    options |= source["options"] if source else {"scores": saved.scores(folder)}
    options |= {"dataset": folder / SAVED} if options.get("dataset") == SAVED else {}
    return Options(**options | asked.given("store")), Saved.read(folder, source) if source else None
