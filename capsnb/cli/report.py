"""`capsnb report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from capsnb.cli.options import (
    Augment,
    By,
    Classes,
    ClassWeights,
    Data,
    Epochs,
    External,
    Folds,
    Group,
    Id,
    Label,
    MaxError,
    Models,
    Pixels,
    Profile,
    Scheduler,
    Seeds,
    Sensitivity,
    Size,
    Split,
    StoreFolder,
    Studies,
    Table,
    Workers,
)
from capsnb.cli.scores import KindOption, PositiveOption
from capsnb.errors import InputError
from capsnb.runtime import hurry


def report(
    data: Data = None,
    models: Models = None,
    studies: Studies = None,
    profile: Profile = "quick",
    seeds: Seeds = None,
    split: Split = None,
    folds: Folds = None,
    size: Size = 28,
    store: StoreFolder = None,
    out: Annotated[Path, Option(help="The folder for index.html and summary.json.")] = Path("capsnb-report"),
    workers: Workers = None,
    scheduler: Scheduler = None,
    scores: Annotated[
        list[Path] | None, Option(help="A table of scores, in place of --data. Repeat it to compare.")
    ] = None,
    kind: KindOption = None,
    positive: PositiveOption = None,
    label: Label = None,
    group: Group = None,
    id: Id = None,
    table: Table = None,
    classes: Classes = None,
    pixels: Pixels = None,
    by: By = None,
    external: External = None,
    sensitivity: Sensitivity = None,
    max_error: MaxError = None,
    epochs: Epochs = None,
    augment: Augment = False,
    class_weights: ClassWeights = False,
) -> None:
    """Train what is missing, evaluate it and write a report."""
    if scores and data:
        raise InputError("Give --data or --scores, not both.")
    from capsnb.kinds import checked_kind

    checked_kind(kind)  # before the slow imports
    hurry()
    from capsnb import reporting

    options = {"profile": profile, "seeds": seeds, "split": split, "folds": folds, "size": size, "store": store}
    tables = {"scores": scores, "kind": kind, "positive": positive}
    page = reporting.report(
        "digits" if data is None else data,
        models,
        out,
        studies="core" if studies is None else studies,
        workers="auto" if workers is None else workers,
        scheduler=scheduler,
        **options,
        **tables,
        label=label,
        group=group,
        id=id,
        table=table,
        classes=classes,
        pixels=pixels,
        by=by,
        external=external,
        sensitivity=sensitivity,
        max_error=max_error,
        epochs=epochs,
        augment=augment,
        class_weights=class_weights,
    )
    print(page)
