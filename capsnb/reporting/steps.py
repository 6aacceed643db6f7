"""The steps that a report and the book share: run the chapters, write the summary and render the pages."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from pathlib import Path

from capsnb import methods
from capsnb.reporting import finding_page, kernels, manuscript, pages, paper, site
from capsnb.reporting.data_files import finding_folders, write_data
from capsnb.reporting.exports import write_tables
from capsnb.reporting.methods import methods_paragraph
from capsnb.reporting.result_tables import result_tables
from capsnb.reporting.workers import Workers, opened
from capsnb.runtime import book, building
from capsnb.runtime.messages import spells_flags
from capsnb.runtime.progress import waiting
from capsnb.selection import best_model, finding_pages
from capsnb.specs import Json
from capsnb.study import Study
from capsnb.training.plans import STUDIES
from capsnb.verdicts import Finding

_READ_THE_SUMMARY = ("index", "claims")
MOST_FRAMES, REPORT_FRAMES, SMOKE_FRAMES = 30, 10, 2  # for each explorer


class Build:
    """A copy of some of the book's pages under `work`, each with its study. Only the book is `teaching`."""

    def __init__(self, work: Path, studies: Mapping[str, Study], teaching: bool, workers: Workers) -> None:
        self.studies, self.teaching, self._workers, self._renderer = studies, teaching, workers, workers.renderer()
        self._findings = {} if teaching else finding_pages(studies["index"])
        self.source, self.html = site.prepare(work, list(studies), teaching, list(self._findings.values()))
        # A report's page of claims is another than the one that the chapters mean.
        self._absent = set(book.pages()) - (set(studies) if teaching else set(studies) - {"claims"})
        self._exports = paper.Exports(self.html)
        (self.html / "paper").mkdir(parents=True)
        self._parameters = workers.share(set(studies.values()))

    def read(self, page: str) -> str:
        return (self.source / f"{page}.md").read_text(encoding="utf-8")

    def write(self, page: str, markdown: str) -> None:
        """Put this text in a page's place."""
        (self.source / f"{page}.ipynb").unlink(missing_ok=True)
        (self.source / page).parent.mkdir(exist_ok=True)
        (self.source / f"{page}.md").write_text(pages.unlinked(markdown, self._absent), encoding="utf-8")

    @contextmanager
    def running_chapters(self, openings: Mapping[str, str]) -> Iterator[None]:
        """Run the notebooks and make the findings' pages, beside the block's work. That must call `write_summary`.

        `openings` are HTML to follow the chapters' first lines.
        """
        notebooks = [page for page in self.studies if (self.source / f"{page}.ipynb").exists()]
        with waiting("Running the chapters", len(notebooks) + len(self._findings)) as wait:
            jobs = [self._start(page) for page in notebooks if page not in _READ_THE_SUMMARY]
            drawn = {page: self._start_finding(finding, page) for finding, page in self._findings.items()}
            yield
            jobs += [self._start(page) for page in notebooks if page in _READ_THE_SUMMARY]
            for ended, job in enumerate(as_completed([*jobs, *drawn.values()]), 1):
                job.result()
                wait.update(ended)
        for page, job in drawn.items():
            self.write(page, job.result())
        for page in notebooks:
            opening = openings.get(page, "")
            pages.tidy(self.source / f"{page}.ipynb", self._absent, not self.teaching, opening, self._exports)

    def write_summary(self, summary: Json, studies: Sequence[str] = ("core",)) -> None:
        """And the tables, curves and results section of these studies."""
        text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False)
        (self.html / "summary.json").write_text(text, encoding="utf-8")
        study, folder = self.studies["index"], self.html / "paper"
        self._methods, tables = methods_paragraph(study, studies[0]), result_tables(study, studies)
        write_tables(summary, folder, tables)
        figures = manuscript.draw_curves(study, folder) if "core" in studies else {}
        self._exports.figures |= {f"paper/{name}.pdf": words for name, words in figures.items()}
        (folder / "results.tex").write_text(manuscript.text(self._methods, tables, figures), encoding="utf-8")

    def paper_section(self, data: Iterable[str] = ()) -> str:
        """The first page's last section, which also links these files of `data`."""
        return paper.section(self.html, self._methods, self._exports.figures, data)

    def start_rendering(self) -> None:
        """Build the HTML, beside other work. The pages must be final."""
        self._renderer.start(self.source)

    def write_data(self, with_models: bool) -> None:
        """The rows as CSV. No page waits for them, so they can be written while the HTML is built."""
        study, data = self.studies["index"], self.html / "data"
        jobs = [
            self._workers.submit(self._page("index"), _write_finding_data, self._parameters[study], one, data / folder)
            for one, folder in finding_folders(study).items()
        ]
        for job in jobs:
            job.result()
        if not jobs:
            write_data(study, data, with_models)

    def rendered(self) -> Path:
        """Wait for the HTML, and return its folder."""
        with waiting("Writing the pages"):
            self._renderer.finish()
        return self.html

    def _start(self, page: str) -> Future:
        """A chapter's findings are judged here, once, for its page and for the summary."""
        study, judged = self.studies[page], None
        if page in methods.chapters_of(STUDIES):
            judged = [one.to_json() for one in methods.findings_of(page, study) if self.teaching or one.is_an_answer]
        parameters = {} if "/" in page else self._parameters[study]
        notebook = self.source / f"{page}.ipynb"
        return self._workers.submit(self._page(page), _run_chapter, notebook, parameters, judged, self.teaching)

    def _start_finding(self, finding: str, page: str) -> Future:
        study = self.studies["index"]
        arguments = self._parameters[study], finding, best_model(study), finding_folders(study)[finding]
        return self._workers.submit(self._page(page), _make_finding_page, *arguments)

    def _page(self, page: str) -> building.Page:
        frames = MOST_FRAMES if self.teaching else REPORT_FRAMES
        return building.Page(
            frames=SMOKE_FRAMES if self.studies["index"].profile.name == "smoke" else frames,
            figures=str(self.html / f"{page}-figures"),
            paper="" if "/" in page else str(self.source.parent / page),
            summary=str(self.html / "summary.json") if page in _READ_THE_SUMMARY else "",
            as_flags=spells_flags(),
        )


def _run_chapter(notebook: Path, parameters: Json, judged: list[Json] | None, teaching: bool) -> None:
    if not teaching:
        pages.drop_lessons(notebook)
    study = opened(parameters) if parameters else None
    if study and judged is not None:
        study.computed[methods.by_chapter()[notebook.stem].findings] = list(map(Finding.from_json, judged))
    kernels.execute(notebook, parameters)


def _make_finding_page(parameters: Json, finding: str, model: str, folder: str) -> str:
    return finding_page.markdown(finding, opened(parameters).by_finding()[finding], model, folder)


def _write_finding_data(parameters: Json, finding: str, folder: Path) -> None:
    write_data(opened(parameters).by_finding()[finding], folder)


def current_summary(study: Study) -> Json:
    """What `summary.json` holds: the build's own copy, or else a new one for the studies that are at hand."""
    return built_summary() or study.summary(study.studies)


def built_summary() -> Json | None:
    """The summary of the build that is running this notebook, if one is."""
    path = building.page and building.page.summary
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else None
