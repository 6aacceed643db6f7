"""Carry out one job: train or load the model, score it, probe it, and store the evidence."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from capsnb import layouts
from capsnb.data import Dataset, split_rows
from capsnb.data.preparation import Preparation
from capsnb.doors import door_of
from capsnb.evidence import Card, Run
from capsnb.probes import Subject, run_probe
from capsnb.runtime.errors import InputError
from capsnb.runtime.settings import expected_tracing
from capsnb.specs import Job, Json, OwnModel, RunSpec
from capsnb.store import Store
from capsnb.training import budget, own
from capsnb.training.feed import FeatureFeed, Feed
from capsnb.training.own import UsersModel
from capsnb.training.scoring import evidence_of
from capsnb.training.trainer import Trainer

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
    if model is None and isinstance(given, Trainer):
        model, state = _fitted(spec, feed, given)
        before, run = run, evidence_of(spec, feed, model, state, advance)
        _forget_if_changed(before, run, store)
        store.put_run(run)
    elif model is None:
        from capsnb.nets import backend
        from capsnb.training.fit import Redrawing, fit, new_model

        if memory := backend.gpu_memory():
            budget.check_memory([spec], card, on_a_gpu=memory)
        state = fit(model := new_model(spec, feed, given), spec, feed, store, advance)
        model = model.network if isinstance(model, Redrawing) else model
        before, run = run, evidence_of(spec, feed, model, state, advance)
        _forget_if_changed(before, run, store)
        if spec.model.own:
            about = {"shape": feed.shape, "classes": len(feed.class_names)}
            store.write("weights", spec.key, about, dict(zip(map(str, count()), model.get_weights(), strict=False)))
        else:
            seen = data.hashes[np.r_[feed.rows.train, feed.rows.validation]]
            model.preparation = Preparation(card.shape, data.scale, np.unique(seen))
            store.put_file("models", spec.key, model.without_optimiser().save)
        store.put_run(run)
    elif run is None:
        store.put_run(run := evidence_of(spec, feed, model, {}, advance))
    assert run is not None, "stored weights come with their run"
    door = door_of(model, len(feed.class_names))
    door.is_alone = run.info.get("batches", {}).get("neighbours", False)
    predict = own.predictor(spec.model.name, door, len(feed.class_names), run.kind)
    subject = Subject(run, predict, door, data, feed.rows, job.sample)
    for name in missing_probes(job, store):
        store.put_probe(job.probe_key(name), run_probe(name, subject))
    store.finish(spec.key)


def stored_model(spec: RunSpec, store: Store, builder: UsersModel | None = None) -> "keras.Model | None":
    """The run's trained network, or None if the store doesn't hold it. A user's architecture needs its `builder`."""
    if isinstance(builder, Trainer):
        return builder.kept.get(spec.key)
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


def _fitted(spec: RunSpec, feed: Feed, trainer: Trainer) -> tuple[UsersModel, Json]:
    """The first seed's model is kept in memory, since a chapter may ask for its probes later."""
    assert isinstance(spec.model, OwnModel)
    random, rows, start = np.random.default_rng([spec.seed, 1]), feed.rows, perf_counter()
    training = feed.inputs(rows.train, random), feed.targets(rows.train)
    validation = feed.inputs(rows.validation), feed.targets(rows.validation)
    model = trainer.train(spec.model, spec.seed, len(feed.class_names), training, validation)
    if not (spec.seed or spec.data.fold or spec.model.without) and spec.data.sampling == "plain":
        trainer.kept[spec.key] = model
    return model, {"seconds": perf_counter() - start}


def _forget_if_changed(before: Run | None, run: Run, store: Store) -> None:
    if run.spec and not (before and np.array_equal(before.test.scores, run.test.scores)):
        store.forget(run.spec.key)
