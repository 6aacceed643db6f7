"""The book: each chapter on its part of the reference study, and the two reports that go with it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from capsnb import contents, methods
from capsnb.experiments.plans import STUDIES
from capsnb.papers import reference
from capsnb.reporting import folder, site
from capsnb.reporting.builder import write_report
from capsnb.reporting.steps import write_pages
from capsnb.study import Study

REPORTS = ("covid", "cifar10")


def build_book(out: str | os.PathLike[str]) -> Path:
    """Write the book into `out`, and return the path of its first page."""
    target, pages = Path(out).expanduser().resolve(), contents.pages()
    folder.check(target, site.top_names(pages) | set(REPORTS))
    parts = {page: reference.part_of(page) for page in ("index", "data", *methods.chapters_of(STUDIES))}
    digits = Study()
    studies = {page: reference.book_study(parts[page]) if page in parts else digits for page in pages}
    openings = {page: _opening(part) for page, part in parts.items() if page != "index"}
    with TemporaryDirectory(prefix="capsnb-") as work:
        html = write_pages(Path(work, "main"), studies, reference.summary, teaching=True, openings=openings)
        for name in REPORTS:
            write_report(reference.book_study(name), ["core"], Path(work, name), _warnings(name)).rename(html / name)
        folder.publish(html, target)
    return target / "index.html"


def _opening(part: str) -> str:
    return f"{reference.setting(part)} The data: {reference.book_study(part).card.audit['credit']}."


def _warnings(part: str) -> list[str]:
    return [
        "This copy of the data is partial, so these figures can't be compared directly with the paper's. "
        "Nothing here is fit for clinical use.",
        reference.setting(part),
    ]
