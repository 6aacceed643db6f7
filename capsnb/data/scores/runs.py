"""Several models' rows as evidence: the same classes and the same cases, in the same order."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from natsort import natsorted

from capsnb.data import limits
from capsnb.data.misreadings import joined_label_warnings, order_warnings
from capsnb.data.names import identities, key, places, unknown_classes, untaught_in
from capsnb.data.scores.leaks import leaks, seen_before
from capsnb.data.scores.model import NO_ANSWER, Model
from capsnb.data.scores.several import by_finding
from capsnb.data.tables import headings
from capsnb.data.tables.contents import as_numbers
from capsnb.data.tables.rows import Rows, times_counted
from capsnb.evidence import TEST, TRAIN, VALIDATION, Card, External, Given, Run, Scored
from capsnb.options import Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed
from capsnb.specs import Json


def as_evidence(seeds: dict[str, list[Model]], options: Options, keeps_order: bool = False) -> Given:
    """From each model's seeds. The classes are in natural order, unless it `keeps_order` as the first has them."""
    keys = {(name, at): f"{name}, seed {at}" if at else name for name, own in seeds.items() for at in range(len(own))}
    models = {key: seeds[name][at] for (name, at), key in keys.items()}
    names = {key: name for (name, _), key in keys.items()}
    if not any(model.rows.schema.has_several for model in models.values()):
        return _of_classes(models, names, keeps_order)
    each = {key: by_finding(model, options) if model.rows.schema.has_several else {} for key, model in models.items()}
    findings = next(iter(each.values())).keys()
    if any(own.keys() != findings for own in each.values()):
        raise InputError("Tables of several findings must all score the same ones.")
    several = {one: _of_classes({key: own[one] for key, own in each.items()}, names, keeps_order) for one in findings}
    return replace(next(iter(several.values())), several=several)


def _of_classes(models: dict[str, Model], whose: dict[str, str], keeps_order: bool) -> Given:
    """There is one of `models` for each seed, and `whose` gives the name that a model's seeds share."""
    classes = _shared_classes(list(models.values()), keeps_order)
    by_size = sorted(models, key=lambda name: (-len(models[name].judged), name))  # some may lack validation rows
    first = models[by_size[0]].judged
    counted = _counted(first, len(classes))
    paired = {name: _paired(first, models[name].judged, classes).reindex(counted.frame.index) for name in by_size}
    cases = _cases(counted, [(models[name].rows, paired[name]) for name in by_size])
    parts = counted.frame["part"].to_numpy(np.int8)
    groups = pd.factorize(cases.roles["group"], sort=True)[0] if "group" in cases.roles else None
    runs = {}
    for name, model in models.items():
        scored = {}
        for part in (TEST, VALIDATION):
            if len(at := np.flatnonzero((parts == part) & paired[name].notna())):
                rows = replace(model.rows, frame=model.rows.frame.loc[paired[name].iloc[at].astype(int)])
                scored[part] = replace(
                    model.scored(rows, classes), rows=at, groups=None if groups is None else groups[at]
                )
        training = _training(model, classes)
        info = {"train_accuracy": float(training.correct.mean())} if training else {}
        runs[name] = Run(
            whose[name], model.reading.kind, scored[TEST], scored.get(VALIDATION), info=info, training=training
        )
    card = _card(models, runs, classes, places(counted.classes("label"), classes), parts)
    found = {name: leaks(models[name].rows) for name in by_size}
    worst = max(found, key=lambda name: (sum(found[name][0].values()), len(found[name][0])))
    if shared := found[worst][0]:
        leaked = np.flatnonzero(paired[worst].isin(found[worst][1])) if any(shared.values()) else None
        card = replace(card, audit=card.audit | {"leak": shared}, leaked=leaked)
    ids, names, folds = (
        cases.roles[role].to_numpy(object) if role in cases.roles else None for role in ("id", "group", "fold")
    )
    return Given(card, runs, ids, names, cases.others, _other_sources(models, runs, classes), folds)


class _Cases(NamedTuple):
    roles: pd.DataFrame  # whichever of id, group and fold are known
    others: pd.DataFrame | None


