"""One model's scores from several seeds: in one table with a column that numbers them, or in a file for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd
from natsort import natsorted

from capsnb.data.names import identities
from capsnb.data.tables import headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.rows import rows_of
from capsnb.data.tables.schema import MEANING, find_schema
from capsnb.evidence import TEST, VALIDATION
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import answer, question

FILES = "files"  # in place of a column
MOST_SEEDS = 100
_A_SEEDS_NUMBER = re.compile(r"(^|[\W_]+)(seed|run|rep|repeat|trial)[\W_]?\d+|seed\d+", re.IGNORECASE)
_A_FOLDS_NUMBER = re.compile(r"fold[\W_]?\d+", re.IGNORECASE)
_JOIN = "Join each model's files into one table, with a column `seed`"
_ANY_LAST_NUMBER = re.compile(r"[\W_]*\d+(?!.*\d)(?!\))")


def models_of(files: Iterable[str], options: Options) -> dict[str, str]:
    """For each file's name, the model that it is a seed of, or else that name."""
    own = {name: name for name in files}
    if options.repeat != NONE and _grouped(own, _A_SEEDS_NUMBER) and _grouped(own, _A_FOLDS_NUMBER):
        raise InputError(f"These files seem to be one for each seed and fold. {_JOIN}, and another `fold`.")
    if options.repeat == FILES:
        return _grouped(own, _A_SEEDS_NUMBER) or _grouped(own, _ANY_LAST_NUMBER) or _refuse_the_files(own)
    if options.repeat is None and (models := _grouped(own, _A_SEEDS_NUMBER)):
        alike = [name for name, model in models.items() if Counter(models.values())[model] > 1]
        problem = f"The names of {listed(alike)} differ only by a seed's number."
        raise question(problem, answer("to take them as seeds", repeat=FILES), answer("for a model each", repeat=NONE))
    return own


def check_the_column(tables: Iterable[Table], options: Options) -> None:
    """Some table must have the one that is named."""
    tables, name = list(tables), options.repeat
    if name not in (None, NONE, FILES) and not any(table.find(str(name)) for table in tables):
        tables[0].column("repeat", str(name))


def by_seed(table: Table, options: Options) -> dict[str, Table]:
    """A table for each value of the column of seeds. If there is none, the whole table is under ""."""
    if (column := _column(table, options)) is None:
        return {"": table}
    seeds = table.cells[column].astype(str)
    if (is_empty := seeds.isin(["", "nan"])).any():
        raise table.refuse(is_empty.idxmax(), column, "the cell is empty. Say which seed the row is from.")
    if seeds.nunique() > MOST_SEEDS:
        raise InputError(f"{table.name}: {column!r} has more than {MOST_SEEDS} values, which is the limit for seeds.")
    notes = [*table.notes, f"Column {column!r} holds {seeds.nunique()} seeds of one model. Figures are their means."]
    others, warnings = table.cells.drop(columns=column), table.warnings
    if len(set(_cases(table, column, VALIDATION, options)[0].values())) > 1:
        seeds = seeds.mask(_rows(table, column, options)["part"] == VALIDATION)
        warnings = [*warnings, "The seeds have different validation rows, so those are left out."]
    return {
        seed: Table(f"{table.name}, {column} {seed}", others[seeds == seed], True, [*notes], [*warnings])
        for seed in natsorted(seeds.dropna().unique())
    }


def _column(table: Table, options: Options) -> str | None:
    if options.repeat and options.repeat != FILES:
        return None if options.repeat == NONE else table.find(options.repeat)
    stated = {table.find(name) for name in (*options.given(*MEANING).values(), *(options.by or ()))}
    for name in (name for name in table.cells if headings.names(name, "repeat") and name not in stated):
        cells = table.cells[name]
        if cells.dtype.kind == "f" or not 1 < cells.nunique() <= MOST_SEEDS:
            continue
        cases, has_ids = _cases(table, name, TEST, options)
        is_plain, is_repeated = headings.rank("repeat", name) == 0, len(set(cases.values())) == 1
        if is_repeated and (is_plain or has_ids):
            return name
        if is_repeated:
            problem = f"{name!r} may number several trainings of one model, each scored on the same cases."
            raise table.ask(problem, answer(repeat=name), answer("to count every row as a case", repeat=NONE))
        if is_plain and not headings.names(name, "fold") and _may_overlap(list(cases.values()), has_ids):
            counts = listed(f"{seed}: {len(own):,}" for seed, own in cases.items())
            problem = f"the values of {name!r} don't hold the same test cases, so they can't be paired as seeds. "
            problem += f"Their counts of rows are {counts}."
            problem += "" if has_ids else " If only the order differs, give the table a column `id` instead."
            roles = find_schema(table, options).roles
            groups = {"group": roles["id"]} if has_ids and "group" not in roles else {}
            as_folds = answer("if each has its own split", fold=name, repeat=NONE, **groups)
            raise table.ask(problem, as_folds, answer("to count every row as a case", repeat=NONE))
    return None


def _may_overlap(cases: list[tuple[str, ...]], has_ids: bool) -> bool:
    """Whether pooling them could count a case twice. Without ids, seeds would at least be about as long."""
    sizes = list(map(len, cases))
    return len(set().union(*cases)) < sum(len(set(own)) for own in cases) if has_ids else min(sizes) > 0.8 * max(sizes)


def _rows(table: Table, column: str, options: Options) -> pd.DataFrame:
    rest = replace(table, cells=table.cells.drop(columns=column), notes=[], warnings=[])
    return rows_of(rest, find_schema(rest, options)).frame


def _cases(table: Table, column: str, part: int, options: Options) -> tuple[dict[object, tuple[str, ...]], bool]:
    """Each value's rows of a part: as their ids, or else as their labels in order. And whether they have ids."""
    frame = _rows(table, column, options).query(f"part == {part}")
    has_ids = "id" in frame
    each = (identities(frame["id"]) if has_ids else frame["label"]).groupby(table.cells[column])
    return {seed: tuple(sorted(own) if has_ids else own) for seed, own in each}, has_ids


def _grouped(names: Iterable[str], number: re.Pattern[str]) -> dict[str, str]:
    """Those that are alike without the number get that shorter name. It is empty if none are alike."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[number.sub("", name).strip("-_ ./") or "model"].append(name)
    models = {name: short if len(some) > 1 else name for short, some in alike.items() for name in some}
    return models if any(len(some) > 1 for some in alike.values()) else {}


def _refuse_the_files(names: Mapping[str, str]) -> dict[str, str]:
    raise InputError(
        f"{option('repeat', FILES)} needs files whose names differ only by a number, not {listed(names)}. {_JOIN}."
    )
