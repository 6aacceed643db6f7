"""Copy the chapters, and run them with this interpreter as their kernel."""

import json
import os
import re
import shutil
import sys
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from joblib.externals import loky

from capsnb import runtime
from capsnb.errors import InputError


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
    """Processes for `execute`. Each serves many chapters, since importing papermill takes longer than some of them."""
    return loky.ProcessPoolExecutor(count)


def execute(notebook: Path, parameters: dict[str, Any], variables: dict[str, str]) -> None:
    """Run a notebook in place with papermill. Call it in one of the `runners`, whose environment it replaces."""
    import papermill

    os.environ.clear()
    os.environ.update(variables)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stderr.fileno())  # the kernel's log lines are not for the user
    plain = json.loads(json.dumps(parameters, default=os.fspath))
    options = {"kernel_name": "python3", "progress_bar": False, "request_save_on_cell_execute": False}
    try:
        papermill.execute_notebook(notebook, notebook, plain, cwd=notebook.parent, **options)
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        detail = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise RuntimeError(f"The chapter {notebook.stem} failed.\n{detail}") from None
