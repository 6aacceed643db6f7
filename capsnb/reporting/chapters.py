"""Copy the chapters, and run them with this interpreter as their kernel."""

import atexit
import json
import os
import re
import shutil
import sys
from concurrent.futures import Executor
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from joblib.externals import loky

from capsnb import runtime
from capsnb.errors import InputError

_HIDDEN = {"tags": ["remove-cell"]}


def copy(target: Path) -> None:
    """Copy the book's pages without its evidence. A file that is there already is left as it is."""
    book = runtime.book_folder() / "book"
    for file in book.rglob("*"):
        name = file.relative_to(book)
        wanted = file.is_file() and name.parts[0] != "evidence" and not any(part[0] == "." for part in name.parts)
        if wanted and not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


def environment(folder: Path) -> dict[str, str]:
    """Variables under which Jupyter's `python3` kernel is this interpreter, whichever one is registered."""
    spec = folder / ".jupyter" / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Python 3", "language": "python"}))
    variables = dict(os.environ)
    variables["JUPYTER_PATH"] = os.pathsep.join(filter(None, [str(spec.parents[2]), os.environ.get("JUPYTER_PATH")]))
    for name in ("CAPSNB_DATA", "CAPSNB_CACHE"):  # kernels start in another folder
        if variables.get(name):
            variables[name] = str(Path(variables[name]).expanduser().resolve())
    return variables


def runners(count: int) -> Executor:
    """Processes for `execute`. Each keeps one kernel, since starting and importing take longer than most chapters."""
    return loky.ProcessPoolExecutor(count)


def execute(notebook: Path, parameters: dict[str, Any], variables: dict[str, str]) -> None:
    """Run a notebook in place with papermill. Call it in one of the `runners`, whose environment it replaces."""
    import nbformat
    import papermill

    opened = nbformat.read(notebook, as_version=4)
    opened.cells.insert(0, nbformat.v4.new_code_cell(_start_afresh(notebook.parent, variables), metadata=_HIDDEN))
    nbformat.write(opened, notebook)
    os.environ.clear()
    os.environ.update(variables)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stderr.fileno())  # the kernel's log lines are not for the user
    plain = json.loads(json.dumps(parameters, default=os.fspath))
    options = {"kernel_name": "python3", "progress_bar": False, "request_save_on_cell_execute": False, "km": _kernel()}
    try:
        papermill.execute_notebook(notebook, notebook, plain, cwd=notebook.parent, **options)
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        detail = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise RuntimeError(f"The chapter {notebook.stem} failed.\n{detail}") from None


def _start_afresh(folder: Path, variables: dict[str, str]) -> str:
    """A first cell that makes a used kernel as good as new, but for its imports and their caches."""
    ours = {name: value for name, value in variables.items() if name.startswith("CAPSNB_")}
    return f"""%reset -f
import os
os.chdir({str(folder)!r})
for name in [name for name in os.environ if name.startswith("CAPSNB_")]:
    del os.environ[name]
os.environ.update({ours!r})"""


@cache
def _kernel() -> Any:
    """This process's kernel. It starts with the first notebook, and listens on files where it can, not on ports."""
    from jupyter_client.manager import AsyncKernelManager
    from jupyter_core.utils import run_sync

    folder = mkdtemp(prefix="capsnb-")
    sockets = {"transport": "ipc", "ip": f"{folder}/k"} if os.name == "posix" and len(folder) < 90 else {}
    manager = AsyncKernelManager(kernel_name="python3", **sockets)

    def stop() -> None:
        if manager.has_kernel:
            run_sync(manager.shutdown_kernel)(now=True)
        shutil.rmtree(folder, ignore_errors=True)

    atexit.register(stop)
    return manager
