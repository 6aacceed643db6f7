"""Copy the chapters, and make this interpreter their kernel."""

import json
import os
import shutil
import sys
from pathlib import Path

from capsnb import runtime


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
