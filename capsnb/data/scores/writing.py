"""Write a table of scores."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from capsnb.data.tables.cells import as_text
from capsnb.runtime.files import write_whole


def write_scores(
    target: str | PathLike | TextIO,
    scores: np.ndarray,
    classes: Sequence[str],
    ids: Iterable[object],
    labels: Iterable[int | str] | None = None,
    others: Mapping[str, Iterable[object]] | None = None,
) -> None:
    """Write a CSV table that `read_tables` reads back exactly. `labels` are names, or positions in `classes`."""
    if isinstance(target, str | PathLike):

        def save(path: Path) -> None:
            with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
                write_scores(file, scores, classes, ids, labels, others)

        return write_whole(Path(target), save)
    text = {"id": [str(name) for name in ids]}
    if labels is not None:
        text["label"] = [label if isinstance(label, str) else classes[label] for label in labels]
    text |= {as_text(name): list(map(str, cells)) for name, cells in (others or {}).items()}
    writer = csv.writer(target, lineterminator="\n")
    # The prefix keeps a class named "label" or "=1+1" from being taken for anything else.
    writer.writerow([*text, *(f"score_{name}" for name in classes)])
    safe = zip(*(map(cache(as_text), cells) for cells in text.values()), strict=True)
    writer.writerows((*cells, *row.tolist()) for cells, row in zip(safe, scores, strict=True))
