"""The last section of a first page, which links the files for a paper."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from capsnb.reporting.data_files import file_stems
from capsnb.reporting.first_page import block


@dataclass(frozen=True)
class SavedFigure:
    file: Path  # under a passing name
    title: str
    caption: str


def name_figures(figures: list[SavedFigure], folder: Path) -> dict[str, SavedFigure]:
    """Move the figures into `folder` under names that say what they show, and write their captions beside them."""
    stems = file_stems([re.sub(r"\W+", "-", figure.title.lower()) for figure in figures])
    named = {f"{stem}.pdf": figure for stem, figure in zip(stems, figures, strict=True)}
    for name, figure in named.items():
        figure.file.replace(folder / name)
    captions = (f"{name}\n{figure.title}. {figure.caption}\n" for name, figure in named.items())
    (folder / "captions.txt").write_text("\n".join(captions), encoding="utf-8")
    return named


def section(html: Path, methods: str, figures: dict[str, SavedFigure]) -> str:
    """Save the methods paragraph, and return Markdown that links everything in `paper` and `data`."""
    (html / "paper" / "methods.txt").write_text(methods + "\n", encoding="utf-8")

    def links(files: Iterable[Path]) -> str:
        return " ".join(
            f'<a href="{file.parent.name}/{quote(file.name)}">{escape(file.name)}</a>' for file in sorted(files)
        )

    tables = links(file for file in html.glob("paper/*") if file.suffix != ".pdf")
    rows = f"<p><strong>Each row:</strong> {links(html.glob('data/*'))}</p>" * (html / "data").is_dir()
    listed = "".join(f'<li><a href="paper/{quote(name)}">{escape(one.title)}</a></li>' for name, one in figures.items())
    body = (
        f"<p>{escape(methods)}</p>"
        f'<p><strong>This paragraph and the tables:</strong> {tables} <a href="summary.json">summary.json</a></p>{rows}'
        f"<details><summary>The figures as PDF</summary><ul>{listed}</ul></details>"
    )
    return "## For a paper\n\n" + block(f'<div class="capsnb-paper">{body}</div>')
