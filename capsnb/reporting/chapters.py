"""Make this interpreter the chapters' kernel, and give them their parameters."""

import json
import os
import sys
from pathlib import Path

import nbformat

from capsnb.options import parameter_cell
from capsnb.runtime.book import book_folder
from capsnb.runtime.files import absolute_folders


def environment(folder: Path) -> dict[str, str]:
    """Variables under which Jupyter's `python3` kernel is this interpreter, whichever one is registered."""
    spec = folder / ".jupyter" / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Python 3", "language": "python"}))
    variables = os.environ | absolute_folders()
    variables["JUPYTER_PATH"] = os.pathsep.join(filter(None, [str(spec.parents[2]), os.environ.get("JUPYTER_PATH")]))
    return variables


def write_parameters() -> None:
    """Give every chapter the cell of parameters that the options make."""
    for path in (book_folder() / "book").glob("*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        notebook.cells[1].source = parameter_cell()
        nbformat.write(notebook, path)
