"""The book: each chapter on its part of the reference study, and the two reports that go with it."""

import os
from html import escape
from pathlib import Path

from threadpoolctl import threadpool_limits

from capsnb import methods
from capsnb.papers import reference
from capsnb.reporting import downloads, folder, site
from capsnb.reporting.builder import write_report
from capsnb.reporting.pages import append
from capsnb.reporting.steps import Build
from capsnb.reporting.workers import Workers
from capsnb.runtime import book
from capsnb.runtime.files import scratch
from capsnb.study import Study
from capsnb.training.plans import STUDIES

REPORTS = ("covid", "cifar10")
_BACK = '<a href="../reports.html">← Back to the book</a>'


def build_book(out: str | os.PathLike[str]) -> Path:
    """Write the book into `out`, and return the path of its first page."""
    target, pages = Path(out).expanduser().resolve(), book.pages()
    folder.check(target, site.top_names(pages) | {*REPORTS, downloads.FOLDER})
    shown = {page: reference.shown_in(page) for page in ("index", "data", *methods.chapters_of(STUDIES))}
    digits = Study()
    studies = {page: shown[page].study if page in shown else digits for page in pages}
    with scratch() as work, threadpool_limits(1), Workers() as workers:  # which need the other cores
        made = Build(Path(work, "main"), studies, teaching=True, workers=workers)
        chapters = [page for page in pages[1:] if "/" not in page and book.file_of(page).endswith(".ipynb")]
        openings = {
            page: downloads.offer(page, made.html, shown[page].parameters if page in shown else {}) for page in chapters
        }
        for page in shown.keys() & openings.keys():
            openings[page] += f'<p class="capsnb-setting">{escape(shown[page].opening)}</p>'
        with made.running_chapters(openings):
            made.write_summary(reference.summary())
        append(made.source / "index.ipynb", made.paper_section())
        made.start_rendering()
        reports = {
            name: write_report(reference.book_study(name), ["core"], Path(work, name), workers, _warnings(name), _BACK)
            for name in REPORTS
        }
        html = made.rendered()
        for name, report in reports.items():
            report.rename(html / name)
        folder.publish(html, target)
    return target / "index.html"


def _warnings(part: str) -> list[str]:
    return [
        "This copy of the data is partial, so these figures can't be compared directly with the paper's. "
        "Nothing here is fit for clinical use.",
        reference.setting(part),
    ]
