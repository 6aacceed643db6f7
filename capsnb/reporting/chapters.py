"""Copy the chapters, and run them with this interpreter as their kernel."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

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


def execute(notebook: Path, parameters: dict[str, Any], variables: dict[str, str]) -> None:
    """Run a notebook in place with papermill."""
    settings = notebook.with_suffix(".parameters")
    settings.write_text(json.dumps(parameters, ensure_ascii=False, default=os.fspath), encoding="utf-8")
    command = [sys.executable, "-X", "utf8", "-m", "papermill", notebook.name, notebook.name, "-f", settings.name]
    command += ["--kernel", "python3", "--no-progress-bar", "--no-request-save-on-cell-execute"]
    done = subprocess.run(command, cwd=notebook.parent, env=variables, capture_output=True, check=False)
    if not done.returncode:
        return
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    errors = [output for cell in cells for output in cell.get("outputs", []) if output["output_type"] == "error"]
    if errors and errors[0]["ename"] == InputError.__name__:
        raise InputError(errors[0]["evalue"])
    detail = "\n".join(errors[0]["traceback"]) if errors else done.stderr.decode(errors="replace")
    raise RuntimeError(f"The chapter {notebook.stem} failed.\n" + re.sub(r"\x1b\[[\d;]*m", "", detail))
