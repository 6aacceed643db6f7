"""The steps that a report and the book share: run the chapters, write the summary and render the pages."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from capsnb import methods
from capsnb.reporting import kernels, manuscript, pages, paper, site
from capsnb.reporting.exports import write_tables
from capsnb.reporting.methods import methods_paragraph
from capsnb.reporting.result_tables import result_tables
from capsnb.runtime import book, building
from capsnb.runtime.messages import spells_flags
from capsnb.runtime.progress import waiting
from capsnb.selection import finding_pages
from capsnb.specs import Json
from capsnb.study import Study, saved
from capsnb.training.plans import STUDIES

_READ_THE_SUMMARY = ("index", "claims")
MOST_FRAMES, REPORT_FRAMES, SMOKE_FRAMES = 30, 10, 2  # for each explorer


class Build(ExitStack):
    """A copy of some of the book's pages under `work`, each with its study. Only the book is `teaching`.

    `submit` hands a notebook to a kernel. Use the build in a `with` block, whose end stops Jupyter Book.
    """

    def __init__(self, work: Path, studies: Mapping[str, Study], teaching: bool, submit: kernels.Submit) -> None:
        super().__init__()
        self.studies, self.teaching, self._submit = studies, teaching, submit
        findings = [] if teaching else list(finding_pages(studies["index"]).values())
        self.source, self.html = site.prepare(work, list(studies), teaching, findings)
        # A report's page of claims is another than the one that the chapters mean.
        self._absent = set(book.pages()) - (set(studies) if teaching else set(studies) - {"claims"})
        self._exports = paper.Exports(self.html)
        (self.html / "paper").mkdir(parents=True)
        self._sphinx = self.enter_context(site.started(self.source))

    def read(self, page: str) -> str:
        return (self.source / f"{page}.md").read_text(encoding="utf-8")

    def write(self, page: str, markdown: str) -> None:
        """Put this text in a page's place."""
        (self.source / f"{page}.ipynb").unlink(missing_ok=True)
        (self.source / page).parent.mkdir(exist_ok=True)
        (self.source / f"{page}.md").write_text(pages.unlinked(markdown, self._absent), encoding="utf-8")

    def run_chapters(
        self, summarise: Callable[[], Json], openings: Mapping[str, str] | None = None, of: Sequence[str] = ("core",)
    ) -> Json:
        """Execute the notebooks side by side. Meanwhile, write the summary and the results `of` these studies.

        `openings` are HTML to follow the chapters' first lines.
        """
        notebooks = [page for page in self.studies if (self.source / f"{page}.ipynb").exists()]
        late = [page for page in notebooks if page in _READ_THE_SUMMARY]
        with ExitStack() as stack:
            parameters = {study: stack.enter_context(study.parameters()) for study in set(self.studies.values())}
            wait, ended = stack.enter_context(waiting("Running the chapters", len(notebooks))), count(1)

            def start(page: str) -> Future:
                job = self._start(page, {} if "/" in page else parameters[self.studies[page]])
                job.add_done_callback(lambda _: wait.update(next(ended)))
                return job

            jobs = [start(page) for page in notebooks if page not in late]
            summary = summarise()
            text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)
            (self.html / "summary.json").write_text(text, encoding="utf-8")
            self._write_results(summary, of)
            for job in as_completed([*jobs, *map(start, late)]):
                job.result()
        for page in notebooks:
            opening = (openings or {}).get(page, "")
            pages.tidy(self.source / f"{page}.ipynb", self._absent, not self.teaching, opening, self._exports)
        return summary

    def paper_section(self) -> str:
        """The first page's last section."""
        return paper.section(self.html, self._methods, self._exports.figures)

    def start_rendering(self) -> None:
        """Let `render`'s work go on beside other work. The pages must be final."""
        site.go(self._sphinx)

    def render(self) -> Path:
        """Build the HTML, and return its folder."""
        with waiting("Writing the pages"):
            site.render(self.source, self._sphinx)
        return self.html

    def _write_results(self, summary: Json, studies: Sequence[str]) -> None:
        study, folder = self.studies["index"], self.html / "paper"
        self._methods, tables = methods_paragraph(study, studies[0]), result_tables(study, studies)
        write_tables(summary, folder, tables)
        figures = manuscript.draw_curves(study, folder) if "core" in studies else {}
        self._exports.figures |= {f"paper/{name}.pdf": words for name, words in figures.items()}
        (folder / "results.tex").write_text(manuscript.text(self._methods, tables, figures), encoding="utf-8")

    def _start(self, page: str, parameters: Json) -> Future:
        """A chapter's findings are judged here, once, for its page and for the summary."""
        work = self.source.parent
        if not self.teaching:
            pages.drop_lessons(self.source / f"{page}.ipynb")
        if page in methods.chapters_of(STUDIES):
            judged = methods.findings_of(page, self.studies[page])
            saved.put_findings(
                Path(parameters["dataset"]),
                page,
                judged if self.teaching else [one for one in judged if one.is_an_answer],
            )
        frames = MOST_FRAMES if self.teaching else REPORT_FRAMES
        settings = building.Page(
            frames=SMOKE_FRAMES if self.studies["index"].profile.name == "smoke" else frames,
            figures=str(self.html / f"{page}-figures"),
            paper="" if "/" in page else str(work / page),
            summary=str(self.html / "summary.json") if page in _READ_THE_SUMMARY else "",
            as_flags=spells_flags(),
        )
        return self._submit(self.source / f"{page}.ipynb", parameters, settings)


def current_summary(study: Study) -> Json:
    """What `summary.json` holds: the build's own copy, or else a new one for the studies that are at hand."""
    return built_summary() or study.summary(study.studies)


def built_summary() -> Json | None:
    """The summary of the build that is running this notebook, if one is."""
    path = building.page and building.page.summary
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else None
