"""Evidence that a user brings: scores in files, in data frames or in arrays. There is nothing to train."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capsnb.data.metadata import as_words
from capsnb.data.scores.runs import named_tables, read_tables, scores_card
from capsnb.errors import InputError
from capsnb.evidence import TEST, Card, External, Probe, Run
from capsnb.metrics.arrays import one_for_each_row, read_models
from capsnb.runtime import tell
from capsnb.specs import Job
from capsnb.store import Store
from capsnb.study.external import listed_sources
from capsnb.told import Told

_HANDED_ON = "capsnb.store"  # in a notebook's `scores` parameter: the folder of scores that were read already


@dataclass(eq=False)
class GivenScores:
    card: Card
    core: list[Run]  # one for each model
    sources: list[Any]  # each one's file, or else its name
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    metadata: pd.DataFrame | None = None
    elsewhere: dict[str, External] = field(default_factory=dict)
    computed: dict[Any, Any] = field(default_factory=dict)
    data = None

    @classmethod
    def open(
        cls, scores: Any, kind: str | None, positive: str | None, told: Told, external: Any
    ) -> "GivenScores | None":
        """From the `scores` argument of `Study`. None if that gives none."""
        if isinstance(scores, GivenScores):
            return scores
        if scores is None or (isinstance(scores, list | tuple) and not scores):
            return None
        if isinstance(scores, Mapping) and set(scores) == {_HANDED_ON}:
            return cls._from_store(Store(scores[_HANDED_ON]))
        if isinstance(scores, Mapping) and set(scores) == {"files", "kind", "positive"}:  # as a notebook can give them
            scores, kind, positive = scores["files"], scores["kind"], scores["positive"]
        tables = named_tables(scores)
        read = read_tables(tables, kind, positive, told, [source for _, source in listed_sources(external)])
        sources = [table if isinstance(table, Path) else name for name, table in tables.items()]
        return cls(read.card, list(read.runs.values()), sources, read.ids, read.groups, read.metadata, read.external)

    @classmethod
    def from_arrays(
        cls, y_true: Any, scores: Any, class_names: Any, groups: Any, ids: Any, metadata: Any, kind: str | None
    ) -> "GivenScores":
        """From the arguments of `Study.from_arrays`."""
        models = scores if isinstance(scores, Mapping) else {"model": scores}
        read = read_models(y_true, models, class_names, groups, kind)
        runs, first = {name: one.run for name, one in read.items()}, next(iter(read.values()))
        labels, warnings = first.run.test.labels, {name: one.warnings for name, one in read.items()}
        card = scores_card(runs, first.classes, labels, np.full(len(labels), TEST, np.int8), {}, warnings)
        for warning in card.audit["warnings"]:
            tell(warning)
        ids = None if ids is None else one_for_each_row(ids, "ids", len(labels)).astype(str)
        groups = None if groups is None else one_for_each_row(groups, "groups", len(labels)).astype(str)
        return cls(card, list(runs.values()), list(runs), ids, groups, _as_frame(metadata, len(labels)))

    @classmethod
    def _from_store(cls, store: Store) -> "GivenScores":
        card, rows = store.card("scores"), store.read("rows", "scores")
        assert card is not None and rows is not None, "hand_on wrote them"
        about, arrays = rows

        def stored(keys: Iterable[str]) -> list[Run]:
            return [run for key in keys if (run := store.run(key))]

        runs = stored(about["runs"])
        columns = {name: arrays[f"column{place}"] for place, name in enumerate(about["columns"])}
        elsewhere = {
            name: External({run.name: [run] for run in stored(keys)}, notes) for name, keys, notes in about["external"]
        }
        known = arrays.get("ids"), arrays.get("groups"), pd.DataFrame(columns) if columns else None
        return cls(card, runs, [run.name for run in runs], *known, elsewhere)

    def hand_on(self, folder: Path) -> dict[str, Any]:
        """Notebook parameters for these scores. They are saved as they were read, so no chapter reads them again."""
        store, numbers = Store(folder), count()

        def put(run: Run) -> str:
            store.put_run(run, key := str(next(numbers)))
            return key

        columns = {} if self.metadata is None else {str(name): as_words(cells) for name, cells in self.metadata.items()}
        external = [
            (name, [put(run) for (run,) in source.models.values()], source.notes)
            for name, source in self.elsewhere.items()
        ]
        about = {"runs": list(map(put, self.core)), "columns": list(columns), "external": external}
        arrays = {f"column{place}": cells for place, cells in enumerate(columns.values())}
        store.write("rows", "scores", about, arrays | {"ids": self.ids, "groups": self.groups})
        store.put_card("scores", self.card)
        return {"scores": {_HANDED_ON: str(folder)}}

    @property
    def models(self) -> list[str]:
        return [run.name for run in self.core]

    def runs(self, study: str) -> list[Run]:
        return self.core if study == "core" else []

    def external(self) -> dict[str, External]:
        return self.elsewhere

    def has(self, study: str) -> bool:
        return study == "core"

    def repeats(self) -> list[list[Run]]:
        return []

    def probes(self, name: str, study: str) -> list[tuple[Run, Probe]]:
        return []

    def left_out(self, name: str, study: str) -> dict[str, str]:
        return {} if name == "core" else dict.fromkeys(self.models, "only its scores were given")

    def model(self, name: str) -> Any:
        raise InputError(f"{name!r} is your own model, and capsnb has only its scores. Load it as you usually do.")

    def jobs(self, studies: Sequence[str]) -> list[Job]:
        return []

    def pending(self, studies: Sequence[str], weights: bool) -> list[Job]:
        return []

    def gather(self, studies: Sequence[str], **_options: Any) -> None:
        if tuple(studies) != ("core",):
            raise InputError("Tables of scores allow only the core study. The others need images and a model.")


def _as_frame(metadata: Any, rows: int) -> pd.DataFrame | None:
    if metadata is None:
        return None
    if not isinstance(metadata, pd.DataFrame | pd.Series | Mapping):
        raise InputError("metadata must be a data frame, or a dictionary such as {'site': sites}.")
    columns = metadata.to_frame() if isinstance(metadata, pd.Series) else metadata
    for name, values in columns.items():
        if np.shape(values) != (rows,):
            raise InputError(
                f"metadata's {name!r} has shape {np.shape(values)}. Give one value for each of {rows} rows."
            )
    return pd.DataFrame({name: pd.Series(values).reset_index(drop=True) for name, values in columns.items()})
