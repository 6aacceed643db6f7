"""The last section of a first page, which links the files for a paper."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from urllib.parse import quote

from capsnb.reporting import latex
from capsnb.reporting.first_page import block
from capsnb.runtime.files import file_stems


@dataclass
class Exports:
    """The figures as PDF, under names that say what they show. Those with pictures of cases stay out of `paper`."""

    html: Path
    figures: dict[str, tuple[str, str]] = field(default_factory=dict)  # each file's title and caption, by its path

    def add(self, file: str, title: str, caption: str, is_private: bool) -> str:
        """Move a figure here, and return its address."""
        taken = [Path(path).stem for path in self.figures]
        name = file_stems([*taken, re.sub(r"\W+", "-", title.lower())])[-1]
        path = f"{'pictures' if is_private else 'paper'}/{name}.pdf"
        (self.html / path).parent.mkdir(exist_ok=True)
        Path(file).replace(self.html / path)
        self.figures[path] = title, caption
        return quote(path)


def section(html: Path, methods: str, figures: dict[str, tuple[str, str]], data: Iterable[str]) -> str:
    """Save the methods paragraph and the captions, and return Markdown that links everything in `paper`, and `data`."""
    public = {Path(path).name: words for path, words in figures.items() if path.startswith("paper/")}
    captions = (f"{name}\n{title}. {caption}\n" for name, (title, caption) in public.items())
    (html / "paper" / "captions.txt").write_text("\n".join(captions), encoding="utf-8")
    (html / "paper" / "methods.txt").write_text(methods + "\n", encoding="utf-8")
    (html / "paper" / "methods.tex").write_text(latex.escaped(methods) + "\n", encoding="utf-8")

    def links(files: Iterable[Path]) -> str:
        return " ".join(
            f'<a href="{quote(path.as_posix())}">{escape("/".join(path.parts[1:]))}</a>'
            for path in sorted(file.relative_to(html) for file in files)
        )

    tables = links(file for file in html.glob("paper/*") if file.suffix != ".pdf")
    rows = links(html / "data" / name for name in data)
    rows = rows and f"<details><summary>Each row, as CSV</summary><p>{rows}</p></details>"
    listed = "".join(f'<li><a href="{quote(name)}">{escape(title)}</a></li>' for name, (title, _) in figures.items())
    body = (
        f"<p>{escape(methods)}</p>"
        '<p><a href="paper/results.tex"><strong>results.tex</strong></a> is a results section with this paragraph, '
        "the main tables and the curves. It compiles as it is, inside <code>paper</code>.</p>"
        f'<p><strong>Each table by itself:</strong> {tables} <a href="summary.json">summary.json</a></p>{rows}'
        f"<details><summary>The figures as PDF</summary><ul>{listed}</ul></details>"
    )
    return "## For a paper\n\n" + block(f'<div class="capsnb-paper">{body}</div>')
