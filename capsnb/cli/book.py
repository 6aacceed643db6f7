"""`capsnb book` and `capsnb lab`."""

from pathlib import Path
from typing import Annotated

import typer

from capsnb.runtime.errors import InputError

LAB_SETTINGS = {"ignore_unknown_options": True}  # the `context_settings` of `lab`, whose options are JupyterLab's


def book(out: Annotated[Path, typer.Option(help="The folder for the pages.")] = Path("_build/html")) -> None:
    """Build the book from the evidence that ships with it, and print the path of its first page."""
    from capsnb.reporting.book import build_book

    print(build_book(out))


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DIR] [JUPYTERLAB OPTIONS]", help="The copy's folder is capsnb-lab unless given."),
    ] = None,
    data: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The images for every chapter.")] = None,
    scores: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Or else tables of scores.")] = None,
) -> None:
    """Open a working copy of the chapters in JupyterLab. Files that are there already are never overwritten."""
    from capsnb.data.named import NAMED
    from capsnb.reporting.lab import launch

    options = list(arguments or [])
    folder = Path(options.pop(0) if options and not options[0].startswith("-") else "capsnb-lab").resolve()
    if data and scores:
        raise InputError("Give --data or --scores, not both.")
    for source in (one for one in (*(scores or ()), data) if one and one not in NAMED and not Path(one).exists()):
        raise InputError(f"{source} isn't there. Give the path of your data, or one of: {', '.join(NAMED)}.")
    launch(folder, options, {"scores": scores} if scores else {"dataset": data} if data else {})
