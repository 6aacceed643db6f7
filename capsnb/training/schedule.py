"""Work through the jobs whose evidence a store lacks."""

import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil

import joblib
from filelock import Timeout

from capsnb import layouts
from capsnb.data import Dataset
from capsnb.data.weights import find_weights
from capsnb.evidence import Card
from capsnb.runtime.messages import option, tell
from capsnb.runtime.progress import waiting
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.training import budget
from capsnb.training.job import carry_out, is_done
from capsnb.training.local import side_by_side
from capsnb.training.meter import Meter
from capsnb.training.own import UsersModel

LONG_ENOUGH = 30  # seconds of training, to repay the start of workers
ALIKE = 0.75  # the shortest run, as a share of the longest


def worthwhile_workers(jobs: Sequence[Job], card: Card) -> int | None:
    """Networks and probes make poor use of a second thread, so runs finish sooner side by side, on a CPU."""
    seconds = [budget.seconds(job.spec, card) for job in jobs]
    if sum(seconds) < LONG_ENOUGH or shutil.which("nvidia-smi"):
        return None
    cores = joblib.cpu_count()
    # A few runs of like length all start at once, since the last in a queue would be left to run alone.
    at_once = len(jobs) < 2 * cores and min(seconds) > ALIKE * max(seconds)
    busy = len(jobs) if at_once else min(cores, len(jobs))
    count = min(busy, int(budget.memory_limit() / 2 // max(budget.memory(job.spec, card) for job in jobs)))
    return count if count > 1 and cores > 1 else None


def work_through(
    jobs: Sequence[Job],
    data: Dataset,
    card: Card,
    store: Store,
    given: Mapping[str, UsersModel],
    workers: int | str | None = None,
    scheduler: str | None = None,
    weights: bool = False,
) -> None:
    movable = [job for job in jobs if not (job.spec.model.pretrained or job.spec.model.is_fitted)]
    if isinstance(workers, str):
        movable = [job for job in movable if not layouts.backbone(job.spec.model)]  # heads share features in a process
        workers = worthwhile_workers(movable, card)
    if not scheduler:
        for backbone in {layouts.backbone(job.spec.model) for job in jobs} - {None}:
            find_weights(str(backbone))  # now, and not after the other models have trained
        budget.check_memory((job.spec for job in jobs), card, min(workers or 1, len(jobs)))
    seconds = {job: budget.job_seconds(job, card) for job in jobs}
    minutes = ceil(sum(seconds.values()) / 60)
    wait_is = "" if any(job.spec.model.is_fitted for job in jobs) else f", roughly {minutes:,} min on two cores"
    tell(f"Runs to make: {len(jobs)}{wait_is}. They are kept in {store.folder}")
    if any(job.spec.training.shift and not job.spec.training.augment for job in jobs):
        plain = option("profile", "plain")
        tell(
            f"Since there are few images, each is moved a little in training. If place decides the class, use {plain}."
        )
    if any("clusters" in job.probes for job in jobs):
        tell("The first time after an install, UMAP takes a minute or two more to compile itself.")
    with waiting("Starting", sum(seconds.values())) as wait:
        meter = Meter(seconds, store, wait, card.present is not None)
        if scheduler:
            from capsnb.training.cluster import spread

            spread(movable, data, card, store, given, meter, scheduler, weights)
        elif workers:
            side_by_side(movable, data, card, store, given, meter, workers, weights)
        for job in (job for job in jobs if job not in meter.finished):
            lock = store.lock(job.spec.key)
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                tell(f"Waiting for another command that is making {job.spec.title}.")
                held = lock.acquire()
            with held:
                if not is_done(job, store, weights):
                    carry_out(job, data, card, store, given.get(job.spec.model.name), partial(meter.advance, job))
            meter.finish(job)
