"""Turn an executed notebook into a page that is fit to hand on."""

import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

import nbformat
from nbformat.v4 import new_markdown_cell

from capsnb.display.outputs import MISSING, SAVED, WIDGET
from capsnb.reporting.paper import Exports

EVIDENCE = "evidence-"  # and a check's id: the tag of the cell that shows its evidence
_SOLUTION = {"code_prompt_show": "Show the solution", "code_prompt_hide": "Hide the solution"}
_LINKS = [
    r"\[(?P<text>[^\[\]]*)\]\((?:\.\.?/)?(?P<page>[\w/-]+)(?:\.ipynb|\.md)?(?:#[^)]*)?\)",
    r"\{doc\}`(?:(?P<text>[^`<]*?)\s*<)?/?(?P<page>[\w/-]+)>?`",
]


def tidy(
    path: Path, absent: Collection[str], hide_code: bool, opening: str = "", exports: Exports | None = None
) -> None:
    """Drop parameters, logs and widgets, and unlink `absent` pages. A report also drops the code.

    `opening` is HTML for ahead of the first section. Figures go to `exports`, but not a lesson's, which may be made up.
    """
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.pop("widgets", None)  # their state would load scripts from the network
    cells = [cell for cell in notebook.cells if not _tags(cell) & {"injected-parameters", "remove-cell"}]
    for cell in cells:
        if cell.cell_type == "markdown":
            cell.source = unlinked(cell.source, absent)
        elif cell.cell_type == "code":
            for data in (output.data for output in cell.outputs if SAVED in output.get("data", {})):
                saved = data.pop(SAVED)
                if exports and "lesson" not in _tags(cell):
                    link = f' <a href="{exports.add(**saved)}">PDF</a>'
                    data["text/html"] = data["text/html"].replace("</figcaption>", f"{link}</figcaption>")
            for output in () if hide_code else cell.outputs:
                output.get("data", {}).pop(MISSING, None)
            cell.outputs = [o for o in cell.outputs if o.get("name") != "stderr" and WIDGET not in o.get("data", {})]
            if "hide-cell" in _tags(cell):
                cell.metadata.mystnb = _SOLUTION
            if hide_code:
                cell.metadata.tags = sorted(_tags(cell) - {"hide-input"} | {"remove-input"})
    cells = _with_the_answer_first(cells)
    notebook.cells = _without_empty_sections(cells) if hide_code else cells
    notebook.cells = [one for cell in notebook.cells for one in (*_anchor_cells(cell), cell)]
    if opening:
        first = next((at for at, cell in enumerate(notebook.cells) if _starts_a_section(cell)), len(notebook.cells))
        notebook.cells.insert(first, new_markdown_cell(opening))
    notebook.nbformat_minor = 5  # new cells have ids
    nbformat.write(nbformat.validator.normalize(notebook)[1], path)


def anchors(checks: Iterable[str]) -> str:
    """Where the links to these checks' evidence lead."""
    return "".join(f'<span id="{EVIDENCE}{check}"></span>' for check in checks)


def _anchor_cells(cell: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    checks = sorted(tag.removeprefix(EVIDENCE) for tag in _tags(cell) if tag.startswith(EVIDENCE))
    return [new_markdown_cell(f"<div>{anchors(checks)}</div>")] if checks else []


def drop_lessons(path: Path) -> None:
    """A report holds answers only."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "lesson" not in _tags(cell)]
    nbformat.write(notebook, path)


def append(path: Path, markdown: str) -> None:
    """Add a last cell to a notebook."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(new_markdown_cell(markdown))
    nbformat.write(notebook, path)


def unlinked(markdown: str, absent: Collection[str]) -> str:
    """With plain text in place of links to these pages. HTML, which can hold users' text, is left alone."""
    blocks = markdown.split("\n\n")
    for link in _LINKS:
        unlink = partial(re.sub, link, lambda m: (m["text"] or m["page"]) if m["page"] in absent else m[0])
        blocks = [block if block.startswith("<div") else unlink(block) for block in blocks]
    return "\n\n".join(blocks)


def _with_the_answer_first(cells: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """A chapter that trains as it runs knows its answer late. On the page, that follows the title and the question."""
    answer = [cell for cell in cells if "answer-first" in _tags(cell)]
    others = [cell for cell in cells if "answer-first" not in _tags(cell)]
    after = max([at + 1 for at, cell in enumerate(others) if cell.cell_type == "markdown"][:2], default=0)
    return [*others[:after], *answer, *others[after:]]


def _without_empty_sections(cells: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """Those whose code showed nothing, or only that it had nothing to show."""
    sections: list[list[nbformat.NotebookNode]] = [[]]
    for cell in cells:
        if _starts_a_section(cell):
            sections.append([])
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if MISSING not in output.get("data", {})]
        sections[-1].append(cell)
    first, *others = sections
    kept = [one for one in others if any(cell.get("outputs") for cell in one)]
    return [cell for section in (first, *kept) for cell in section]


def _starts_a_section(cell: nbformat.NotebookNode) -> bool:
    return cell.cell_type == "markdown" and cell.source.startswith("## ")


def _tags(cell: nbformat.NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))
