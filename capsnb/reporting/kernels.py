"""Run notebooks side by side with papermill. Kernels are reused, since imports take longer than most chapters."""

import json
import logging
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import joblib
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from capsnb.reporting import chapters
from capsnb.runtime.building import Page
from capsnb.runtime.errors import InputError
from capsnb.runtime.files import scratch
from capsnb.specs import Json

Submit = Callable[[Path, Json, Page], Future]  # a notebook, its parameters and its settings
MOST_KERNELS = 4
LONGEST_SOCKET_FOLDER = 90  # characters
# Figures are many small objects, which the collector would otherwise look through too often.
_PREPARE = "import gc; gc.set_threshold(100_000); import capsnb.study, capsnb.display, capsnb.checks"
_OPTIONS = ["--HistoryManager.enabled=False", f"--IPKernelApp.exec_lines={_PREPARE}"]
logging.getLogger("papermill").addHandler(logging.NullHandler())


class Kernel(AsyncKernelManager):
    """Papermill leaves its connection open when it is lent a kernel, so the kernel remembers it."""

    connection: Any = None

    def client(self, **options: Any) -> Any:
        self.connection = super().client(**options)
        return self.connection


@contextmanager
def running() -> Iterator[Submit]:
    """Start kernels, and give a function that queues a notebook for them. Work that is left at the end is stopped."""
    count = min(joblib.cpu_count(), MOST_KERNELS)
    idle: SimpleQueue[Kernel] = SimpleQueue()
    pool = ThreadPoolExecutor(count)

    def run(notebook: Path, parameters: Json, page: Page) -> None:
        kernel = idle.get()
        try:
            execute(kernel, notebook, parameters, page)
        finally:
            idle.put(kernel)

    with ExitStack() as stack:
        stack.callback(pool.shutdown)
        for _ in range(count):
            idle.put(stack.enter_context(_started()))
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        yield lambda *arguments: pool.submit(run, *arguments)


@contextmanager
def _started() -> Iterator[Kernel]:
    """It listens on files where it can, so that no two kernels race for a port."""
    with scratch() as folder:
        variables = {"OMP_NUM_THREADS": "1"} | chapters.environment(folder)  # the kernels fill the cores
        specs = KernelSpecManager(kernel_dirs=[f"{folder}/.jupyter/kernels"])
        on_files = os.name == "posix" and len(str(folder)) < LONGEST_SOCKET_FOLDER
        sockets = {"transport": "ipc", "ip": f"{folder}/k"} if on_files else {}
        kernel = Kernel(kernel_name="python3", kernel_spec_manager=specs, **sockets)
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        run_sync(kernel.start_kernel)(env=variables, extra_arguments=_OPTIONS, cwd=str(folder), **quiet)
        try:
            yield kernel
        finally:
            run_sync(kernel.shutdown_kernel)(now=True)


def execute(kernel: Kernel, notebook: Path, parameters: Json, page: Page) -> None:
    """Run a notebook in place, as a page of a build."""
    import nbformat
    import papermill

    opened = nbformat.read(notebook, as_version=4)
    first = nbformat.v4.new_code_cell(_start_afresh(notebook.parent, page), metadata={"tags": ["remove-cell"]})
    opened.cells.insert(0, first)
    nbformat.write(opened, notebook)
    plain = json.loads(json.dumps(parameters, default=os.fspath))
    options = {"kernel_name": "python3", "progress_bar": False, "request_save_on_cell_execute": False, "km": kernel}
    try:
        papermill.execute_notebook(notebook, notebook, plain, **options)
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        detail = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise RuntimeError(f"The chapter {notebook.stem} failed.\n{detail}") from None
    finally:
        if kernel.connection:
            kernel.connection.stop_channels()


def _start_afresh(folder: Path, page: Page) -> str:
    """A first cell that makes a used kernel as good as new, but for its imports and their caches."""
    return f"""import gc
gc.collect()
gc.freeze()  # what is still alive stays, and needn't be looked through again
%reset -f
import os
os.chdir({str(folder)!r})
from capsnb.runtime import building
building.page = building.{page!r}"""
