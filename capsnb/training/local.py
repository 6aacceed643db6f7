"""Make runs side by side in processes on this machine, which write straight to the store."""

import gc
import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import redirect_stderr
from dataclasses import replace
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from filelock import Timeout
from joblib.externals import loky

from capsnb.data import Dataset
from capsnb.errors import InputError
from capsnb.evidence import Card
from capsnb.runtime import import_keras
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.training.job import carry_out, is_done
from capsnb.training.meter import Meter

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
    given: Mapping[str, Any],
    meter: Meter,
    workers: int,
    weights: bool,
) -> None:
    """Runs that another command is making are left to it. Unlike `multiprocessing`, loky needs no main guard."""
    jobs = sorted(jobs, key=meter.weights.__getitem__, reverse=True)  # the longest first
    threads = str(max(1, joblib.cpu_count() // workers))
    limits = {"TF_NUM_INTRAOP_THREADS": threads, "TF_NUM_INTEROP_THREADS": "1", "OMP_NUM_THREADS": threads}
    with TemporaryDirectory(prefix="capsnb-", ignore_cleanup_errors=True) as folder:
        joblib.dump((data, card), Path(folder, "data"))
        shares = np.memmap(Path(folder, "shares"), np.float32, "w+", shape=max(len(jobs), 1))

        def make(pool: Executor, tasks: Mapping[int, Job]) -> None:
            running = {}
            for (place, job), nice in zip(tasks.items(), niceness(len(tasks), workers), strict=True):
                model = given.get(job.spec.model.name)
                running[pool.submit(_task, job, place, folder, store, model, weights, nice)] = place
            while running:
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    job = jobs[running.pop(future)]
                    future.result()
                    if is_done(job, store, weights):
                        meter.finish(job)
                for place in running.values():
                    meter.advance(jobs[place], float(shares[place]))

        for _ in range(ATTEMPTS):
            pool = loky.ProcessPoolExecutor(workers, initializer=_start_worker, env=limits | KEEP_MEMORY)
            try:
                make(pool, {place: _untimed(job) for place, job in enumerate(jobs) if job not in meter.finished})
                for place, job in enumerate(jobs):
                    make(pool, {} if job in meter.finished else {place: job})
                pool.shutdown()
                return
            except loky.BrokenProcessPool:
                continue
            finally:
                pool.shutdown(kill_workers=True)
    raise InputError("Workers keep dying. Give them more memory or use fewer, then run the command again to carry on.")


def niceness(runs: int, workers: int) -> list[int]:
    """For each run, the longest first: how far its priority is lowered.

    Where all start at once on too few cores, the shortest share in pairs. The longest then isn't left to finish alone.
    """
    alone = 2 * joblib.cpu_count() - runs
    return [3 if runs <= workers and 0 < alone <= place else 0 for place in range(runs)]


def _untimed(job: Job) -> Job:
    """Without the probe of latency, which waits until the machine is quiet. That needs weights in the store."""
    return job if job.spec.model.own else replace(job, probes=tuple(name for name in job.probes if name != "size"))


def _start_worker() -> None:
    """TensorFlow's objects live as long as the worker. Looking through them for garbage takes seconds."""
    gc.disable()
    import_keras()
    gc.freeze()
    gc.enable()


def _task(job: Job, place: int, folder: str, store: Store, given: Any, weights: bool, nice: int) -> None:
    from capsnb.nets.backend import start_training

    if os.name == "posix":
        os.nice(nice)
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
def _shared(folder: str) -> tuple[Dataset, Card]:
    return joblib.load(Path(folder, "data"))
