"""Carry out one job: train or load the model, score it, probe it, and store the evidence."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from itertools import count
from platform import python_version
from typing import TYPE_CHECKING

import numpy as np

from capsnb import layouts
from capsnb.data import Dataset, split_rows
from capsnb.data.kinds import interpret
from capsnb.data.preparation import Preparation
from capsnb.evidence import TEST, VALIDATION, Card, Run, Scored
from capsnb.options import Kind
from capsnb.probes import Subject, run_probe
from capsnb.runtime.errors import InputError
from capsnb.runtime.settings import VERSION, expected_tracing, processor
from capsnb.specs import Job, Json, OwnModel, RunSpec
from capsnb.store import Store
from capsnb.training import budget, own
from capsnb.training.feed import FeatureFeed, Feed
from capsnb.training.own import UsersModel

if TYPE_CHECKING:
    import keras


def missing_probes(job: Job, store: Store) -> list[str]:
    return [name for name in job.probes if store.probe(job.probe_key(name)) is None]


def is_done(job: Job, store: Store, weights: bool = False) -> bool:
    if weights and not job.spec.model.pretrained and not store.has_model(job.spec.key):
        return False
    return store.run(job.spec.key) is not None and not missing_probes(job, store)


@expected_tracing()
def carry_out(
    job: Job,
    data: Dataset,
    card: Card,
    store: Store,
    given: UsersModel | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    """`given` is the user's model or architecture, if the job is about one. The caller holds the run's lock."""
    spec = job.spec
    if spec.data.folds:
        card = replace(card, parts=split_rows(data, spec.data.split, spec.data.folds, spec.data.fold))
    run = store.run(spec.key)
    if layouts.backbone(spec.model):
        data = data.at_size(layouts.PRETRAINED_SHAPE)
        feed: Feed = FeatureFeed(spec, data, card, advance)
    else:
        data = data.at_size((spec.model.pretrained and own.input_shape(given)) or card.shape)
        feed = Feed(spec, data, card)
    model = given if spec.model.pretrained else stored_model(spec, store, given) if run else None
    if model is None:
        from capsnb.nets import backend
        from capsnb.training.fit import Redrawing, fit, new_model

        if memory := backend.gpu_memory():
            budget.check_memory([spec], card, on_a_gpu=memory)
        state = fit(model := new_model(spec, feed, given), spec, feed, store, advance)
        model = model.network if isinstance(model, Redrawing) else model
        before, run = run, _evidence(spec, feed, model, state)
        if not (before and np.array_equal(before.test.scores, run.test.scores)):
            store.forget(spec.key)
        if spec.model.own:
            about = {"shape": feed.shape, "classes": len(feed.class_names)}
            store.write("weights", spec.key, about, dict(zip(map(str, count()), model.get_weights(), strict=False)))
        else:
            seen = data.hashes[np.r_[feed.rows.train, feed.rows.validation]]
            model.preparation = Preparation(card.shape, data.scale, np.unique(seen))
            store.put_file("models", spec.key, model.without_optimiser().save)
        store.put_run(run)
    elif run is None:
        store.put_run(run := _evidence(spec, feed, model, {}))
    assert run is not None, "stored weights come with their run"
    predict = own.predictor(spec.model.name, model, len(feed.class_names), run.kind)
    subject = Subject(run, predict, model if own.is_keras(model) else None, data, feed.rows, job.sample)
    for name in missing_probes(job, store):
        store.put_probe(job.probe_key(name), run_probe(name, subject))
    store.finish(spec.key)


def stored_model(spec: RunSpec, store: Store, builder: UsersModel | None = None) -> "keras.Model | None":
    """The run's trained network, or None if the store doesn't hold it. A user's architecture needs its `builder`."""
    if not store.has_model(spec.key):
        return None
    if isinstance(spec.model, OwnModel):
        if builder is None or (stored := store.read("weights", spec.key)) is None:
            return None
        about, weights = stored
        model = own.build(spec.model, builder, tuple(about["shape"]), about["classes"])
        model.set_weights([weights[str(place)] for place in range(len(weights))])
        return model
    from capsnb.nets import load_model

    try:
        return load_model(path := store.path("models", spec.key))
    except InputError:
        store.set_aside(path)
        return None


def _evidence(spec: RunSpec, feed: Feed, model: "keras.Model", state: Json) -> Run:
    def scored(rows: np.ndarray, kind: Kind | None) -> tuple[Scored, Kind]:
        batches = (images for images, *_ in feed.fixed_batches(rows, own.BATCH))
        outputs = [own.outputs(spec.model.name, model, len(feed.class_names), images) for images in batches]
        reading = interpret(values := np.concatenate(outputs), kind)
        groups = feed.data.groups[rows] if spec.data.split == "group" and feed.data.groups is not None else None
        return Scored(rows, feed.labels(rows), reading.scores(values), groups), reading.kind

    test, kind = scored(feed.rows.test, getattr(model, "score_kind", None))
    info: Json = {"classes": feed.rows.classes.tolist(), "processor": processor()}
    libraries = ["numpy"]
    if own.is_keras(model):
        from capsnb.nets import backend, taps

        parameters = model.count_params() + getattr(model, "frozen_parameters", 0)
        info |= {"parameters": parameters, "processor": backend.device(), "capsules": taps.has_capsules(model)}
        libraries = [backend.NAME, "keras", "numpy"]
    info["versions"] = {"python": python_version(), "capsnb": VERSION} | {
        name: import_module(name).__version__ for name in libraries
    }
    info["image_shape"] = list(feed.image_shape)
    info["signature"] = own.signature(spec.model.name, model, len(feed.class_names), feed.image_shape)
    if spec.model.pretrained:  # which may have learned from any validation rows that capsnb chose
        has_validation = feed.data.split is not None and {VALIDATION, TEST} <= set(feed.data.split)
        parts = (feed.rows.validation if has_validation else (), feed.training_sample)
        validation, training = (scored(np.asarray(rows), kind)[0] if len(rows) else None for rows in parts)
        return Run(spec.model.name, kind, test, validation, spec, {}, info, training)
    training, _ = scored(feed.training_sample, kind)
    info |= {
        "best_epoch": state["best_epoch"],
        "seconds": round(state["seconds"], 1),
        "train_accuracy": float(training.correct.mean()),
        "train_counts": np.bincount(feed.labels(feed.rows.train), minlength=len(feed.class_names)).tolist(),
    }
    validation, _ = scored(feed.rows.validation, kind)
    return Run(spec.model.name, kind, test, validation, spec, state["history"], info, training)
