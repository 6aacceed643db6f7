"""Turn an executed notebook into a page that is fit to hand on."""

import itertools
import re
from collections.abc import Collection, Iterator
from html import escape
from pathlib import Path
from urllib.parse import quote

import nbformat
from nbformat.v4 import new_markdown_cell

_WIDGET = "application/vnd.jupyter.widget-view+json"
_SOLUTION = {"code_prompt_show": "Show the solution", "code_prompt_hide": "Hide the solution"}
_LINKS = [
    r"\[(?P<text>[^\[\]]*)\]\((?:\./)?(?P<page>[\w/-]+)(?:\.ipynb|\.md)?(?:#[^)]*)?\)",
    r"\{doc\}`(?:(?P<text>[^`<]*?)\s*<)?/?(?P<page>[\w/-]+)>?`",
]


def tidy(path: Path, absent: Collection[str], fold: bool, ending: str = "", opening: str = "") -> None:
    """Drop parameters, logs and widgets, and unlink `absent` pages. A report folds lessons and drops the other code."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.pop("widgets", None)  # their state would load scripts from the network
    cells = [cell for cell in notebook.cells if not _tags(cell) & {"injected-parameters", "remove-cell"}]
    for cell in cells:
        if cell.cell_type == "markdown":
            for link in _LINKS:
                cell.source = re.sub(
                    link, lambda m: (m["text"] or m["page"]) if m["page"] in absent else m[0], cell.source
                )
        elif cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if o.get("name") != "stderr" and _WIDGET not in o.get("data", {})]
            if "hide-cell" in _tags(cell):
                cell.metadata.mystnb = _SOLUTION
            if fold and not _tags(cell) & {"lesson", "hide-cell"}:
                cell.metadata.tags = sorted(_tags(cell) | {"remove-input"})
    notebook.cells = list(_folded(cells)) if fold else cells
    if opening:
        notebook.cells.insert(1, new_markdown_cell(f'<p class="capsnb-setting">{escape(opening)}</p>'))
    if ending:
        notebook.cells.append(new_markdown_cell(ending))
    notebook.nbformat_minor = 5  # new cells have ids
    nbformat.write(nbformat.validator.normalize(notebook)[1], path)


def paper_links(folder: Path, methods: str, pages: list[str]) -> str:
    """Save the methods paragraph, and return the first page's last section, which links everything in `folder`."""
    (folder / "methods.txt").write_text(methods + "\n", encoding="utf-8")

    def links(files: list[Path]) -> str:
        files = sorted(files, key=lambda file: (len(file.name) * (file.suffix == ".pdf"), file.name))
        return " ".join(f'<a href="paper/{quote(file.name)}">{escape(file.name)}</a>' for file in files)

    figures = " ".join(links(list(folder.glob(f"{page}-*.pdf"))) for page in pages if "/" not in page)
    tables = links([file for file in folder.iterdir() if file.suffix != ".pdf"])
    return (
        '## For a paper\n\n<div class="capsnb capsnb-paper tex2jax_ignore mathjax_ignore">'
        f"<p>{escape(' '.join(methods.split()))}</p>"
        f'<p><strong>This paragraph and the tables:</strong> {tables} <a href="summary.json">summary.json</a></p>'
        f"<details><summary>Each chapter's figures as PDF</summary><p>{figures}</p></details></div>"
    )


def _folded(cells: list[nbformat.NotebookNode]) -> Iterator[nbformat.NotebookNode]:
    """Put each stretch of lesson cells in a closed `details` element. Headings stay out, so none spans two sections."""
    pieces = (piece for cell in cells for piece in _split_at_headings(cell))
    for lesson, stretch in itertools.groupby(pieces, key=lambda cell: "lesson" in _tags(cell)):
        if lesson:
            yield new_markdown_cell('<details class="capsnb-lesson"><summary>Show the lesson</summary>')
        yield from stretch
        if lesson:
            yield new_markdown_cell("</details>")


def _split_at_headings(cell: nbformat.NotebookNode) -> Iterator[nbformat.NotebookNode]:
    if cell.cell_type != "markdown" or "lesson" not in _tags(cell):
        yield cell
        return
    start, text = 0, cell.source
    # A fenced block is matched only to be passed over: a comment in it is no heading.
    matches = re.finditer(r"^(```+)[\s\S]*?^\1|(?P<heading>(?:^\(\S+\)=\n+)?^#+ .*)", text, re.MULTILINE)
    for heading in [*(match for match in matches if match["heading"]), None]:
        if body := text[start : heading.start() if heading else None].strip():
            yield new_markdown_cell(body, metadata={"tags": ["lesson"]})
        if heading:
            yield new_markdown_cell(heading[0])
            start = heading.end()


def _tags(cell: nbformat.NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", []))
