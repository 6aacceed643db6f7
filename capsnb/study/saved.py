"""A study in a folder: its options, and its rows and scores or its images."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from capsnb.data.tables.contents import as_words
from capsnb.evidence import External, Given, Run
from capsnb.runtime.errors import InputError
from capsnb.specs import Json
from capsnb.store import Store


def is_a_study(folder: object) -> bool:
    return isinstance(folder, str | Path) and Path(folder, "study", "about.npz").expanduser().is_file()


def prepare(folder: str | Path) -> Path:
    """Only a folder that is new or empty is written to."""
    path = Path(folder).expanduser().resolve()
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{folder} isn't empty. Save the study into a new folder.")
    return path


def put_about(folder: Path, options: Json, source: Json) -> None:
    """This comes last, so a study that was cut short doesn't open."""
    Store(folder).write("study", "about", {"options": options, "source": source}, {})


def about(folder: Path) -> Json:
    if not is_a_study(folder) or (record := Store(folder).read("study", "about")) is None:
        raise InputError(f"{folder} holds no saved study. Make one with study.save(folder).")
    return record[0]


def put_scores(evidence: Given, folder: Path) -> None:
    """As they were read, so that nothing reads them again."""
    store, numbers = Store(folder), count()

    def put(run: Run) -> str:
        store.put_run(run, key := str(next(numbers)))
        return key

    others = {} if evidence.metadata is None else evidence.metadata
    columns = {str(name): as_words(cells).tolist() for name, cells in others.items()}
    known = [None if values is None else values.tolist() for values in (evidence.ids, evidence.groups, evidence.folds)]
    external = {
        name: vars(source) | {"models": [put(run) for runs in source.models.values() for run in runs]}
        for name, source in evidence.elsewhere.items()
    }
    runs = list(map(put, evidence.scores.values()))
    store.write(
        "rows",
        "scores",
        {"runs": runs, "columns": columns, "external": external, "known": known, "several": list(evidence.several)},
        {},
    )
    for place, own in enumerate(evidence.several.values()):
        put_scores(own, folder / str(place))
    store.put_card("scores", evidence.card)


def scores(folder: Path) -> Given:
    store = Store(folder)
    card, rows = store.card("scores"), store.read("rows", "scores")
    assert card is not None and rows is not None, "put_scores wrote them"
    about, _ = rows

    def stored(keys: Iterable[str]) -> dict[str, Run]:
        return {key: run for key in keys if (run := store.run(key))}

    def by_model(keys: Iterable[str]) -> dict[str, list[Run]]:
        runs = stored(keys).values()
        return {run.name: [seed for seed in runs if seed.name == run.name] for run in runs}

    ids, groups, folds = (None if values is None else np.array(values, object) for values in about["known"])
    elsewhere = {name: External(by_model(source.pop("models")), **source) for name, source in about["external"].items()}
    metadata = pd.DataFrame(about["columns"], dtype=object) if about["columns"] else None
    several = {name: scores(folder / str(at)) for at, name in enumerate(about.get("several", ()))}
    return Given(card, stored(about["runs"]), ids, groups, metadata, elsewhere, folds, several)
