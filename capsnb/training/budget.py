"""Rough estimates of a run's time and memory, made before TensorFlow starts."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import psutil

from capsnb import layouts
from capsnb.evidence import TEST, TRAIN, Card
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option
from capsnb.specs import Job, ModelSpec, OwnModel, RunSpec
from capsnb.training.sampling import CAPTURE
from capsnb.transforms import canvas_shape

# Fitted to runs of every network on two cores. It lies between an AMD EPYC with AVX2 and one with AVX-512.
SECONDS_TO_START, SECONDS_PER_OPERATION, SECONDS_PER_FLOAT, SECONDS_PER_UPDATE = 4.0, 1.3e-12, 3.1e-9, 7e-9
SECONDS_TO_PROBE, SECONDS_PER_PROBED_IMAGE = 2.0, 0.008
BYTES_TO_START, BYTES_PER_PARAMETER, BYTES_PER_FLOAT = 1.1e9, 48, 36
BYTES_FOR_A_BACKBONE = 1.5e9
AUGMENTED_COPIES = 2  # of each training image, for a backbone, which must look at every one


def input_shape(spec: RunSpec, shape: tuple[int, ...]) -> tuple[int, ...]:
    return canvas_shape(shape) if spec.data.sampling in CAPTURE else shape


def _costs(spec: RunSpec, card: Card) -> list[layouts.Cost]:
    """A user's architecture is unknown until it is built, so a narrow `cnnwp` stands in for it."""
    if isinstance(spec.model, OwnModel):
        return layouts.costs(ModelSpec("cnnwp", 0.25), (*[max(8, *card.shape[:2])] * 2, 3), len(card.classes))
    costs = layouts.costs(spec.model, input_shape(spec, card.shape), len(card.classes))
    return [cost for cost in costs if cost.name != "backbone"]  # which is never trained


def _rounds(spec: RunSpec) -> float:
    return max(1.0, spec.model.routings / 3)


def seconds(spec: RunSpec, card: Card) -> float:
    """On two cores, if no early stop comes."""
    images = spec.training.epochs * (spec.training.images or int((card.parts == TRAIN).sum()))
    each = sum(
        cost.operations * SECONDS_PER_OPERATION
        + cost.floats * SECONDS_PER_FLOAT * _rounds(spec) ** 0.5
        + cost.parameters * SECONDS_PER_UPDATE / spec.training.batch
        for cost in _costs(spec, card)
    )
    return SECONDS_TO_START + images * each + _backbone_seconds(spec, card)


def job_seconds(job: Job, card: Card) -> float:
    """With its probes, most of whose time goes to the maps of clusters and to saliency."""
    looked_at = min(job.sample, int((card.parts == TEST).sum()))
    return seconds(job.spec, card) + len(job.probes) * (SECONDS_TO_PROBE + SECONDS_PER_PROBED_IMAGE * looked_at)


def _backbone_seconds(spec: RunSpec, card: Card) -> float:
    """The first run of a head computes the features, unless the search for copies has."""
    if not (backbone := layouts.backbone(spec.model)) or spec.seed or spec.data.fold:
        return 0.0
    are_known = backbone == layouts.SEARCHES_FOR_COPIES and "changed" in card.audit.get("duplicates", ())
    passes = (not are_known) + AUGMENTED_COPIES * spec.training.augment
    return len(card.labels) * passes * layouts.BACKBONES[backbone].seconds


def memory(spec: RunSpec, card: Card) -> float:
    """Bytes at the peak, the images included."""
    costs, rounds = _costs(spec, card), _rounds(spec)
    network = sum(
        c.parameters * BYTES_PER_PARAMETER + spec.training.batch * c.floats * BYTES_PER_FLOAT * rounds for c in costs
    )
    network *= not spec.model.pretrained
    network += BYTES_FOR_A_BACKBONE * bool(layouts.backbone(spec.model))
    return BYTES_TO_START + network + len(card.labels) * card.shape[0] * card.shape[1] * card.shape[2]


def memory_limit() -> float:
    """`$CAPSNB_MEMORY_GB`, or else what the machine or its container has."""
    if stated := os.environ.get("CAPSNB_MEMORY_GB"):
        try:
            return float(stated) * 1e9
        except ValueError:
            raise InputError(f"CAPSNB_MEMORY_GB is {stated!r}. Set it to a number, such as 16.") from None
    try:
        return min(psutil.virtual_memory().total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return psutil.virtual_memory().total


def check_memory(specs: Iterable[RunSpec], card: Card, at_once: int = 1, on_a_gpu: float | None = None) -> None:
    """Refuse runs that won't fit, and name an image size at which all of them do. `on_a_gpu` is its memory."""
    specs = [spec for spec in specs if not (spec.model.pretrained or spec.model.is_fitted)]  # we train nothing there
    if not specs:
        return
    limit = on_a_gpu or memory_limit() / at_once
    largest = max(specs, key=lambda spec: memory(spec, card))
    if memory(largest, card) <= limit:
        return
    remedy = "Use a smaller profile or fewer workers."
    longest = max(card.shape[:2])
    for size in range(longest - 1, 0, -1):
        smaller = replace(card, shape=(*(round(side * size / longest) for side in card.shape[:2]), card.shape[2]))
        try:
            if all(memory(spec, smaller) <= limit for spec in specs):
                remedy = f"It fits with {option('size', size)}."
                break
        except InputError:  # too small for the kernels
            break
    where = "of this GPU" if on_a_gpu else "here"
    raise InputError(
        f"Training {largest.model.name} on {card.shape[0]}×{card.shape[1]} images needs about "
        f"{memory(largest, card) / 1e9:.1f} GB, and a run may use {limit / 1e9:.1f} GB {where}. {remedy}"
    )
