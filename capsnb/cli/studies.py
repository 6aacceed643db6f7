"""`capsnb report`, `capsnb train` and `capsnb predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from capsnb.cli.scores import KindOption, PositiveOption
from capsnb.errors import InputError

if TYPE_CHECKING:
    from capsnb.study import Study

Data = Annotated[str | None, Option(help="A named set, an .npz, a folder or an archive.", show_default="digits")]
Models = Annotated[
    str | None,
    Option(help="From di, dr, cnnwp, vcapss, vcapsd, vcapst and capsem, with commas.", show_default="each study's own"),
]
Studies = Annotated[str, Option(help="From core, routing, ablation, capture and imbalance, with commas; or all.")]
Profile = Annotated[str, Option(help="smoke, quick, reference or paper.")]
Seeds = Annotated[int | None, Option(help="How many times to train each model.", show_default="the profile's")]
Split = Annotated[str | None, Option(help="image or group.", show_default="group, where there are groups")]
Folds = Annotated[int | None, Option(help="Cross-validate the core study with this many folds.")]
Size = Annotated[int, Option(help="The images' longer side, in pixels.")]
StoreFolder = Annotated[Path | None, Option(help="The folder for evidence and weights.", show_default="in your cache")]
Workers = Annotated[int | None, Option(help="Spread the runs over this many local processes.")]
Scheduler = Annotated[str | None, Option(help="Spread the runs over the Dask cluster at this address.")]


def report(
    data: Data = None,
    models: Models = None,
    studies: Studies = "core",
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
) -> None:
    """Train what is missing, evaluate it and write a report."""
    if scores and data:
        raise InputError("Give --data or --scores, not both.")
    from capsnb import reporting

    options = {"profile": profile, "seeds": seeds, "split": split, "folds": folds, "size": size, "store": store}
    tables = {"scores": scores, "kind": kind, "positive": positive}
    page = reporting.report(
        "digits" if data is None else data,
        models,
        out,
        studies=studies,
        workers=workers,
        scheduler=scheduler,
        **options,
        **tables,
    )
    print(page)


def train(
    data: Data = None,
    models: Models = None,
    studies: Studies = "core",
    profile: Profile = "quick",
    seeds: Seeds = None,
    split: Split = None,
    folds: Folds = None,
    size: Size = 28,
    store: StoreFolder = None,
    out: Annotated[Path | None, Option(help="Also copy the core study's models here, as NAME.keras.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    weights: Annotated[bool, Option("--weights", help="Also train runs that have evidence but no weights.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs with their time and memory, and stop.")] = False,
) -> None:
    """Make the evidence, and no report."""
    from capsnb.study import Study

    name = "digits" if data is None else data
    study = Study(name, profile, store, models=models, seeds=seeds, split=split, folds=folds, size=size)
    weights = weights or out is not None
    if dry_run:
        _list_runs(study, studies, weights)
        return
    study.gather(studies, workers, scheduler, weights)
    print(f"The evidence is complete. Store: {study.store.folder}")
    if out is not None:
        _copy_models(study, studies, out)


def _list_runs(study: "Study", studies: str, weights: bool) -> None:
    from capsnb.experiments import budget

    jobs, pending = study.jobs(studies), study.pending(studies, weights)
    minutes = {job: budget.seconds(job.spec, study.card) / 60 for job in jobs}
    width = max((len(job.spec.title) for job in jobs), default=3)
    print(f"{'key':16}  {'run':{width}}  width  epochs   minutes     GB  state")
    for job in jobs:
        spec, state = job.spec, "to do" if job in pending else "stored"
        sizes = f"{spec.model.width:5.3g}  {spec.training.epochs:6}  {minutes[job]:8.1f}"
        print(f"{spec.key}  {spec.title:{width}}  {sizes}  {budget.memory(spec, study.card) / 1e9:5.1f}  {state}")
    total = sum(minutes[job] for job in pending)
    print(f"{len(pending)} of {len(jobs)} runs to do: roughly {total:,.1f} minutes on two cores, if none stops early.")


def _copy_models(study: "Study", studies: str, out: Path) -> None:
    import filecmp
    import shutil

    firsts = [job.spec for job in study.jobs("core") if job in study.jobs(studies) and job.probes]
    out.mkdir(parents=True, exist_ok=True)
    for spec in firsts:
        source, target = study.store.path("models", spec.key), out / f"{spec.model.name}.keras"
        if target.exists() and not filecmp.cmp(source, target, shallow=False):
            raise InputError(f"{target} holds another model. Move it, or choose another --out.")
        print(shutil.copyfile(source, target))


def predict(
    model: Annotated[Path, Argument(help="A .keras file.")],
    path: Annotated[str, Argument(help="An image, a folder, an archive, an .npz or a named set.")],
    out: Annotated[Path | None, Option(help="A new CSV file.", show_default="standard output")] = None,
) -> None:
    """Score images with a saved model, and write a table that `capsnb evaluate` reads."""
    from capsnb.data import load_images
    from capsnb.data.scores import write_scores
    from capsnb.nets import load_model
    from capsnb.training.own import input_shape, predictor

    if out is not None and out.exists():
        raise InputError(f"{out} exists already. Move it, or choose another --out.")
    network = load_model(model)
    if (shape := input_shape(network)) is None:
        raise InputError(f"{model} doesn't take one input of a fixed (height, width, channels). Use capsnb.report.")
    images, names, labels = load_images(path, shape)
    count = getattr(network, "n_classes", None) or max(2, network.outputs[0].shape[-1])
    # A model that doesn't know its classes' names is taken to follow the labels' order, as load_dataset does.
    classes = getattr(network, "class_names", None) or _class_names(labels, count)
    write_scores(out or sys.stdout, predictor(model.name, network, count)(images), classes, names, labels)


def _class_names(labels: list[str] | None, count: int) -> list[str]:
    from natsort import natsorted, ns

    from capsnb.runtime import tell

    found = natsorted(set(labels or ()), alg=ns.IGNORECASE)
    classes = found if len(found) == count else [str(number) for number in range(count)]
    tell(f"The model doesn't name its classes, so its scores are taken to be for: {', '.join(classes)}.")
    return classes
