"""A report on one data set, or on tables of scores."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from capsnb import methods, setups
from capsnb.checks.terminal import in_lines
from capsnb.data.load import Source
from capsnb.display.outputs import findings_html
from capsnb.options import DEFAULTS, EVERY_SECTION
from capsnb.reporting import checklist, first_page, folder, handout, site
from capsnb.reporting.data_files import listed_data, write_frame
from capsnb.reporting.exports import write_table
from capsnb.reporting.steps import Build
from capsnb.reporting.workers import Workers
from capsnb.runtime import book
from capsnb.runtime.commands import to_paste
from capsnb.runtime.files import scratch
from capsnb.runtime.messages import plain, tell
from capsnb.selection import has_capsules
from capsnb.specs import Json
from capsnb.study import Study
from capsnb.study.models import Models
from capsnb.study.summary import about_the_data, answered, check_findings_side_by_side
from capsnb.training.plans import reported
from capsnb.verdicts import Finding

HANDOUT = "summary.html"
HYPOTHESES = """# Hypotheses about capsule networks

Two papers make claims about capsule networks: Mensah and Ayidzoe (2022), and Ferrarini et al. (2019). Here are
those that this report could test, on your data. They say nothing about whether to trust your model.

A claim is **supported** or **contradicted**, or **inconclusive** if the test can't tell. It is **not reproduced
here** if these runs go against it, but are too few or too weak to refute it.
"""


def report(
    data: Source = DEFAULTS.dataset,
    models: Models = None,
    out: str | os.PathLike[str] = "capsnb-report",
    *,
    studies: str | Iterable[str] = "core",
    workers: int | str | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Path:
    """Evaluate models on a data set, write the report into `out`, and return the path of its first page.

    `data`, `models` and any other options are those of `Study`, so `scores=` can stand in place of `data`.
    `studies` names some of core, corruption, routing, ablation, capture and imbalance, or is "all".
    Runs go to `workers` local processes, or to the Dask `scheduler`.
    """
    return build(Study(data, models=models, **options), studies, out, workers, scheduler)


def build(
    study: Study,
    studies: str | Iterable[str],
    out: str | os.PathLike[str],
    workers: int | str | None = None,
    scheduler: str | None = None,
    started: Workers | None = None,
    typed: Json | None = None,
) -> Path:
    """Gather the evidence, tell the answer, and write the pages. `out` changes only once all of that has worked.

    `started` are workers for the pages, if some are there already. They end with the build.
    `typed` holds the options of a command line.
    """
    names, target = reported(studies), Path(out).expanduser().resolve()
    possible = {"index", "data", "checklist", "claims", "reference/checks", *methods.chapters_of(names)}
    folder.check(
        target,
        site.top_names(sorted(possible)) | {"data", "findings", HANDOUT, setups.FILE},
        _paths(list(study.options.given(*EVERY_SECTION).values())),
    )
    study.gather(names, workers, scheduler)
    check_findings_side_by_side(study)
    with scratch() as work, threadpool_limits(1):  # the workers need the other cores
        with started or Workers(for_scores=bool(study.scores)) as running:
            _tell_the_answer(study, names, typed)
            html = write_report(study, names, work, running, typed=typed)
        folder.publish(html, target)
    return target / "index.html"


def _tell_the_answer(study: Study, studies: Sequence[str], typed: Json | None) -> None:
    if (said := answered(study, studies))["answer"]:
        warnings = first_page.unchecked_warnings(study, about_the_data(study))
        warnings += [] if study.assessed else [first_page.SMOKE]
        lines = in_lines(said["answer"], said["checks"], to_paste(said["answer"]["options"], typed))
        tell("\n".join(map(plain, [*(f"Warning: {one}" for one in warnings), "", *lines, "", "Writing the report."])))


def write_report(
    study: Study,
    studies: Sequence[str],
    work: Path,
    workers: Workers,
    cautions: Sequence[str] = (),
    back: str = "",
    typed: Json | None = None,
) -> Path:
    """Make a report somewhere under `work`, with these cautions and a link `back` at its top. Return its folder."""
    pages = _pages(study, studies)
    made = Build(work, dict.fromkeys(pages, study), teaching=False, workers=workers)
    for page in {"index", "claims"} & set(pages):
        made.write(page, "")  # in place of the book's own
    if "reference/checks" in pages:
        made.write("reference/checks", made.read("reference/checks"))  # with no link to a page that isn't here
    with made.running_chapters(_lists(study)):
        summary = study.summary(studies)
        summary["data"]["warnings"] = [*cautions, *summary["data"]["warnings"]]
        made.write_summary(summary, studies)
        if "checklist" in pages:
            items = checklist.answered(made.read("checklist"), study, studies, summary)
            write_table(made.html / "paper", "guidelines", checklist.HEADINGS, checklist.rows(items))
            made.write("checklist", checklist.filled(made.read("checklist"), items))
        if summary["answer"]:
            write_frame(study.results(), made.html / "paper" / "results.csv")
            (made.html / setups.FILE).write_text(json.dumps(study.setup(), indent=1, ensure_ascii=False), "utf-8")
        command = to_paste(summary["answer"]["options"], typed) if summary["answer"] else ""
        first = first_page.markdown(study, summary, cautions, back, command)
    made.write("index", f"{first}\n\n{made.paper_section(listed_data(study, 'core' in studies))}")
    if "claims" in pages:
        claimed = findings_html(Finding.from_json(one) for one in summary["findings"] if one["paper"])
        made.write("claims", f"{HYPOTHESES}\n{first_page.block(claimed)}")
    made.start_rendering()
    made.write_data("core" in studies)
    if summary["answer"]:
        warned = [*cautions, *([] if study.assessed else [first_page.SMOKE])]
        (made.html / HANDOUT).write_text(handout.html(study, summary, warned), encoding="utf-8")
    return made.rendered()


def _pages(study: Study, studies: Sequence[str]) -> list[str]:
    kept = {"index", *methods.chapters_for(study, studies)}
    if "core" in studies:
        kept |= {"checklist", "reference/checks"}
    if not study.by_finding() and any(has_capsules(run) for name in studies for run in study.runs(name)):
        kept.add("claims")
    return [page for page in book.pages() if page in kept]


def _lists(study: Study) -> dict[str, str]:
    """For the pages whose rows are listed in full in a file, a line of links."""
    files = {"data": ["split", *(["copies"] if study.card.shape else [])], "mistakes": ["mistakes", "suspect-labels"]}
    files |= {"comparison": ["changed"]} if len(study.models) == 2 else {}
    links = {
        page: (f'<a href="data/{name}.csv">data/{name}.csv</a>' for name in names) for page, names in files.items()
    }
    return {page: f'<p class="capsnb-links">The whole lists: {" ".join(each)}</p>' for page, each in links.items()}


def _paths(given: object) -> list[Path]:
    """Every path among some options' values."""
    if isinstance(given, Mapping | list | tuple):
        values = given.values() if isinstance(given, Mapping) else given
        return [path for value in values for path in _paths(value)]
    return [Path(given)] if isinstance(given, str | os.PathLike) and os.path.exists(given) else []
