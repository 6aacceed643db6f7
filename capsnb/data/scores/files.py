"""Read the tables that the option `scores` names, with their truth and their other sources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from capsnb.data.scores import repeats
from capsnb.data.scores.model import Model
from capsnb.data.scores.reading import external_rows, read_model, unknown_rows
from capsnb.data.scores.runs import as_evidence
from capsnb.data.tables.cells import Table, from_frame, open_table
from capsnb.data.tables.join import joined
from capsnb.data.tables.schema import MEANING
from capsnb.evidence import Given
from capsnb.options import DEFAULTS, NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.runtime.questions import with_one_question

MOST_FOLDERS = 3  # in a model's name


def read_tables(
    sources: Any, options: Options = DEFAULTS, external: Sequence[Any] = (), unknown: Sequence[Any] = ()
) -> Given:
    """One run for each table, all with the same rows and classes in the same order.

    `sources` is a file or a data frame, a list of them, or a dictionary of them by the models' names.
    Whatever had to be decided is in `card.audit["notes"]`. `external` lists files of one model's scores on other data.
    """
    tables = _opened(sources, options)
    if any(len(tables) > 1 or not isinstance(file, str | PathLike) for file in (*external, *unknown)):
        raise InputError(
            f"{option('external' if external else 'unknown')} takes a file of one model's scores. "
            "For several models or a data frame, add those rows to each table, with 'external' in a column 'split'."
        )
    elsewhere, strange = (_opened(files, options) if files else {} for files in (external, unknown))
    truth = None if options.table in (None, NONE) else open_table(Path(str(options.table)).expanduser(), options)
    return with_one_question(partial(_read, tables, truth, elsewhere, strange), options)


def _opened(sources: Any, options: Options) -> dict[str, Table]:
    return {
        name: from_frame(name, source, options) if isinstance(source, pd.DataFrame) else open_table(source, options)
        for name, source in _named_tables(sources).items()
    }


def _read(
    tables: dict[str, Table],
    truth: Table | None,
    external: dict[str, Table],
    unknown: dict[str, Table],
    options: Options,
) -> Given:
    repeats.check_the_column(tables.values(), options)
    whole = {name: joined(table, truth, options) if truth else (table, None) for name, table in tables.items()}
    every = [*(table for table, _ in whole.values()), *external.values()]
    seeds: dict[str, list[Model]] = {}
    models = repeats.models_of(whole, options)
    for file, name in models.items():
        table, ids = whole[file]
        if len(alike := [other for other in models if models[other] == name]) > 1:
            table.notes.append(f"These are taken as the seeds of one model: {listed(alike)}.")
        asked = _for(table, every, options)
        for seed, own in repeats.by_seed(table, asked).items():
            seeds.setdefault(name, []).append(model := read_model(own, asked, ids))
            for source, other in _of_the_seed(seed, external, options).items():
                other = joined(other, truth, options)[0] if truth and _lacks_the_truth(other, model) else other
                model.external[source] = external_rows(model, other, _for(other, every, options))
            for source, other in _of_the_seed(seed, unknown, options).items():
                model.unknown[source] = unknown_rows(model, other)
    return as_evidence(seeds, options)


def _of_the_seed(seed: str, others: dict[str, Table], options: Options) -> dict[str, Table]:
    """Its own rows of each table from elsewhere."""
    each = {name: repeats.by_seed(table, options) for name, table in others.items()}
    for name in (name for name, seeds in each.items() if seed not in seeds):
        raise InputError(f"{others[name].name} hasn't the seeds of the main table. Give both the same column of seeds.")
    return {name: seeds[seed] for name, seeds in each.items()}


def _for(table: Table, every: list[Table], options: Options) -> Options:
    """Without the columns that it lacks and another table has. They were meant for that one."""

    def is_anothers(name: str) -> bool:
        return not table.find(name) and any(other.find(name) for other in every)

    others: dict[str, Any] = {role: None for role, name in options.given(*MEANING).items() if is_anothers(name)}
    scores = [name for name in options.score_column or () if not is_anothers(name)]
    return replace(options, **others, score_column=tuple(scores) or None)


def _lacks_the_truth(table: Table, model: Model) -> bool:
    schema = model.rows.schema
    return not all(map(table.find, schema.marks.values() or [schema.roles["label"]]))


def _named_tables(sources: Any) -> dict[str, Path | pd.DataFrame]:
    """The tables by their models' names. Those that came without one are named after their files."""
    if isinstance(sources, Mapping):
        names, tables = list(map(str, sources)), list(sources.values())
    else:
        several = isinstance(sources, Iterable) and not isinstance(sources, str | pd.DataFrame)
        names, tables = [], list(sources) if several else [sources]
    if not tables:
        raise InputError("No table of scores was given. Name at least one file.")
    if not all(isinstance(table, str | PathLike | pd.DataFrame) for table in tables):
        raise InputError("scores takes files or data frames. For arrays, use Study.from_arrays(y_true, scores).")
    tables = [table if isinstance(table, pd.DataFrame) else Path(table) for table in tables]
    names = names or _model_names([table if isinstance(table, Path) else Path("model") for table in tables])
    return dict(zip(names, tables, strict=True))


def _model_names(files: list[Path]) -> list[str]:
    """Each file's stem. Those that share one get folders, extensions or numbers, whichever parts them all."""
    choices = [
        *(
            ["/".join(path.absolute().with_suffix("").parts[-depth:]) for path in files]
            for depth in range(1, MOST_FOLDERS + 2)
        ),
        [path.name for path in files],
        [f"{path.stem} ({number})" for number, path in enumerate(files, 1)],
    ]

    def name(at: int) -> str:
        alike = [other for other, path in enumerate(files) if path.stem == files[at].stem]
        return next(names[at] for names in choices if len({names[other] for other in alike}) == len(alike))

    return list(map(name, range(len(files))))
