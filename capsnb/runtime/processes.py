"""Worker processes on this machine: forks of this process, or fresh ones."""

import builtins
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from capsnb.runtime.errors import InputError
from capsnb.runtime.files import scratch
from capsnb.runtime.progress import waiting

Item = TypeVar("Item")
Found = TypeVar("Found")
MOST_WORKERS = 4
_FRAMEWORKS = {"tensorflow", "jax", "torch", "onnxruntime"}  # whose own threads a fork would lack
_inherited: list[Callable[[], object]] = []  # in a fork, the work that `in_forks` shares out


def can_fork() -> bool:
    """A fork starts at once, with all that this process has imported and worked out. It isn't always safe."""
    is_alone = threading.active_count() == 1 and not _FRAMEWORKS & sys.modules.keys()
    return sys.platform == "linux" and is_alone and not hasattr(builtins, "__IPYTHON__")  # a worker needs its own shell


class Pool(ProcessPoolExecutor):
    """A process for each core, which first calls `prepare`. A `with` block's end stops any work that is left."""

    def __init__(self, forks: bool, prepare: Callable[[], object]) -> None:
        count = min(joblib.cpu_count(), MOST_WORKERS)
        # Unlike those of `multiprocessing`, loky's fresh processes need no main guard in the user's script.
        context = multiprocessing.get_context("fork") if forks else get_context("loky")
        super().__init__(count, context, _start, (os.getpid(), prepare))
        this, others = multiprocessing.current_process(), set(multiprocessing.active_children())
        is_a_daemon, this.daemon = this.daemon, False  # a daemon may have no children, lest they outlive it
        try:
            for _ in range(count):
                self.submit(int)  # a pool starts its processes when it has work for them
        finally:
            this.daemon = is_a_daemon
        self._workers = [psutil.Process(one.pid) for one in multiprocessing.active_children() if one not in others]

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        for worker in self._workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        self.shutdown()
        if isinstance(error, BrokenExecutor):
            raise InputError("A worker was stopped, perhaps for lack of memory. Free some, and try again.") from None


def in_forks(what: str, function: Callable[[Item], Found], items: Sequence[Item]) -> list[Found]:
    """The function of each item, worked out side by side under the progress bar `what`. Ask `can_fork` first."""
    found: list[Found] = []
    work = [partial(function, item) for item in items]
    prepare = partial(_inherited.extend, work)
    with scratch() as folder, Pool(forks=True, prepare=prepare) as pool, waiting(what, len(work)) as wait:
        for job in [pool.submit(_do_inherited, place, folder) for place in range(len(work))]:
            found.append(pickle.loads(job.result().read_bytes()))
            wait.update(len(found))
    return found


def end_with(parent: int) -> None:
    """A command that is killed can't stop its workers, so each one watches for that."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _start(parent: int, prepare: Callable[[], object]) -> None:
    end_with(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork has its command's handler
    with open(os.devnull, "wb") as nowhere:  # the terminal is the command's
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers fill the cores
    threadpool_limits(1)
    prepare()


def _do_inherited(place: int, folder: Path) -> Path:
    """The result goes by a file. A pool waits for ever on a worker that dies halfway through a long message."""
    found = joblib.wrap_non_picklable_objects(_inherited[place](), keep_wrapper=False)
    (file := folder / str(place)).write_bytes(pickle.dumps(found))
    return file
