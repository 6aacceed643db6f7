"""Evidence that capsnb makes: a plan of runs on some images, read from the store and trained where it is missing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capsnb.data import Dataset
from capsnb.errors import InputError
from capsnb.evidence import TEST, External, Probe, Run, Scored
from capsnb.experiments.plans import REPEATS, Plan, why_not
from capsnb.experiments.profiles import Profile, Steering
from capsnb.specs import AnyModel, Job, RunSpec
from capsnb.store import Store
from capsnb.study.external import open_sources
from capsnb.study.images import Images
from capsnb.study.parameters import as_entry, users_objects, whole
from capsnb.training import own
from capsnb.training.job import is_done, stored_model

ORDER_ROWS = 20  # for each class, to check the order of a trained model's outputs


class Experiment:
    def __init__(
        self,
        images: Images,
        profile: Profile,
        models: Mapping[str, Any],
        seeds: int,
        folds: int,
        steering: Steering,
        external: Any,
    ) -> None:
        self.images, self.store, self.objects = images, images.store, users_objects(models)
        self.card = images.card
        specs = tuple(self._identified(name) if name in self.objects else spec for name, spec in models.items())
        if specs and all(spec.pretrained for spec in specs) and self._all_unseen:
            self.card = replace(self.card, parts=np.full_like(self.card.parts, TEST))
        shows_the_book = images.book_name and profile.name == "reference" and not seeds
        finished = self.store.shipped_runs() if shows_the_book else None
        self.sources, self.steering = open_sources(external, images), steering
        probes = tuple(dict.fromkeys(source.probe for source in self.sources))
        is_stored = self.store.has_run if finished is None else finished.__contains__
        self.plan = Plan(self.card, profile, specs, seeds, folds, finished, steering, probes, is_stored)
        self.computed: dict[Any, Any] = {}
        self._runs: dict[str, list[Run]] = {}
        self._probes: dict[tuple[str, str], list[tuple[Run, Probe]]] = {}

    @property
    def data(self) -> Dataset | None:
        return self.images.data

    @property
    def ids(self) -> np.ndarray | None:
        return np.array(self.data.names) if self.data and self.data.names else None

    @property
    def groups(self) -> np.ndarray | None:
        if self.data is None or self.data.groups is None:
            return None
        return np.array(self.data.group_names)[self.data.groups] if self.data.group_names else self.data.groups

    @property
    def metadata(self) -> pd.DataFrame | None:
        return self.data.metadata if self.data else None

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.plan.candidates("core")]

    def runs(self, study: str) -> list[Run]:
        if study not in self._runs:
            if not all(self.store.run(job.spec.key) for job in self.plan.jobs(study)):
                self.gather([study])
            folds: dict[RunSpec, list[Run]] = {}
            for job in self.plan.jobs(study):
                first_fold = replace(job.spec, data=replace(job.spec.data, fold=0))
                folds.setdefault(first_fold, []).append(self._run(job))
            self._runs[study] = [_pooled(runs) for runs in folds.values()]
        return self._runs[study]

    def external(self) -> dict[str, External]:
        found: dict[str, External] = {}
        for source in self.sources:
            # Under folds, it is the first fold's model that is scored.
            probes = [probe for _, probe in self._probed(source.probe, "core")]
            for run, probe in zip(self.runs("core"), probes, strict=True):
                models = found.setdefault(source.name, External({}, probe.info["notes"])).models
                models.setdefault(run.name, []).append(run.tested_on(Scored(**probe.arrays)))
        return found

    def has(self, study: str) -> bool:
        with suppress(InputError):
            return bool(self.jobs([study])) and not self.pending([study])
        return False

    def repeats(self) -> list[list[Run]]:
        models: dict[str, list[Run]] = {}
        for job in self.jobs([REPEATS]):
            if run := self.store.run(job.spec.key):
                models.setdefault(run.name, []).append(run)
        return [runs for runs in models.values() if len(runs) > 1]

    def probes(self, name: str, study: str) -> list[tuple[Run, Probe]]:
        return [(run, probe) for run, probe in self._probed(name, study) if "left_out" not in probe.info]

    def left_out(self, name: str, study: str) -> dict[str, str]:
        models = self.plan.candidates("core" if study in ("routing", "ablation") else study)
        reasons = {model.name: why_not(study, model) for model in models}
        reasons |= {run.name: probe.info.get("left_out") for run, probe in self._probed(name, study)}
        return {model: reason for model, reason in reasons.items() if reason}

    def model(self, name: str) -> Any:
        spec = next(job.spec for job in self.jobs(["core"]) if job.spec.model.name == name)
        if spec.model.own:
            raise InputError(f"{name!r} is your own model, and capsnb has only its scores. Load it as you usually do.")
        if (model := stored_model(spec, self.store)) is None:
            where = self.images.dataset if isinstance(self.images.dataset, str | Path) else "DATA"
            options = f"--data {where} --profile {self.plan.profile.name} --models {name} --seeds 1 --weights"
            raise InputError(
                f"The store holds no weights for {name}. Make them with `capsnb train {options}`, "
                "with this study's store, split and size if you set them."
            )
        return model

    def jobs(self, studies: Sequence[str]) -> list[Job]:
        return self.plan.merged_jobs(studies)

    def pending(self, studies: Sequence[str], weights: bool = False) -> list[Job]:
        return [job for job in self.jobs(studies) if not is_done(job, self.store, weights)]

    def gather(
        self,
        studies: Sequence[str],
        workers: int | str | None = None,
        scheduler: str | None = None,
        weights: bool = False,
        only: str | None = None,
    ) -> None:
        if workers == "auto":
            workers = None if scheduler else workers
        elif whole("workers", workers, 1) and scheduler:
            raise InputError("Give workers or a scheduler, not both.")
        jobs = [job for job in self.pending(studies, weights) if only in (None, job.spec.key)]
        if not jobs:
            return
        for model in (job.spec.model for job in jobs):
            if model.own and model.name not in self.objects:
                raise InputError(f"The store lacks evidence on {model.name!r}. Pass that model to capsnb.report again.")
        from capsnb.training.schedule import work_through

        external = {source.probe.removeprefix("external-"): source.data for source in self.sources if source.data}
        if lost := [
            source.name for source in self.sources if source.data is None and _lacks(jobs, source.probe, self.store)
        ]:
            raise InputError(f"The store lacks evidence on {lost[0]!r}. Give its images with --external.")
        data = replace(self.images.required(), external=external) if external else self.images.required()
        work_through(jobs, data, self.card, self.store, self.objects, workers, scheduler, weights)
        for stale in (self.computed, self._runs, self._probes):
            stale.clear()

    def hand_on(self, folder: Path) -> dict[str, Any]:
        """Notebook parameters that lead to the same plan."""
        models = [as_entry(model) for model in self.plan.models]
        plan: dict[str, Any] = {
            "models": models or None,
            "seeds": self.plan.seeds or None,
            "folds": self.plan.folds or None,
        }
        plan |= {"external": [source.entry for source in self.sources] or None}
        plan |= asdict(self.steering) | {"epochs": self.steering.epochs or None}
        return plan | self.images.hand_on(folder)

    def _identified(self, name: str) -> AnyModel:
        card, model, data = self.images.card, self.objects[name], self.images.required()

        def images(rows: np.ndarray) -> np.ndarray:
            return data.take(rows).at_size(own.input_shape(model) or card.shape).x

        spec = own.identify(name, model, images(np.flatnonzero(card.parts == TEST)), len(card.classes))
        if spec.pretrained and not self.images.told.classes:
            rows = np.random.default_rng(0).permutation(len(data.y))[: ORDER_ROWS * len(card.classes)]
            scores = own.predictor(name, model, len(card.classes))(images(rows))
            warnings = [*own.check_order(name, scores, card.labels[rows], card.classes), *self.card.audit["warnings"]]
            self.card = replace(self.card, audit=self.card.audit | {"warnings": warnings})
        return spec

    @property
    def _all_unseen(self) -> bool:
        return self.data is not None and self.data.split is not None and bool((self.data.split == TEST).all())

    def _run(self, job: Job) -> Run:
        run = self.store.run(job.spec.key)
        assert run is not None, "gather makes every run"
        return run

    def _probed(self, name: str, study: str) -> list[tuple[Run, Probe]]:
        if (name, study) not in self._probes:
            jobs = [job for job in self.jobs([study]) if name in job.probes]
            if _lacks(jobs, name, self.store):
                self.gather([study])
            found = [(job, self.store.probe(job.probe_key(name))) for job in jobs]
            self._probes[name, study] = [(self._run(job), probe) for job, probe in found if probe]
        return self._probes[name, study]


def _lacks(jobs: Sequence[Job], probe: str, store: Store) -> bool:
    return any(probe in job.probes and not is_done(replace(job, probes=(probe,)), store) for job in jobs)


def _pooled(folds: list[Run]) -> Run:
    """One fold's validation rows are another's test rows, so a pooled run has none, and is cross-fitted."""
    if len(folds) == 1:
        return folds[0]
    order = np.argsort(np.concatenate([run.test.rows for run in folds]))
    columns = {name: [getattr(run.test, name) for run in folds] for name in vars(folds[0].test)}
    test = Scored(**{name: np.concatenate(parts)[order] for name, parts in columns.items() if parts[0] is not None})
    return replace(folds[0], test=test, validation=None)
