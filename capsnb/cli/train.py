"""`capsnb train`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capsnb.cli.flags import Scheduler, Studies, Workers, typed, with_flags
from capsnb.options import FILES, TRAINING
from capsnb.runtime.errors import InputError
from capsnb.runtime.files import write_whole

if TYPE_CHECKING:
    from capsnb.study import Study

Work = list[tuple["Study", tuple[str, ...]]]  # each data set, and its studies


@with_flags("dataset", "models", "unseen", "external", FILES, TRAINING)
def train(
    context: typer.Context,
    studies: Studies = None,
    out: Annotated[Path | None, typer.Option(help="Also copy the core study's models here, as NAME.keras.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    weights: Annotated[
        bool, typer.Option("--weights", help="Also train runs that have evidence but no weights.")
    ] = False,
    run: Annotated[str | None, typer.Option(help="Make only the run with this key, even if the book ships it.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs with their time and memory, and stop.")
    ] = False,
    **_: object,
) -> None:
    """Make the evidence, and no report. With no --data, the reference and paper profiles cover the papers' data."""
    work = _work(studies, typed(context))
    weights = weights or out is not None or run is not None
    if run is not None:
        work = [part for part in work if run in {job.spec.key for job in part[0].jobs(part[1])}][:1]
        if not work:
            raise InputError(
                f"None of these runs has the key {run!r}. Use the same options with --dry-run to list them."
            )
    if dry_run:
        return _list_runs(work, weights, run)
    if out is not None and len(work) > 1:
        raise InputError("--out takes the models of one data set. Name it with --data.")
    for study, names in work:
        before = run and study.store.run(run)
        study.gather(names, "auto" if workers is None else workers, scheduler, weights, run)
        if before and run and (now := study.store.run(run)):
            same = (now.test.predicted == before.test.predicted).mean()
            accuracies = f"{now.test.correct.mean():.2%}, and was {before.test.correct.mean():.2%}"
            print(f"Test accuracy is {accuracies}. The prediction is the same on {same:.2%} of the images.")
    print(f"{'The run is made' if run else 'The evidence is complete'}. Store: {study.store.folder}")
    if out is not None:
        _copy_models(study, names, out, run)


def _work(studies: str | None, options: dict[str, Any]) -> Work:
    from capsnb.papers.reference import PARTS
    from capsnb.study import Study
    from capsnb.training.plans import EXTERNAL, FULL_WIDTH, study_names

    profile = options.get("profile")
    if "dataset" in options or profile not in ("reference", "paper"):
        names = study_names("core" if studies is None else studies)
        return [(Study(**options), names)]
    wanted = set(study_names("all" if studies is None else studies))
    if profile == "reference":  # the paper profile is at full width throughout, and has the paper's split alone
        wanted |= {more for name, more in ({"core": EXTERNAL} | FULL_WIDTH).items() if name in wanted}
    chosen = [(part, tuple(name for name in part.studies if name in wanted)) for part in PARTS.values()]
    return [(part.study(**options), names) for part, names in chosen if names]


def _list_runs(work: Work, weights: bool, only: str | None) -> None:
    from capsnb.training import budget

    listed: set[str] = set()
    left = []
    pending = {job.spec.key for study, names in work for job in study.pending(names, weights)}  # for any of the parts
    for study, names in work:
        jobs = [job for job in study.jobs(names) if only in (None, job.spec.key) and job.spec.key not in listed]
        listed |= {job.spec.key for job in jobs}
        width = max((len(job.spec.title) for job in jobs), default=3)
        print(f"{study.card.name}, split by {study.card.split}: {', '.join(names)}")
        print(f"{'key':16}  {'run':{width}}  width  epochs   minutes     GB  state")
        for job in jobs:
            spec, minutes = job.spec, budget.job_seconds(job, study.card) / 60
            sizes = f"{spec.model.width:5.3g}  {spec.training.epochs:6}  {minutes:8.1f}"
            memory, state = budget.memory(spec, study.card) / 1e9, "to do" if spec.key in pending else "stored"
            print(f"{spec.key}  {spec.title:{width}}  {sizes}  {memory:5.1f}  {state}")
            if spec.key in pending:
                left.append(minutes)
        print()
    print(
        f"{len(left)} of {len(listed)} runs to do: roughly {sum(left):,.1f} minutes on two cores, with no early stop."
    )


def _copy_models(study: "Study", studies: tuple[str, ...], out: Path, only: str | None) -> None:
    import filecmp
    import shutil

    made = {job.spec for job in study.jobs(studies)}
    firsts = [job.spec for job in study.jobs("core") if job.spec in made and not (job.spec.seed or job.spec.data.fold)]
    out.mkdir(parents=True, exist_ok=True)
    for spec in (spec for spec in firsts if only in (None, spec.key) and not spec.model.own):
        source, target = study.store.path("models", spec.key), out / f"{spec.model.name}.keras"
        if target.exists() and not filecmp.cmp(source, target, shallow=False):
            raise InputError(f"{target} holds another model. Move it, or choose another --out.")
        write_whole(target, partial(shutil.copyfile, source))
        print(target)
