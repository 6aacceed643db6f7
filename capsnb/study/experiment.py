"""What a study of images needs in order to train: the images, the user's models, other sources and a plan of runs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from capsnb.data import Dataset, split_rows
from capsnb.evidence import TEST, TRAIN, VALIDATION, Card, External, Given, Probe, Run, Scored
from capsnb.options import TRAINING, Options
from capsnb.runtime.errors import InputError, check_counts, choose
from capsnb.runtime.messages import listed, option, tell
from capsnb.specs import AnyModel, Job, Json, OwnModel, RunSpec
from capsnb.store import Store
from capsnb.study.external import OtherSource, open_sources
from capsnb.study.images import Images
from capsnb.study.models import Entries, came_trained, model_entries, users_objects
from capsnb.training import adapt, own
from capsnb.training.identity import check_the_layers_are_ours, identify
from capsnb.training.job import is_done, missing_probes
from capsnb.training.plans import Plan, network, why_not
from capsnb.training.profiles import Profile
from capsnb.training.trainer import Trainer

ORDER_ROWS = 20  # for each class, to check the order of a trained model's outputs


@dataclass(frozen=True, eq=False)
class Saved:
    """What an experiment had settled when it was saved."""

    card: Card
    models: dict[str, AnyModel]
    sources: list[OtherSource]

    @classmethod
    def read(cls, folder: Path, about: Json) -> "Saved":
        card = Store(folder).card("study")
        assert card is not None, "save wrote it"
        models = (network(one) if isinstance(one, str) else OwnModel.from_json(one) for one in about["models"])
        sources = [OtherSource(name, probe) for name, probe in about["sources"].items()]
        return cls(card, {model.name: model for model in models}, sources)


class Experiment:
    """A source of runs that trains and probes whatever its store lacks."""

    def __init__(self, options: Options, profile: Profile, store: Store, saved: Saved | None = None) -> None:
        models: Entries = dict(saved.models) if saved else model_entries(options.models)
        _check_that_all_apply(options, models)
        check_the_layers_are_ours()
        self.options, self.store, self.objects = options, store, users_objects(models)
        self.computed: dict[Hashable, Any] = {}
        self.assessed = profile.name != "smoke"
        self.images = Images(options, models, store)
        if saved:
            vars(self.images)["card"] = saved.card
        self.card = self.images.card
        if not saved:
            self._describe(models)
        specs = tuple(spec if isinstance(spec, AnyModel) else self._identified(name) for name, spec in models.items())
        shows_the_book = self.images.book_name and profile.name == "reference" and not options.seeds
        finished = store.shipped_runs() if shows_the_book else None
        self.sources = saved.sources if saved else open_sources(options, self.images)
        probes = tuple(dict.fromkeys(source.probe for source in self.sources))
        if not self.images.book_name:  # whose evidence was made without the recipe for little data
            profile = profile.for_rows(int(np.sum(self.card.parts == TRAIN)))
        self.plan = Plan(self.card, profile, specs, options, finished, probes)
        self.models = [model.name for model in self.plan.candidates("core")]
        self.given = self._given()
        if not saved:
            self._tell_what_is_reused()

    @property
    def data(self) -> Dataset | None:
        return self.images.data

    def runs(self, study: str) -> list[Run]:
        if ("runs", study) not in self.computed:
            jobs = self.plan.jobs(study)
            self.make_unprobed(jobs)
            folds: dict[RunSpec, list[Run]] = {}
            for job in jobs:
                first_fold = replace(job.spec, data=replace(job.spec.data, fold=0))
                folds.setdefault(first_fold, []).append(self._run(job))
            self.computed["runs", study] = list(map(pooled, folds.values()))
        return self.computed["runs", study]

    def elsewhere(self) -> dict[str, External]:
        """Under folds, it is the first fold's model that is scored."""
        found: dict[str, External] = {}
        for source in self.sources:
            probes = [probe for _, probe in self.probed(source.probe, "core")]
            for run, probe in zip(self.runs("core"), probes, strict=True):
                arrays = dict(probe.arrays)
                about = External({}, **probe.info, present=arrays.pop("present", None))
                found.setdefault(source.name, about).models.setdefault(run.name, []).append(
                    run.tested_on(Scored(**arrays))
                )
        return found

    def jobs(self, studies: tuple[str, ...]) -> list[Job]:
        return self.plan.merged_jobs(studies)

    def probed(self, name: str, study: str) -> list[tuple[Run, Probe]]:
        if ("probes", name, study) not in self.computed:
            jobs = [replace(job, probes=(name,)) for job in self.jobs((study,)) if name in job.probes]
            self.carry_out([job for job in jobs if not is_done(job, self.store)], None, None, False)
            found = [(job, self.store.probe(job.probe_key(name))) for job in jobs]
            self.computed["probes", name, study] = [(self._run(job), probe) for job, probe in found if probe]
        return self.computed["probes", name, study]

    def left_out(self, name: str, study: str) -> dict[str, str]:
        models = self.plan.candidates("core" if study in ("routing", "ablation") else study)
        reasons = {model.name: why_not(study, model) for model in models}
        reasons |= {run.name: probe.info.get("left_out") for run, probe in self.probed(name, study)}
        return {model: reason for model, reason in reasons.items() if reason}

    def make_unprobed(self, jobs: list[Job], weights: bool = False) -> None:
        """Probes can wait until a method asks for them."""
        missing = [job for job in (Job(job.spec) for job in jobs) if not is_done(job, self.store, weights)]
        self.carry_out(missing, None, None, weights)

    def carry_out(self, jobs: Sequence[Job], workers: int | str | None, scheduler: str | None, weights: bool) -> None:
        if workers not in (None, "auto"):
            check_counts(workers=workers)
            if scheduler:
                raise InputError(f"Give {option('workers')} or {option('scheduler')}, not both.")
        if not jobs:
            return
        check_the_layers_are_ours()
        for model in (job.spec.model for job in jobs):
            if model.own and model.name not in self.objects:
                raise InputError(f"The store lacks evidence on {model.name!r}. Pass that model to capsnb.report again.")
        for source in self.sources:
            if source.data is None and any(source.probe in missing_probes(job, self.store) for job in jobs):
                raise InputError(
                    f"The store lacks evidence on {source.name!r}. Give its images with {option('external')}."
                )
        from capsnb.training.schedule import work_through

        external = {source.probe.removeprefix("external-"): source.data for source in self.sources if source.data}
        data = replace(self.images.required(), external=external) if external else self.images.required()
        work_through(
            jobs, data, self.card, self.store, self.objects, None if scheduler else workers, scheduler, weights
        )
        self.computed.clear()

    def save(self, folder: Path) -> Json:
        """What `Saved.read` needs beside the folder. The runs stay in the store."""
        Store(folder).put_card("study", self.card)
        options = self.options.given(TRAINING) | {"store": str(self.store.folder)} | self.images.save(folder)
        models = [model.to_json() if model.own else model.name for model in self.plan.models]
        return {"options": options, "models": models, "sources": {one.name: one.probe for one in self.sources}}

    def _tell_what_is_reused(self) -> None:
        own = (job.spec for job in self.plan.jobs("core") if job.spec.model.own and not job.spec.model.pretrained)
        if names := dict.fromkeys(spec.model.name for spec in own if is_done(Job(spec), self.store)):
            again = f"To train again, give another {option('store')}."
            tell(f"The code and the data of {listed(names)} are unchanged, so stored runs are used. {again}")

    def _run(self, job: Job) -> Run:
        run = self.store.run(job.spec.key)
        assert run is not None, "carry_out makes every run"
        return run

    def _given(self) -> Given:
        if (data := self.images.data) is None:
            return Given(self.card)
        ids = np.array(data.names) if data.names else None
        has_names = data.groups is not None and data.group_names
        groups = np.array(data.group_names)[data.groups] if has_names else data.groups
        folds = None
        if count := self.options.folds:
            folds = 1 + np.argmax([split_rows(data, self.card.split, count, fold) == TEST for fold in range(count)], 0)
        return Given(self.card, ids=ids, groups=groups, metadata=data.metadata, folds=folds)

    def _describe(self, models: Entries) -> None:
        """Add to the card how the pixels were prepared, and any doubt about the test rows."""
        if self.images.book_name or (data := self.images.data) is None:
            return
        if self.options.given("dataset") and not (models and all(map(came_trained, models.values()))):
            self._note("notes", adapt.in_words("the networks with no pretraining", self.card.shape, "0-1", data))
        self.card = replace(self.card, audit=self.card.audit | {"scale": list(data.scale)})
        parts = set() if data.split is None else set(data.split.tolist())
        if data.is_split_on_trust or parts == {TRAIN, VALIDATION}:
            doubt = "on trust" if data.is_split_on_trust else "validation"
            self.card = replace(self.card, audit=self.card.audit | {"test_rows": doubt})

    def _identified(self, name: str) -> AnyModel:
        card, data = self.images.card, self.images.required()
        is_named = getattr(self.objects[name], "class_names", None) or self.options.classes
        if callable(self.objects[name]) and own.is_trained(self.objects[name]):
            self.objects[name] = self._adapted(name)
        model = self.objects[name]

        def images(rows: np.ndarray) -> np.ndarray:
            return data.take(rows).at_size(own.input_shape(model) or card.shape).x

        spec = identify(name, model, images(np.flatnonzero(card.parts == TEST)), len(data.scored))
        if spec.pretrained and not is_named and data.present is None:
            rows = np.random.default_rng(0).permutation(len(data.y))[: ORDER_ROWS * len(card.classes)]
            scores = own.predictor(name, model, len(card.classes))(images(rows))
            self._note("warnings", *own.check_order(name, scores, card.labels[rows], card.classes))
        return spec

    def _adapted(self, name: str) -> own.UsersModel:
        """A trained model, which now takes this study's images and gives its classes."""
        model, data, options = self.objects[name], self.images.required(), self.options
        takes_any_size = own.stated_shape(model) and not options.given("size")
        shape = adapt.image_shape(name, model, options, data.original_shape if takes_any_size else data.image_shape)
        order, labels = (
            adapt.output_order(name, model, data.scored, options),
            np.where(data.y < len(data.scored), data.y, -1),
        )
        pixels = adapt.pixel_range(name, model, options, data.at_size(shape), labels, len(data.scored), order)
        self._note("notes", adapt.in_words(name, shape, pixels, data))
        prepared = self.card.audit.get("prepared", {}) | {
            name: {"pixels": pixels, "crop": getattr(shape, "share", None)}
        }
        self.card = replace(self.card, audit=self.card.audit | {"prepared": prepared})
        return adapt.adapted(model, pixels, shape, order, options.kind)

    def _note(self, kind: str, *lines: str) -> None:
        self.card = replace(self.card, audit=self.card.audit | {kind: [*lines, *self.card.audit[kind]]})