def _cases(first: Rows, tables: list[tuple[Rows, pd.Series]]) -> _Cases:
    """What any of the tables says of each case. Each comes with its own number for each of the `first` rows."""
    roles = {role: first.frame[role].to_numpy() for role in ("id", "group", "fold") if role in first.frame}
    others = {}
    for rows, numbers in tables:
        for role in {"id", "group", "fold"} & set(rows.frame) - roles.keys():
            roles[role] = rows.frame[role].reindex(numbers).fillna("").to_numpy()
        for name in (name for name in rows.schema.spare(rows.table) if name not in others):
            cells = rows.table.cells[name].reindex(numbers)
            cells = cells if cells.dtype.kind == "f" else cells.fillna("")
            as_given = np.any(np.isnan(values := as_numbers(cells)) & (cells != "")) and cells.dtype.kind != "f"
            others[name] = cells.to_numpy() if as_given else values
    if "id" not in roles and not first.frame.index.equals(first.table.cells.index):  # a row's place in the file
        roles["id"] = (first.frame.index - first.table.cells.index[0]).map(str).to_numpy()
    return _Cases(pd.DataFrame(roles, dtype=object), pd.DataFrame(others) if others else None)


def _counted(rows: Rows, classes: int) -> Rows:
    """With each row as many times as it stands for. A weight, unlike a count, adds no independent cases."""
    times = times_counted(rows, classes)
    if "weight" not in rows.frame:
        return rows
    rows = rows.take(np.repeat(np.arange(len(rows)), times))
    is_one_case = "id" in rows.frame or headings.is_a_sampling_weight(rows.schema.roles["weight"])
    if is_one_case and "group" not in rows.frame:
        return replace(rows, frame=rows.frame.assign(group=rows.frame.index.map(str).to_numpy(object)))
    return rows


def _shared_classes(models: list[Model], keeps_order: bool) -> list[str]:
    """A model with answers alone may lack some."""
    classes: list[str] = []
    for model in sorted(models, key=lambda model: model.reading.kind == "labels"):
        known = set(map(key, classes))
        classes += [name for name in model.classes if key(name) not in known]
    for model in models:
        name, lacking = (
            model.rows.table.name,
            np.setdiff1d(range(len(classes)), places([*model.classes, NO_ANSWER], classes)),
        )
        if model.reading.kind != "labels" and len(lacking):
            raise InputError(
                f"{name} has no scores for {listed(classes[at] for at in lacking)}. Give every file the same classes."
            )
        if len(classes) > limits.MAX_CLASSES or len(model.rows) * len(classes) > limits.MAX_CELLS:
            limit = f"{limits.MAX_CLASSES:,} classes, or {limits.MAX_CELLS:,} rows times classes"
            raise InputError(f"{name} is past the limit of {limit}. Merge some classes, or use a sample of the rows.")
    return sorted(classes if keeps_order else natsorted(sorted(classes), key=key), key=lambda name: name == NO_ANSWER)


def _paired(first: Rows, other: Rows, classes: list[str]) -> pd.Series:
    """By the number of each of the `first` rows, that of the same case among the `other` rows."""
    if other.table is first.table:
        return first.frame.index.to_series()
    parts = [TEST, VALIDATION] if VALIDATION in other.frame["part"].to_numpy() else [TEST]
    return pd.concat(_paired_in(first.of(part), other.of(part), part, classes) for part in parts)


def _paired_in(ours: Rows, theirs: Rows, part: int, classes: list[str]) -> pd.Series:
    a, b, remedy = ours.table, theirs.table, "Give both files an 'id' column, or the same rows in the same order."
    if "id" in ours.frame and "id" in theirs.frame:
        remedy = "Score the same images, with the same labels and split, in both files."
        wanted, held = (pd.Index(identities(rows.frame["id"])) for rows in (ours, theirs))
        if not wanted.equals(held):
            for rows, ids, others, lacking in ((ours, wanted, held, b), (theirs, held, wanted, a)):
                if (bad := ids.duplicated() | ~ids.isin(others)).any():
                    name = ids[bad.argmax()]
                    problem = (
                        "is repeated. Give each row its own id."
                        if name in others
                        else f"has no match in {lacking.name}. {remedy}"
                    )
                    raise rows.refuse(bad.argmax(), rows.schema.roles["id"], f"{name!r} {problem}")
            theirs = theirs.take(held.get_indexer(wanted))
    elif part == TEST:
        b.notes.append(f"With no ids to join on, its rows are paired in order with those of {Path(a.name).name}.")
    if len(ours) != len(theirs):
        which = "test" if part == TEST else "validation"
        raise InputError(f"{b.name} has {len(theirs):,} {which} rows, but {a.name} has {len(ours):,}. {remedy}")
    own, other = ours.classes("label"), theirs.classes("label")
    if (differ := places(own, classes) != places(other, classes)).any():
        at = differ.argmax()
        problem = f"{other.iloc[at]!r} disagrees with {own.iloc[at]!r} in {a.name}, row {own.index[at]}. {remedy}"
        raise theirs.refuse(at, theirs.schema.roles.get("label", "label"), problem)
    return pd.Series(theirs.frame.index, ours.frame.index)


