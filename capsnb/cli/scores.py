"""`capsnb evaluate`: from tables of scores to measures, in the terminal."""

import json
from pathlib import Path
from typing import Annotated

import typer

from capsnb.cli.flags import typed, with_flags
from capsnb.options import CHECKS, FILES, SCORES


@with_flags(FILES, SCORES, CHECKS)
def evaluate(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A CSV, TSV or .xlsx table for each model.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, in the shape of summary.json.")] = False,
    **_: object,
) -> None:
    """Check and measure models from their scores. A table has a `label` column, and a score column for each class."""
    from capsnb.cli import printout
    from capsnb.study import Study
    from capsnb.study.summary import check_findings_side_by_side

    study = Study(scores=files, **typed(context))
    check_findings_side_by_side(study)
    if as_json:
        print(json.dumps(study.summary(), indent=1, allow_nan=False))
    else:
        printout.show(study, {"scores": files} | typed(context))
