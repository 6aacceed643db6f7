"""`capsnb predict`."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from capsnb.cli.flags import typed, with_flags
from capsnb.options import FILES, Options
from capsnb.runtime.errors import InputError


@with_flags(FILES, "size", "setup")
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(help="A .keras, .h5, .onnx or .tflite file, or a SavedModel's folder.")],
    path: Annotated[str, typer.Argument(help="An image, a folder, an archive, an .npz or a named set.")],
    out: Annotated[Path | None, typer.Option(help="A new CSV file.", show_default="standard output")] = None,
    **_: object,
) -> None:
    """Score images with a saved model, and write a table that `capsnb evaluate` reads."""
    options = Options(**typed(context))
    if out is not None and out.exists():
        raise InputError(f"{out} exists already. Move it, or choose another --out.")
    from capsnb.study.predictions import write_predictions

    if out is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the terminal's is, since this is a file to be read back
    write_predictions(model, path, out or sys.stdout, options)
