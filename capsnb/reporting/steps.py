"""The steps that a report and the book share: run the chapters, write the summary and render the pages."""

import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, as_completed
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import Progress

from capsnb import contents, methods
from capsnb.experiments.plans import STUDIES
from capsnb.reporting import chapters, pages, site
from capsnb.reporting.exports import write_tables
from capsnb.reporting.methods import methods_paragraph
from capsnb.study import Study

Summary = dict[str, Any]
_READ_THE_SUMMARY = ("index", "claims")
MOST_FRAMES, SMOKE_FRAMES = 30, 4  # for each explorer


def write_pages(
    work: Path,
    studies: Mapping[str, Study],
    summarise: Callable[[], Summary],
    described: str = "core",
    teaching: bool = False,
    openings: Mapping[str, str] | None = None,
) -> Path:
    """Make each page from its study, somewhere under `work`, and return the folder.

    The methods paragraph is about the `described` study, and `openings` go under the pages' titles.
    """
    kept = list(studies)
    source, html = site.prepare(work, kept, teaching)
    _run_chapters(studies, summarise, source, html)
    paper = pages.paper_links(html / "paper", methods_paragraph(studies["index"], described), kept)
    for page in kept:
        if (notebook := source / f"{page}.ipynb").exists():
            opening, ending = (openings or {}).get(page, ""), paper if page == "index" else ""
            pages.tidy(notebook, set(contents.pages()) - set(kept), fold=not teaching, ending=ending, opening=opening)
    with _progress() as progress:
        progress.add_task("Writing the pages", total=None)
        site.render(source)
    return html


def current_summary(study: Study) -> Summary:
    """What `summary.json` holds: the build's own copy, or else a new one for the studies that are at hand."""
    return built_summary() or study.summary(study.studies)


def built_summary() -> Summary | None:
    """The summary of the build that is running this notebook, if one is."""
    path = os.environ.get("CAPSNB_SUMMARY")
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else None


def _progress() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter))


def _run_chapters(studies: Mapping[str, Study], summarise: Callable[[], Summary], source: Path, html: Path) -> None:
    """Execute the notebooks side by side.

    Each chapter's findings are judged here, once, for its page and for the summary. The pages that read that come last.
    """
    common, file = chapters.environment(source.parent), html / "summary.json"
    common["CAPSNB_FRAMES"] = str(SMOKE_FRAMES if studies["index"].profile.name == "smoke" else MOST_FRAMES)
    common.setdefault("OMP_NUM_THREADS", "1")  # the chapters fill the cores between them
    (html / "paper").mkdir(parents=True)

    def judged(page: str) -> dict[str, str]:
        if page not in methods.chapters_of(STUDIES):
            return {}
        findings = [finding.to_json() for finding in methods.findings_of(page, studies[page])]
        (saved := source.parent / f"{page}.json").write_text(json.dumps(findings), encoding="utf-8")
        return {"CAPSNB_FINDINGS": str(saved)}

    def start(page: str, **variables: str) -> Future:
        variables["CAPSNB_FIGURES"] = str(html / f"{page}-figures")
        if "/" not in page:
            variables["CAPSNB_PAPER"] = str(html / "paper" / page)
        given = {} if "/" in page else parameters[studies[page]]
        job = pool.submit(chapters.execute, source / f"{page}.ipynb", given, common | variables)
        stack.callback(job.cancel)  # if another chapter fails
        return job

    notebooks = [page for page in studies if (source / f"{page}.ipynb").exists()]
    with ExitStack() as stack:
        parameters = {study: stack.enter_context(study.parameters()) for study in set(studies.values())}
        pool = stack.enter_context(chapters.runners(min(joblib.cpu_count(), 4)))
        progress = stack.enter_context(_progress())
        task = progress.add_task("Running the chapters", total=len(notebooks))
        jobs = [start(page, **judged(page)) for page in notebooks if page not in _READ_THE_SUMMARY]
        summary = summarise()
        file.write_text(json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")
        write_tables(summary, html / "paper")
        jobs += [start(page, CAPSNB_SUMMARY=str(file)) for page in notebooks if page in _READ_THE_SUMMARY]
        for job in as_completed(jobs):
            job.result()
            progress.advance(task)
