"""The steps of a build, in order."""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import Progress

from capsnb.experiments.plans import study_names
from capsnb.findings import CHAPTERS
from capsnb.reporting import chapters, folder, pages, site
from capsnb.reporting.exports import write_tables
from capsnb.reporting.methods import methods_paragraph
from capsnb.study import Study

_FROM_SCORES = {"confusion", "learning", "roc", "calibration", "comparison"}  # these need no image and no network
_FRAMES, _SMOKE_FRAMES = 30, 4  # for each explorer


def report(
    data: Any,
    models: Any = None,
    out: str | os.PathLike[str] = "capsnb-report",
    *,
    studies: str | Iterable[str] = "core",
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Path:
    """Evaluate models on a data set, write the report into `out`, and return the path of its first page.

    `data`, `models` and any other options are those of `Study`. `studies` names some of core, routing, ablation,
    capture and imbalance, or is "all". Runs go to `workers` local processes, or to the Dask `scheduler` at an address.
    """
    return build(Study(data, models=models, **options), studies, out, workers=workers, scheduler=scheduler)


def build(
    study: Study, studies: str | Iterable[str], out: str | os.PathLike[str], *, teaching: bool = False, **cluster: Any
) -> Path:
    """Gather the evidence, run the chapters and write the pages. `out` changes only once all of that has worked."""
    names, target, everything = study_names(studies), Path(out).expanduser().resolve(), site.contents()
    kept = everything if teaching else [page for page in everything if _applies(page, study, names)]
    folder.check(target, site.top_names(kept))
    study.gather(names, **cluster)

    with tempfile.TemporaryDirectory(prefix="capsnb-") as work, study.parameters() as parameters:
        source, html = site.prepare(Path(work), kept, teaching)
        _run_chapters(study, names, parameters, source, html, kept)
        paper = pages.paper_links(html / "paper", methods_paragraph(study), kept)
        for page in kept:
            if (notebook := source / f"{page}.ipynb").exists():
                pages.tidy(
                    notebook, set(everything) - set(kept), fold=not teaching, ending=paper if page == "index" else ""
                )
        with _progress() as progress:
            progress.add_task("Writing the pages", total=None)
            site.render(source)
        folder.publish(html, target)
    return target / "index.html"


def summary_of(study: Study) -> dict[str, Any]:
    """What `summary.json` holds: the build's own copy, or else a new one for the studies that are at hand."""
    if path := os.environ.get("CAPSNB_SUMMARY"):
        return json.loads(Path(path).read_text(encoding="utf-8"))
    return study.summary(study.studies)


def _applies(page: str, study: Study, studies: Sequence[str]) -> bool:
    return page in ("index", "data") or (CHAPTERS.get(page) in studies and (not study.scores or page in _FROM_SCORES))


def _progress() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter))


def _run_chapters(
    study: Study, studies: Sequence[str], parameters: dict[str, Any], source: Path, html: Path, kept: list[str]
) -> None:
    """Execute the notebooks side by side. The summary is computed meanwhile, and the first page reads it."""
    common = chapters.environment(source.parent)
    common["CAPSNB_FRAMES"] = str(_SMOKE_FRAMES if study.profile.name == "smoke" else _FRAMES)
    common.setdefault("OMP_NUM_THREADS", "1")  # the chapters fill the cores between them
    (html / "paper").mkdir(parents=True)

    def run(page: str, **variables: str) -> None:
        variables["CAPSNB_FIGURES"] = str(html / f"{page}-figures")
        if "/" not in page:
            variables["CAPSNB_PAPER"] = str(html / "paper" / page)
        chapters.execute(source / f"{page}.ipynb", {} if "/" in page else parameters, common | variables)

    notebooks = [page for page in kept if page != "index" and (source / f"{page}.ipynb").exists()]
    pool = ThreadPoolExecutor(min(joblib.cpu_count(), 4))
    try:
        with _progress() as progress:
            task = progress.add_task("Running the chapters", total=len(notebooks) + 1)
            jobs = [pool.submit(run, page) for page in notebooks]
            summary, file = study.summary(studies), html / "summary.json"
            file.write_text(json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")
            write_tables(summary, html / "paper")
            for job in as_completed([*jobs, pool.submit(run, "index", CAPSNB_SUMMARY=str(file))]):
                job.result()
                progress.advance(task)
    finally:
        pool.shutdown(cancel_futures=True)