def _check_that_all_apply(options: Options, models: Entries) -> None:
    options.refuse("This is for a table of scores.", "score_column", "prediction", "weight", "fold", "repeat")
    trained = list(map(came_trained, models.values()))
    if not any(trained):
        options.refuse("This is for a model that comes trained.", "pixels", "crop", "kind", "setup")
    elif all(trained):
        options.refuse(
            "These models are trained already.", "epochs", "augment", "class_weights", *["seeds"] * (options.seeds != 1)
        )
    if models and all(came_trained(one) or isinstance(one, Trainer) for one in models.values()):
        options.refuse("A Trainer's own code says how it trains.", "epochs", "augment", "class_weights")
    if options.kind == "measurements":
        raise InputError("Measurements come in a table of scores. Write one with `capsnb predict`.")
    for name in {*(options.pixels or ()), *(options.crop or ())} - {""}:
        choose("model", name, models)


def pooled(folds: list[Run]) -> Run:
    """One fold's validation rows are another's test rows, so a pooled run has none."""
    if len(folds) == 1:
        return folds[0]
    order = np.argsort(np.concatenate([run.test.rows for run in folds]))
    columns = {name: [getattr(run.test, name) for run in folds] for name in folds[0].test.arrays}
    test = Scored(**{name: np.concatenate(parts)[order] for name, parts in columns.items()})
    return replace(folds[0], test=test, validation=None)
