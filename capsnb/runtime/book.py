"""Where the book is, its settings files, and its list of pages."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml


def pages() -> list[str]:
    """Every page of the book in order, named from inside `book/`."""
    toc = settings("_toc.yml")
    return [toc["root"], *(chapter["file"] for part in toc["parts"] for chapter in part["chapters"])]


def file_of(page: str) -> str:
    """A page's name with its ending."""
    return f"{page}.ipynb" if (book_folder() / "book" / f"{page}.ipynb").exists() else f"{page}.md"


def copy(target: Path) -> None:
    """Copy the book's pages without its evidence. A file that is there already is left as it is."""
    book = book_folder() / "book"
    for file in book.rglob("*"):
        name = file.relative_to(book)
        wanted = file.is_file() and name.parts[0] != "evidence" and not any(part[0] == "." for part in name.parts)
        if wanted and not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


def settings(name: str) -> dict[str, Any]:
    """A settings file, with paths that start inside `book/`, so that the first page is at the top of the output."""
    return yaml.safe_load(re.sub(r"(?<=[ \[])book/", "", (book_folder() / name).read_text(encoding="utf-8")))


def book_folder() -> Path:
    """The folder that holds `_config.yml`, `_toc.yml` and `book/`: in the installed package, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_book" if (package / "_book").is_dir() else package.parent
