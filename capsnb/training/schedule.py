"""Work through the jobs whose evidence a store lacks."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from math import ceil
from typing import Any

import joblib
from filelock import Timeout
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capsnb import layouts
from capsnb.data import Dataset
from capsnb.evidence import Card
from capsnb.experiments import budget
from capsnb.runtime import tell
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.training.job import carry_out, is_done

LONG_ENOUGH = 180  # seconds of training, to repay the start of workers


class Meter:
    """A bar with the time left on a terminal, and a line for each finished run, which elsewhere tells that time."""

    def __init__(self, jobs: Sequence[Job], card: Card, store: Store) -> None:
        self.store, self.finished = store, 0
        self.weights = {job: budget.seconds(job.spec, card) for job in jobs}
        self.shares = dict.fromkeys(jobs, 0.0)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self.bar = Progress(
            *columns,
            "left",
            console=Console(stderr=True, force_jupyter=False),
            transient=True,
            disable=not sys.stderr.isatty(),  # rich takes a kernel for a terminal, and a notebook keeps every frame
            speed_estimate_period=300,
        )
        self.task = self.bar.add_task("Starting", total=sum(self.weights.values()))

    def advance(self, job: Job, share: float) -> None:
        share = max(share, self.shares[job])
        self.bar.update(self.task, advance=(share - self.shares[job]) * self.weights[job], description=job.spec.title)
        self.shares[job] = share

    def finish(self, job: Job) -> None:
        self.advance(job, 1.0)
        self.finished += 1
        run = self.store.run(job.spec.key)
        assert run is not None
        outcome = f"validation accuracy {run.validation.correct.mean():.1%}" if run.validation else "scored"
        flag = f"; it {run.flag}" if run.flag else ""
        seconds = self.bar.tasks[0].time_remaining if self.bar.disable else None
        left = f" (about {seconds / 60:,.0f} min left)" if seconds and seconds >= 60 else ""
        tell(f"[{self.finished}/{len(self.shares)}] {job.spec.title}: {outcome}{flag}{left}")


def worthwhile_workers(jobs: Sequence[Job], card: Card) -> int | None:
    """Narrow networks make poor use of a second thread, so many such runs finish sooner side by side, on a CPU."""
    if len(jobs) < 4 or sum(budget.seconds(job.spec, card) for job in jobs) < LONG_ENOUGH:
        return None
    if find_spec("distributed") is None or shutil.which("nvidia-smi"):
        return None
    fit = int(budget.memory_limit() / 2 // max(budget.memory(job.spec, card) for job in jobs))
    count = min(joblib.cpu_count(), len(jobs), fit)
    return count if count > 1 else None


def work_through(
    jobs: Sequence[Job],
    data: Dataset,
    card: Card,
    store: Store,
    given: Mapping[str, Any],
    workers: int | str | None = None,
    scheduler: str | None = None,
    weights: bool = False,
) -> None:
    movable = [job for job in jobs if not job.spec.model.pretrained]
    if isinstance(workers, str):
        # Latency is measured with the machine to itself, and heads share their backbone's features in one process.
        movable = [job for job in movable if "size" not in job.probes and not layouts.backbone(job.spec.model)]
        workers = worthwhile_workers(movable, card)
    if not scheduler:
        budget.check_memory((job.spec for job in jobs), card, min(workers or 1, len(jobs)))
    meter = Meter(jobs, card, store)
    minutes = ceil(sum(meter.weights.values()) / 60)
    tell(
        f"Runs to make: {len(jobs)}, roughly {minutes:,} min of training on two cores. They are kept in {store.folder}"
    )
    with meter.bar:
        if workers or scheduler:
            from capsnb.training.cluster import spread

            finished = spread(movable, data, card, store, given, meter, workers, scheduler, weights)
            jobs = [job for job in jobs if job not in finished]
        for job in jobs:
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
