"""A report on one data set, or on tables of scores."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from capsnb import contents, methods
from capsnb.experiments.plans import study_names
from capsnb.reporting import folder, site
from capsnb.reporting.steps import write_pages
from capsnb.study import Study


def report(
    data: Any,
    models: Any = None,
    out: str | os.PathLike[str] = "capsnb-report",
    *,
    studies: str | Iterable[str] = "core",
    workers: int | str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Path:
    """Evaluate models on a data set, write the report into `out`, and return the path of its first page.

    `data`, `models` and any other options are those of `Study`. `studies` names some of core, routing, ablation,
    capture and imbalance, or is "all". Runs go to `workers` local processes, or to the Dask `scheduler` at an address.
    """
    return build(Study(data, models=models, **options), studies, out, workers=workers, scheduler=scheduler)


def build(study: Study, studies: str | Iterable[str], out: str | os.PathLike[str], **cluster: Any) -> Path:
    """Gather the evidence, run the chapters and write the pages. `out` changes only once all of that has worked."""
    names, target = study_names(studies), Path(out).expanduser().resolve()
    folder.check(target, site.top_names(_pages(study, names)))
    study.gather(names, **cluster)
    with TemporaryDirectory(prefix="capsnb-") as work:
        folder.publish(write_report(study, names, Path(work)), target)
    return target / "index.html"


def write_report(study: Study, studies: Sequence[str], work: Path, warnings: Sequence[str] = ()) -> Path:
    """Make a report somewhere under `work`, with these warnings before the data's own. Return its folder."""

    def summarise() -> dict[str, Any]:
        summary = study.summary(studies)
        return summary | {"data": summary["data"] | {"warnings": [*warnings, *summary["data"]["warnings"]]}}

    return write_pages(work, dict.fromkeys(_pages(study, studies), study), summarise, studies[0])


def _pages(study: Study, studies: Sequence[str]) -> list[str]:
    chapters = methods.chapters_of(studies, from_scores=bool(study.scores))
    return [page for page in contents.pages() if page in {"index", "data", *chapters}]
