"""The strict Jupyter Book build."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import yaml

from capsnb.runtime import book

_WAIT_AND_BUILD = """
import atexit, gc, importlib, json, os
gc.set_threshold(100_000)  # a page is many small objects
atexit.register(gc.freeze)  # which needn't be looked through on the way out
import jupyter_book.sphinx, myst_nb.sphinx_ext, sphinx_book_theme, sphinxcontrib.bibtex
from sphinx.application import builtin_extensions
for extension in builtin_extensions:
    importlib.import_module(extension)
from jupyter_book.cli.main import main
os.chdir(json.loads(input()))
main()
"""
_ALWAYS = [
    "summary.json",
    "paper",
    "pictures",
    "_static",
    "search.html",
    "searchindex.js",
    "genindex.html",
    "objects.inv",
]


def top_names(pages: list[str]) -> set[str]:
    """The files and folders that a build of these pages puts at the top of its output."""
    return {*_ALWAYS, *(f"{page}{end}".split("/")[0] for page in pages for end in (".html", "-figures"))}


def prepare(work: Path, pages: list[str], teaching: bool, findings: Sequence[str] = ()) -> tuple[Path, Path]:
    """Copy the book with only `pages` in its contents. Return the copy, and the folder that its HTML will go to.

    `findings` are further pages, which get a part of their own.
    """
    source, toc, config = work / "book", book.settings("_toc.yml"), book.settings("_config.yml")
    book.copy(source)
    for part in toc["parts"]:
        part["chapters"] = [chapter for chapter in part["chapters"] if chapter["file"] in pages]
    toc["parts"].insert(0, {"caption": "Each finding", "chapters": [{"file": page} for page in findings]})
    toc["parts"] = [part for part in toc["parts"] if part["chapters"]]
    if not teaching:
        config["title"] = "Evaluation report"
        config["sphinx"]["config"]["html_theme_options"]["secondary_sidebar_items"] = {"**": ["page-toc"], "index": []}
    (source / "_toc.yml").write_text(yaml.safe_dump({key: value for key, value in toc.items() if value}))
    (source / "_config.yml").write_text(yaml.safe_dump(config))
    return source, source / "_build" / "html"


class Renderer(subprocess.Popen):
    """Jupyter Book, which does its imports at once, and then waits for one book. A `with` block's end stops it."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _WAIT_AND_BUILD, "build", ".", "-W", "--keep-going", "-q"]
        super().__init__(command, bufsize=0, stdin=PIPE, stdout=DEVNULL, stderr=PIPE)

    def __exit__(self, *problem: Any) -> None:
        self.kill()
        super().__exit__(*problem)

    def start(self, source: Path) -> None:
        """Build the HTML, and don't wait for it."""
        assert self.stdin is not None
        self._source = source
        with suppress(BrokenPipeError):  # it has failed already, and `finish` will say why
            self.stdin.write(f"{json.dumps(str(source))}\n".encode())

    def finish(self) -> None:
        """Any warning is a failure."""
        _, errors = self.communicate()
        if self.returncode:
            raise RuntimeError("The pages failed to build.\n" + errors.decode(errors="replace"))
        for file in self._source.glob("_build/html/_static/**/*.map"):  # source maps, which are half of the theme
            file.unlink()
