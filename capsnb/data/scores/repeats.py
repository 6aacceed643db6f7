"""One model's scores from several seeds: in one table with a column that numbers them, or in a file for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from natsort import natsorted

from capsnb.data.names import identities
from capsnb.data.tables import headings
from capsnb.data.tables.cells import Table
from capsnb.data.tables.rows import rows_of
from capsnb.data.tables.schema import MEANING, find_schema
from capsnb.evidence import TEST
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import answer, question

FILES = "files"  # in place of a column
MOST_SEEDS = 100
_A_SEEDS_NUMBER = re.compile(r"(^|[\W_]+)(seed|run|rep|repeat|trial)[\W_]?\d+|seed\d+", re.IGNORECASE)
_ANY_LAST_NUMBER = re.compile(r"[\W_]*\d+(?!.*\d)\)?")


def models_of(files: Iterable[str], options: Options) -> dict[str, str]:
    """For each file's name, the model that it is a seed of, or else that name."""
    own = {name: name for name in files}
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
    others = table.cells.drop(columns=column)
    return {
        seed: Table(f"{table.name}, {column} {seed}", others[seeds == seed], True, [*notes], [*table.warnings])
        for seed in natsorted(seeds.unique())
    }


def _column(table: Table, options: Options) -> str | None:
    if options.repeat:
        return None if options.repeat in (NONE, FILES) else table.find(options.repeat)
    stated = {table.find(name) for name in (*options.given(*MEANING).values(), *(options.by or ()))}
    for name in (name for name in table.cells if headings.names(name, "repeat") and name not in stated):
        cells = table.cells[name]
        if cells.dtype.kind == "f" or not 1 < cells.nunique() <= MOST_SEEDS:
            continue
        is_plain, has_ids, is_repeated = headings.rank("repeat", name) == 0, *_tests_the_same(table, name, options)
        if is_repeated and (is_plain or has_ids):
            return name
        if is_repeated:
            problem = f"{name!r} may number several trainings of one model, each scored on the same cases."
            raise table.ask(problem, answer(repeat=name), answer("to count every row as a case", repeat=NONE))
        if is_plain and not headings.names(name, "fold") and cells.str.contains(r"\d").all():
            problem = f"the values of {name!r} don't hold the same test cases, so they can't be paired as seeds."
            as_folds = answer("if each has its own split", fold=name, repeat=NONE)
            raise table.ask(problem, as_folds, answer("to count every row as a case", repeat=NONE))
    return None


def _tests_the_same(table: Table, column: str, options: Options) -> tuple[bool, bool]:
    """Whether the rows have ids, and whether each value has the same test rows: by those, or by the labels in order."""
    rest = replace(table, cells=table.cells.drop(columns=column), notes=[], warnings=[])
    frame = rows_of(rest, find_schema(rest, options)).of(TEST).frame
    has_ids = "id" in frame
    cases = frame.assign(id=identities(frame["id"]))["id"] if has_ids else frame["label"]
    each = {tuple(sorted(own) if has_ids else own) for _, own in cases.groupby(table.cells[column])}
    return has_ids, len(each) == 1


def _grouped(names: Iterable[str], number: re.Pattern[str]) -> dict[str, str]:
    """Those that are alike without the number get that shorter name. It is empty if none are alike."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[number.sub("", name).strip("-_ ./") or "model"].append(name)
    models = {name: short if len(some) > 1 else name for short, some in alike.items() for name in some}
    return models if any(len(some) > 1 for some in alike.values()) else {}


def _refuse_the_files(names: Mapping[str, str]) -> dict[str, str]:
    raise InputError(f"{option('repeat', FILES)} needs files whose names differ only by a number, not {listed(names)}.")
