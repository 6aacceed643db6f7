"""A trained model's evidence: its scores, and what there is to know of the model itself."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from platform import python_version

import numpy as np

from capsnb.data.kinds import Reading, interpret
from capsnb.doors import Door, door_of
from capsnb.doors.door import BATCH
from capsnb.evidence import TEST, VALIDATION, Run, Scored
from capsnb.probes import rule
from capsnb.runtime.settings import VERSION
from capsnb.specs import Json, RunSpec
from capsnb.training import batches, own
from capsnb.training.feed import Feed
from capsnb.training.own import UsersModel

SORTED_BATCH = 32  # images of one class, as a loader that isn't shuffled gives them


def evidence_of(spec: RunSpec, feed: Feed, model: UsersModel, state: Json, advance: Callable[[float], None]) -> Run:
    """`state` is what its training left. A model whose answers depend on its batch is scored one image at a time."""
    name, classes, rows = spec.model.name, len(feed.class_names), feed.rows
    door = door_of(model, classes)

    def outputs(some: np.ndarray) -> np.ndarray:
        parts = []
        for images, *_ in feed.fixed_batches(some, BATCH):
            parts.append(own.outputs(name, door, classes, images))
            advance(len(parts) * BATCH / len(feed.data.y))
        return np.concatenate(parts)

    def scored(some: np.ndarray, values: np.ndarray | None = None) -> Scored:
        groups = feed.data.groups[some] if spec.data.split == "group" and feed.data.groups is not None else None
        scores = interpret(values := outputs(some) if values is None else values, reading.kind).scores(values)
        return Scored(some, feed.labels(some), scores, groups)

    info: Json = {"classes": rows.classes.tolist(), "image_shape": list(feed.image_shape)}
    if spec.model.own:
        tried = feed.inputs(rows.test[batches.images_to_try(feed.data.y[rows.test])])
        info["batches"] = batches.examine(partial(own.one_batch, name, door, classes), tried)
        door.is_alone = info["batches"]["neighbours"]
    reading = interpret(values := outputs(rows.test), getattr(model, "score_kind", None))
    test = scored(rows.test, values)
    if any(info.get("batches", {}).values()):
        info["batches"] |= _effect_of_batches(name, door, feed, test, reading, info["batches"]["chance"])
    info |= _about_the_model(spec, feed, door, is_steady=not info.get("batches", {}).get("chance"))

    if spec.model.pretrained:  # which may have learned from any validation rows that capsnb chose
        has_validation = feed.data.split is not None and {VALIDATION, TEST} <= set(feed.data.split)
        parts = (rows.validation if has_validation else (), feed.training_sample)
        validation, training = (scored(np.asarray(some)) if len(some) else None for some in parts)
        return Run(name, reading.kind, test, validation, spec, {}, info, training)
    training = scored(feed.training_sample)
    info |= {"best_epoch": state["best_epoch"]} if "best_epoch" in state else {}
    info |= {
        "seconds": round(state["seconds"], 1),
        "train_accuracy": float(training.correct.mean()),
        "train_counts": np.bincount(feed.labels(rows.train), minlength=classes).tolist(),
    }
    return Run(name, reading.kind, test, scored(rows.validation), spec, state.get("history", {}), info, training)


def _about_the_model(spec: RunSpec, feed: Feed, door: Door, is_steady: bool) -> Json:
    info = door.counts(feed.image_shape)
    if is_steady:
        info["signature"] = own.signature(spec.model.name, door, len(feed.class_names), feed.image_shape)
    if spec.model.own and not spec.seed:
        most = rule.LARGE_IMAGES if max(feed.image_shape[:2]) >= 128 else rule.IMAGES
        some = np.random.default_rng(0).permutation(feed.rows.test)[: most if door.has_capsules else 2]
        info["rule"] = rule.facts(door, feed.inputs(some))
    versions = {name: str(import_module(name).__version__) for name in (*door.libraries, "numpy")}
    versions = {"python": python_version(), "capsnb": VERSION} | versions
    return info | {"capsules": door.has_capsules, "processor": door.device, "versions": versions}


def _effect_of_batches(name: str, door: Door, feed: Feed, test: Scored, reading: Reading, is_random: bool) -> Json:
    """Its answers as they were counted, against those in batches of one class, and those of a second run."""
    classes, answers, images = test.scores.shape[1], test.top, len(test.rows)
    found = {"images": images, "right_alone": int(test.is_top.sum())}

    def answered(batches: list[np.ndarray], score: Callable[..., np.ndarray]) -> np.ndarray:
        said = np.empty(images, int)
        for places in batches:
            said[places] = reading.scores(score(name, door, classes, feed.inputs(test.rows[places]))).argmax(1)
        return said

    if is_random:
        in_turn = np.split(np.arange(images), range(BATCH, images, BATCH))
        found["repeated"] = int(np.sum(answered(in_turn, own.outputs) != answers))
    if not door.is_alone:
        return found
    by_class = (np.flatnonzero(test.labels == label) for label in np.unique(test.labels))
    batched = answered(
        [one for own_rows in by_class for one in np.split(own_rows, range(SORTED_BATCH, len(own_rows), SORTED_BATCH))],
        own.one_batch,
    )
    is_right = batched == test.labels
    return found | {
        "right_in_batches": int(is_right.sum()),
        "changed": int(np.sum(batched != answers)),
        "gained_and_lost": [int(np.sum(is_right & ~test.is_top)), int(np.sum(~is_right & test.is_top))],
    }
