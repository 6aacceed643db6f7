"""Make runs side by side in processes on this machine, which write straight to the store."""

import gc
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import redirect_stderr
from dataclasses import replace
from functools import cache
from heapq import heappop, heappush
from io import StringIO
from pathlib import Path

import joblib
import numpy as np
from filelock import Timeout
from joblib.externals import loky

from capsnb.data import Dataset
from capsnb.evidence import Card
from capsnb.runtime.errors import InputError
from capsnb.runtime.files import scratch
from capsnb.runtime.processes import end_with
from capsnb.runtime.settings import import_keras
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.training.job import carry_out, is_done
from capsnb.training.meter import Meter
from capsnb.training.own import UsersModel

ATTEMPTS = 3  # a run starts again from its checkpoint if a worker dies
# The C library keeps what a step frees, so that the next step's arrays aren't faulted in again.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_TOP_PAD_": str(2**26),
}


def side_by_side(
    jobs: Sequence[Job],
    data: Dataset,
    card: Card,
    store: Store,
    given: Mapping[str, UsersModel],
    meter: Meter,
    workers: int,
    weights: bool,
) -> None:
    """Runs that another command is making are left to it. Unlike `multiprocessing`, loky needs no main guard."""
    jobs = sorted(jobs, key=meter.weights.__getitem__, reverse=True)  # the longest first
    threads = str(max(1, joblib.cpu_count() // workers))
    limits = {"TF_NUM_INTRAOP_THREADS": threads, "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": threads}
    warnings.filterwarnings("ignore", "A worker stopped while")  # loky renews one that has grown, and loses nothing
    with scratch() as folder:
        joblib.dump((data, card), Path(folder, "data"))
        shares = np.memmap(Path(folder, "shares"), np.float32, "w+", shape=max(len(jobs), 1))

        def make(pool: Executor, stages: Mapping[int, list[Job]]) -> None:
            """A free worker takes the longest run's first stage or, once all have begun, the longest run's next."""
            ready = [(0, place) for place in stages]
            running: dict[Future, tuple[int, int]] = {}
            while ready or running:
                while ready and len(running) < workers:
                    stage, place = heappop(ready)
                    job, model = stages[place][stage], given.get(jobs[place].spec.model.name)
                    running[pool.submit(_task, job, place, folder, store, model, weights)] = stage, place
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    stage, place = running.pop(future)
                    future.result()
                    if is_done(jobs[place], store, weights):
                        meter.finish(jobs[place])
                    elif stage + 1 < len(stages[place]):
                        heappush(ready, (stage + 1, place))
                for _, place in running.values():
                    meter.advance(jobs[place], float(shares[place]))

        def unfinished() -> dict[int, Job]:
            return {place: job for place, job in enumerate(jobs) if job not in meter.finished}

        for _ in range(ATTEMPTS):
            pool = loky.ProcessPoolExecutor(
                workers, initializer=_start_worker, initargs=(os.getpid(),), env=limits | KEEP_MEMORY
            )
            try:
                if any("clusters" in job.probes for job in jobs):
                    pool.submit(_compile_umap)
                make(pool, {place: untimed_stages(job) for place, job in unfinished().items()})
                for place, job in unfinished().items():
                    make(pool, {place: [job]})
                pool.shutdown()
                return
            except loky.BrokenProcessPool:
                continue
            finally:
                pool.shutdown(kill_workers=True)
    raise InputError("Workers keep dying. Give them more memory or use fewer, then run the command again to carry on.")


def untimed_stages(job: Job) -> list[Job]:
    """Training and then the probes, so that a worker that ends early can probe another's model.

    The probe of latency is left until the machine is quiet.
    """
    untimed = replace(job, probes=tuple(name for name in job.probes if name != "size"))
    return [replace(job, probes=()), untimed] if untimed.probes else [untimed]


def _start_worker(parent: int) -> None:
    """TensorFlow's objects live as long as the worker. Looking through them for garbage takes seconds."""
    end_with(parent)
    gc.disable()
    import_keras()
    gc.freeze()
    gc.enable()


def _compile_umap() -> None:
    """One worker does it while the others train. Later, they would all have to wait for it."""
    from capsnb.probes.clusters import compile_umap

    compile_umap()


def _task(job: Job, place: int, folder: Path, store: Store, given: UsersModel | None, weights: bool) -> None:
    from capsnb.nets.backend import start_training

    with redirect_stderr(StringIO() if place else sys.stderr):  # one worker names the device for all
        start_training()
    shares = np.memmap(Path(folder, "shares"), np.float32, "r+")
    try:
        with store.lock(job.spec.key).acquire(blocking=False):
            if not is_done(job, store, weights):
                carry_out(job, *_shared(folder), store, given, lambda share: shares.put(place, share))
    except Timeout:
        return


@cache
def _shared(folder: Path) -> tuple[Dataset, Card]:
    return joblib.load(Path(folder, "data"))