def _training(model: Model, classes: list[str]) -> Scored | None:
    """Those of its training rows that have a label and an output, if any do."""
    rows = model.rows.of(TRAIN)
    usable = np.all([places(rows.classes(role), classes) >= 0 for role in {"label", "prediction"} & set(rows.frame)], 0)
    if rows.schema.scores and len(rows):
        usable &= np.isfinite(rows.numbers(list(rows.schema.scores.values()))).all(1)
    if not usable.any():
        return None
    if lacking := int(np.sum(~usable)):
        rows.table.notes.append(
            f"Training rows that lack a label or a score, and serve only to find leaks: {lacking:,}."
        )
    return model.scored(_counted(rows.take(usable), len(classes)), classes)


def _other_sources(models: dict[str, Model], runs: dict[str, Run], classes: list[str]) -> dict[str, External]:
    found: dict[str, External] = {}
    firsts: dict[tuple[str, str], Rows] = {}

    def add(source: str, run: Run, scored: Scored, about: External) -> None:
        tested = run.tested_on(replace(scored, labels=scored.labels.clip(0)))
        found.setdefault(source, about).models.setdefault(run.name, []).append(tested)

    def in_line(source: str, run: Run, rows: Rows) -> Rows:
        """With those of the model's first seed."""
        if (first := firsts.setdefault((source, run.name), rows)) is rows:
            return rows
        return replace(rows, frame=rows.frame.loc[_paired_in(first, rows, TEST, classes)])

    for model, run in zip(models.values(), runs.values(), strict=True):
        for source, given in model.external.items():
            given.check_filled("label")
            rows, table = _counted(in_line(source, run, given), len(classes)), given.table
            scored = model.scored(rows, classes)
            is_known = scored.labels >= 0
            notes = unknown_classes(table.name, rows.classes("label")[~is_known].tolist(), scored.labels, classes)
            notes += [] if table is model.rows.table else table.warnings
            add(source, run, scored.where(is_known), External({}, notes, seen_before(given, model.rows)))
            if not is_known.all():
                add(untaught_in(source), run, scored.where(~is_known), External({}, [], is_unknown=True))
        for source, rows in model.unknown.items():
            add(source, run, model.scored(in_line(source, run, rows), classes), External({}, [], is_unknown=True))
    return found


def _card(
    models: dict[str, Model], runs: dict[str, Run], classes: list[str], labels: np.ndarray, parts: np.ndarray
) -> Card:
    notes, warnings = list[str](), list[str]()
    names = list(dict.fromkeys(run.name for run in runs.values()))
    for model, run in zip(models.values(), runs.values(), strict=True):
        table, test, whose = model.rows.table, run.test, f"{run.name}: " if len(names) > 1 else ""
        mixed_up = order_warnings(test.labels, test.predicted, classes) if model.reading.kind != "measurements" else []
        notes += [whose + line for line in table.notes]
        warnings += [whose + line for line in (*mixed_up, *table.warnings)]
    warnings += joined_label_warnings(classes)
    if absent := [
        classes[at] for at in np.setdiff1d(range(len(classes)), labels[parts == TEST]) if classes[at] != NO_ANSWER
    ]:
        warnings.append(f"No test row belongs to {listed(absent)}. Its areas are undefined, and averages skip it.")
    counts = dict(zip(classes, np.bincount(labels, minlength=len(classes)).tolist(), strict=True))
    audit: Json = {"classes": classes, "counts": counts, "skipped": []}
    audit |= {"warnings": list(dict.fromkeys(warnings)), "notes": list(dict.fromkeys(notes))}
    if any(model.rows.schema.tests_on_validation for model in models.values()):
        audit["test_rows"] = "validation"
    is_grouped = any(run.test.groups is not None for run in runs.values())
    return Card(", ".join(names), tuple(classes), labels, parts, audit, "group" if is_grouped else "image")
