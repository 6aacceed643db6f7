"""Work through the jobs whose evidence a store lacks."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from filelock import Timeout
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from capsnb.data import Dataset
from capsnb.evidence import Card
from capsnb.experiments import budget
from capsnb.runtime import tell
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.training.job import carry_out, is_done


class Meter:
    """A bar with the time left on a terminal, and a line for each finished run anywhere."""

    def __init__(self, jobs: Sequence[Job], card: Card, store: Store) -> None:
        self.store, self.finished = store, 0
        self.weights = {job: budget.seconds(job.spec, card) for job in jobs}
        self.shares = dict.fromkeys(jobs, 0.0)
        console = Console(stderr=True, force_jupyter=False)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
        )
        self.bar = Progress(
            *columns,
            "left",
            console=console,
            transient=True,
            disable=not console.is_terminal,
            speed_estimate_period=300,
        )
        self.task = self.bar.add_task("Starting", total=sum(self.weights.values()))

    def advance(self, job: Job, share: float) -> None:
        self.bar.update(self.task, advance=(share - self.shares[job]) * self.weights[job], description=job.spec.title)
        self.shares[job] = share

    def finish(self, job: Job) -> None:
        self.advance(job, 1.0)
        self.finished += 1
        run = self.store.run(job.spec.key)
        assert run is not None
        outcome = f"validation accuracy {run.validation.correct.mean():.1%}" if run.validation else "scored"
        flag = f"; it {run.flag}" if run.flag else ""
        tell(f"[{self.finished}/{len(self.shares)}] {job.spec.title}: {outcome}{flag}")


def work_through(
    jobs: Sequence[Job],
    data: Dataset,
    card: Card,
    store: Store,
    given: Mapping[str, Any],
    workers: int | None = None,
    scheduler: str | None = None,
    weights: bool = False,
) -> None:
    if not scheduler:
        budget.check_memory((job.spec for job in jobs), card, min(workers or 1, len(jobs)))
    meter = Meter(jobs, card, store)
    tell(f"Runs to make: {len(jobs)}. They are kept in {store.folder}")
    with meter.bar:
        if workers or scheduler:
            from capsnb.training.cluster import spread

            movable = [job for job in jobs if not job.spec.model.pretrained]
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
