"""`capsnb report`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from capsnb.cli.flags import Scheduler, Studies, Workers, typed, with_flags
from capsnb.options import EVERY_SECTION, Options
from capsnb.runtime.errors import InputError


@with_flags(*EVERY_SECTION)
def report(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for index.html and summary.json.")] = Path("capsnb-report"),
    studies: Studies = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **_: object,
) -> None:
    """Train what is missing, evaluate it and write a report."""
    options = typed(context)
    if {"scores", "dataset"} <= options.keys():
        raise InputError("Give --data or --scores, not both.")
    Options(**options)  # a slip is refused before the slow imports
    from capsnb.reporting.workers import Workers as PageWorkers

    # Scores need no training, so imports are much of the wait. Jupyter Book does its own beside ours.
    with PageWorkers(for_scores=True) if "scores" in options else nullcontext() as started:
        from capsnb.reporting.builder import build
        from capsnb.study import Study

        again = options | ({"studies": studies} if studies else {}) | {"out": out}
        studies, spread = "core" if studies is None else studies, "auto" if workers is None else workers
        print(build(Study(**options), studies, out, spread, scheduler, started, again))
