"""The chapters as notebooks to work in: the copy that `capsnb lab` opens, and those that the book offers."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from capsnb import methods
from capsnb.display.outputs import WIDGET
from capsnb.reporting import chapters
from capsnb.runtime import book
from capsnb.runtime.book import book_folder
from capsnb.runtime.errors import InputError
from capsnb.specs import Json
from capsnb.study.parameters import LAB_DATA, TYPED_IN, YOUR_OPTIONS

UPLOAD_BYTES = 100 * 2**20
_YOUR_DATA = f'{YOUR_OPTIONS} go here, such as: dataset = "my folder". The folded cell above lists them all.'
_OWN_DATA = "*This chapter brings its own data, so it doesn't use any that you give to `capsnb lab`.*"
OWN_DATA = "own-data"  # the tag of such a chapter's set-up
_STARTING = 'print("The next cell loads capsnb, which can take half a minute.")'
_HINT = "<p><em>Run the cells to bring the controls back.</em></p>"


def launch(folder: Path, options: Sequence[str], data: Json) -> None:
    """Serve a working copy until JupyterLab is shut down. `options` are JupyterLab's, and `data` is every chapter's."""
    _check_widgets()
    working_copy(folder)
    os.environ.update(chapters.environment(folder) | {TYPED_IN: str(Path.cwd()), LAB_DATA: json.dumps(data)})
    from jupyterlab.labapp import LabApp

    ours = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.root_dir": folder,
        "ServerApp.tornado_settings": {"websocket_max_message_size": UPLOAD_BYTES},
        "ContentsManager.pre_save_hook": f"{__name__}.drop_widgets",
        "LabApp.default_url": "/lab/tree/index.ipynb",
    }
    LabApp.launch_instance([*(f"--{name}={value}" for name, value in ours.items()), *options])


def working_copy(folder: Path) -> None:
    """Copy the book without its evidence. A file that is there already is left as it is."""
    for page in book.pages():
        if book.file_of(page).endswith(".ipynb") and not os.path.lexists(target := folder / f"{page}.ipynb"):
            target.parent.mkdir(parents=True, exist_ok=True)
            nbformat.write(for_students(page), target)
    for name, plain_page in {"bibliography.md": _bibliography, "reference/api.md": _api}.items():
        if not os.path.lexists(target := folder / name):
            target.write_text(plain_page(), encoding="utf-8")
    book.copy(folder)


def for_students(page: str, install: str = "", parameters: Json | None = None) -> NotebookNode:
    """A chapter with room for answers, its solutions folded, and a way on. `install` is a cell to go first."""
    notebook = nbformat.read(book_folder() / "book" / f"{page}.ipynb", as_version=4)
    title, *cells = notebook.cells
    first = [new_code_cell(install)] if install else []
    if "parameters" in cells[0].metadata.get("tags", ()):
        cells[0].metadata = {"jupyter": {"source_hidden": True}}
        lines = [f"{name} = {value!r}" for name, value in (parameters or {}).items()]
        own = new_code_cell("\n".join([_YOUR_DATA, *lines, _STARTING]), metadata={"tags": ["parameters"]})
        if any(OWN_DATA in cell.metadata.get("tags", ()) for cell in cells):
            cells[0].metadata.tags = ["parameters"]
            own = new_markdown_cell(_OWN_DATA)
        cells.insert(1, own)  # papermill puts its parameters after the cell with that tag
    way_on = _contents() if page == "index" else _next(page)
    notebook.cells = [title, *first, *(new for cell in cells for new in _folded(cell)), new_markdown_cell(way_on)]
    notebook.nbformat_minor = 5  # new cells have ids
    return nbformat.validator.normalize(notebook)[1]


def drop_widgets(model: Json, **_: object) -> None:
    """Jupyter calls this before it saves. A widget would reopen as an error, so its picture is saved in its place."""
    cells = model["content"]["cells"] if model["type"] == "notebook" else []
    for output in (output for cell in cells for output in cell.get("outputs", ())):
        data = output.get("data", {})
        if 'class="capsnb' in (html := "".join(data.get("text/html", ""))) and data.pop(WIDGET, None):
            data["text/html"] = _HINT + html


def _check_widgets() -> None:
    """We allow ipywidgets 7 for Colab's sake. pip may pair it with a JupyterLab extension that draws only version 8."""
    if version("ipywidgets").startswith("7.") and not version("jupyterlab_widgets").startswith("1."):
        raise InputError("This JupyterLab can't draw the controls of ipywidgets 7. Run: pip install -U ipywidgets")


def _folded(cell: NotebookNode) -> Iterator[NotebookNode]:
    """JupyterLab ignores the book's tags. A solution becomes text, so that running every cell gives nothing away."""
    tags = cell.metadata.get("tags", ())
    if "hide-cell" in tags:
        yield new_code_cell("# Your answer\n")
        solution = f"```python\n{cell.source}\n```\n\nRun it in the cell above to see the answer."
        yield new_markdown_cell(f"<details><summary>Show the solution</summary>\n\n{solution}\n\n</details>")
        return
    if {"hide-input", "remove-input"} & set(tags):
        cell.metadata.jupyter = {"source_hidden": True}
    yield cell


def _bibliography() -> str:
    """In plain Markdown, since only Sphinx can fill in the book's own page."""
    from pybtex import format_from_file

    entries = format_from_file(book_folder() / "book" / "references.bib", "plain", output_backend="markdown")
    return "# Bibliography\n\n" + entries.replace("\n[", "\n\n[")


def _api() -> str:
    """Likewise. It names each part, whose help is then one line of Python away."""

    def listed(block: re.Match[str]) -> str:
        return "\n".join(f"- `{name}`" for name in re.findall(r"auto\w+:: (\S+)", block[0]))

    page = (book_folder() / "book" / "reference" / "api.md").read_text(encoding="utf-8")
    page = re.sub(r"```\{eval-rst\}.*?```", listed, page, flags=re.DOTALL)
    page = re.sub("<!--.*-->", "\n".join(f"- `capsnb.methods.{name}`" for name in methods.__all__), page)
    return page.replace(
        "\n\n## ", '\n\nFor the whole of any entry, run a cell such as `help("capsnb.Study")`.\n\n## ', 1
    )


def _contents() -> str:
    parts = book.settings("_toc.yml")["parts"]
    lines = (f"- **{part['caption']}** {' · '.join(_link(one['file']) for one in part['chapters'])}" for part in parts)
    return "\n".join(["## Contents", "", *lines])


def _next(page: str) -> str:
    pages, up = book.pages(), "../" * page.count("/")
    return f"---\n**Next:** {_link(pages[pages.index(page) + 1], up)} · [Contents]({up}index.ipynb#Contents)"


def _link(page: str, up: str = "") -> str:
    file = book.file_of(page)
    heading = re.search(r'(?:^|")# ([^"\\\n]+)', (book_folder() / "book" / file).read_text(encoding="utf-8"))
    return f"[{heading[1] if heading else page}]({up}{file})"
