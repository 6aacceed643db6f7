"""The book: each chapter on its part of the reference study, and the two reports that go with it."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from capsnb import contents, methods
from capsnb.experiments.plans import STUDIES
from capsnb.papers import reference
from capsnb.reporting import folder, site
from capsnb.reporting.builder import write_report
from capsnb.reporting.pages import append
from capsnb.reporting.steps import Build
from capsnb.study import Study

REPORTS = ("covid", "cifar10")


def build_book(out: str | os.PathLike[str]) -> Path:
    """Write the book into `out`, and return the path of its first page."""
    target, pages = Path(out).expanduser().resolve(), contents.pages()
    folder.check(target, site.top_names(pages) | set(REPORTS))
    shown = {page: reference.shown_in(page) for page in ("index", "data", *methods.chapters_of(STUDIES))}
    digits = Study()
    studies = {page: shown[page].study if page in shown else digits for page in pages}
    with TemporaryDirectory(prefix="capsnb-") as work:
        made = Build(Path(work, "main"), studies, teaching=True)
        made.run_chapters(reference.summary, {page: one.opening for page, one in shown.items() if page != "index"})
        append(made.source / "index.ipynb", made.paper_section())
        html = made.render()
        for name in REPORTS:
            write_report(reference.book_study(name), ["core"], Path(work, name), _warnings(name)).rename(html / name)
        folder.publish(html, target)
    return target / "index.html"


def _warnings(part: str) -> list[str]:
    return [
        "This copy of the data is partial, so these figures can't be compared directly with the paper's. "
        "Nothing here is fit for clinical use.",
        reference.setting(part),
    ]
