"""A caller's labels and scores as a table whose every role is known. Rows are matched by position."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from capsnb.data.kinds import is_one_hot
from capsnb.data.misreadings import are_indices, classes_behind_numbers
from capsnb.data.names import places
from capsnb.data.scores.model import Model
from capsnb.data.scores.reading import guarded, without_unlabelled
from capsnb.data.scores.runs import as_evidence
from capsnb.data.tables.cells import Table, from_frame
from capsnb.data.tables.contents import as_numbers, as_words
from capsnb.data.tables.findings import marks_findings
from capsnb.data.tables.rows import rows_of
from capsnb.data.tables.schema import Schema
from capsnb.evidence import Given
from capsnb.options import NONE, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed
from capsnb.runtime.questions import Question

Columns: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, ArrayLike]
_ROLES = {"label": "y_true", "group": "groups", "id": "ids", "prediction": "scores"}  # as the arguments are called


def read_arrays(
    y_true: ArrayLike,
    scores: ArrayLike | Mapping[str, ArrayLike],
    class_names: Iterable[object] | None,
    groups: ArrayLike | None,
    ids: ArrayLike | None,
    metadata: Columns | None,
    options: Options,
) -> Given:
    """From the arguments of `Study.from_arrays`."""
    given = scores if isinstance(scores, Mapping) else {"model": scores}
    if not given:
        raise InputError("scores holds no model. Give an array, or a dictionary such as {'mine': array}.")
    truth, names = _array(y_true, "y_true"), None if class_names is None else _words(class_names)
    known = _metadata(metadata, len(truth))
    for what, values in {"groups": groups, "ids": ids}.items():
        known |= {} if values is None else {what: _filled(_one_for_each_row(values, what, len(truth)), what)}
    if marks_findings(truth):
        headers = (_words(one.columns) for one in (y_true, *given.values()) if isinstance(one, pd.DataFrame))
        layout = partial(_of_findings, truth, names or next(headers, _words(range(truth.shape[1]))))
    else:
        labels = truth.argmax(1) if truth.ndim == 2 and is_one_hot(truth) else truth
        header = next((own for one in given.values() if (own := _header(one))), None)
        layout = partial(_of_classes, _filled(_one_for_each_row(labels, "y_true", len(truth)), "y_true"), names, header)
    models = {}
    for name, values in given.items():
        place = str(name) if len(given) > 1 else "scores"
        if (count := len(_array(values, place))) != len(truth):
            raise InputError(f"y_true has {len(truth)} rows, but {place} has {count} rows. Give one for each.")
        cells, schema = layout(values, place)
        roles = {role: column for role, column in _ROLES.items() if column in cells or column in known}
        table = Table(place, cells.assign(**known))
        models[str(name)] = [_model(table, replace(schema, roles=roles), options)]
    return as_evidence(models, options, keeps_order=True)


def _model(table: Table, schema: Schema, options: Options) -> Model:
    """Every role is stated, so no other column is asked about."""
    rows = without_unlabelled(rows_of(table, schema), options)
    try:
        model = guarded(rows, replace(options, group=NONE, weight=NONE))
    except Question as asked:
        if "id" not in asked.answers[-1].options:
            raise
        raise InputError("Some ids are repeated with other values. Pass them as groups=, and not as ids=.") from None
    table.notes.clear()  # of choices that the caller has made already
    return model


def _of_classes(
    labels: pd.Series, given: list[str] | None, shared: list[str] | None, scores: ArrayLike, place: str
) -> tuple[pd.DataFrame, Schema]:
    """`given` holds the caller's class names, and `shared` those of the first model that is a data frame."""
    values, true = _array(scores, place), _in_order(labels)
    if _are_answers(values, true, given):
        answers = _filled(values, place)
        if not (given or shared) and (behind := classes_behind_numbers(true, said := _in_order(answers))):
            problem = f"The labels are {listed(true)}, but the predictions {listed(said)}."
            raise InputError(f"{problem} Which class is 0, which 1, and so on? Add class_names={behind}")
        names = given or shared or _in_order(pd.concat([labels, answers]))
        cells, columns = pd.DataFrame({"scores": _named(answers, names, not given, place)}), {}
    else:
        cells, header = _numbers(values, place), _header(scores)
        count = max(len(cells.columns), 2)
        own = _words(range(count)) if are_indices(true, count) else true
        names = given or header or (shared if shared and sorted(shared) != sorted(own) else own)
        if len(names) != count or len(set(names)) != count:
            raise InputError(
                f"{place} covers {count} classes, but the labels or class_names give {len(set(names))} distinct names. "
                "Pass class_names with one name for each column, and at least two."
            )
        order = header if header and sorted(header) == sorted(names) else names
        columns = dict(zip(order[-len(cells.columns) :], cells, strict=True))
    if len(names) < 2:
        raise InputError(f"y_true and {place} have only the class {names[0]!r}. Pass class_names with at least two.")
    return cells.assign(y_true=_named(labels, names, not given, "y_true")), Schema(
        {}, classes=tuple(names), scores=columns
    )


def _of_findings(marks: np.ndarray, names: list[str], scores: ArrayLike, place: str) -> tuple[pd.DataFrame, Schema]:
    cells, header = _numbers(_array(scores, place), place), _header(scores) or []
    order = header if set(names) <= set(header) else names
    if len(names) != marks.shape[1] or len(order) != len(cells.columns):
        raise InputError(f"y_true marks {marks.shape[1]} findings. Give a score and a name for each.")
    truth = {f"y_true {at}": as_words(pd.Series(column.astype(int))) for at, column in enumerate(marks.T)}
    columns = {name: cells.columns[order.index(name)] for name in names}
    schema = Schema({}, dict(zip(names, truth, strict=True)), True, scores=columns, set_aside=tuple(cells))
    return cells.assign(**truth), schema


def _are_answers(values: np.ndarray, true: list[str], given: list[str] | None) -> bool:
    """Whether one value for each row names a class, and isn't the score of the second of two."""
    known = {*(given or ()), *true}
    if values.ndim == 1 and values.dtype.kind in "biu":
        said = set(_words(np.unique(values)))
        return len(known) > 2 or said <= known or (said == {"0", "1"} and known == {"1", "2"})
    return values.ndim == 1 and isinstance(values[0], str) and not known.isdisjoint(values)


def _named(cells: pd.Series, names: list[str], by_name: bool, what: str) -> pd.Series:
    """Numbers that could be either names or indices are indices, unless `by_name`."""
    found = places(cells, names)
    if are_indices(cells.unique(), len(names)) and (found.min() < 0 or not by_name):
        found = places(cells, _words(range(len(names))))
    if found.min() < 0:
        row = np.argmax((found < 0) * (2 - cells.isin(_words(range(len(names))))))  # first, one that is no index either
        raise InputError(
            f"{what} has {cells[row]!r} in row {row} (counting from 0), which is not a class. "
            f"Use an index from 0 to {len(names) - 1}, or one of {listed(names)}."
        )
    return pd.Series(np.array(names, object)[found], dtype=object)


def _words(values: Iterable[object]) -> list[str]:
    return as_words(pd.Series(list(values), dtype=object)).tolist()


def _in_order(cells: pd.Series) -> list[str]:
    """As NumPy sorts them, which is how scikit-learn orders its columns."""
    names = sorted(cells.unique())
    return sorted(names, key=float) if not np.isnan(as_numbers(names)).any() else names


def _header(scores: ArrayLike) -> list[str] | None:
    """A data frame's names for its classes, unless they only count its columns."""
    names = _words(scores.columns) if isinstance(scores, pd.DataFrame) else []
    return names if len(names) > 1 and names != _words(range(len(names))) else None


def _array(values: ArrayLike, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {what} differ in length. Give every row the same number of values.") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{what} has shape {array.shape}. Give a list or a table with one row for each example.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _one_for_each_row(values: ArrayLike, what: str, rows: int) -> np.ndarray:
    if (array := _array(values, what)).shape != (rows,):
        raise InputError(f"{what} has shape {array.shape}. Give one value for each of {rows} rows.")
    return array


def _filled(values: np.ndarray, what: str) -> pd.Series:
    cells = as_words(pd.Series(values.astype(int) if values.dtype == bool else values))
    if (cells == "").any():
        raise InputError(f"{what} has no value in row {np.argmax(cells == '')} (counting from 0). Fill it in.")
    return cells


def _numbers(values: np.ndarray, place: str) -> pd.DataFrame:
    try:
        numbers = values.reshape(len(values), -1).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} holds something that is not a number ({error}). Pass only the scores.") from None
    for row, column in np.argwhere(~np.isfinite(numbers))[:1]:
        raise InputError(f"{place} has {numbers[row, column]} in row {row}, column {column} (from 0). Give a number.")
    return pd.DataFrame(numbers, copy=False).add_prefix("scores ")


def _metadata(metadata: Columns | None, rows: int) -> dict[str, pd.Series]:
    if metadata is None:
        return {}
    if not isinstance(metadata, pd.DataFrame | pd.Series | Mapping):
        raise InputError("metadata must be a data frame, or a dictionary such as {'site': sites}.")
    columns = metadata.to_frame() if isinstance(metadata, pd.Series) else metadata
    checked = {name: _one_for_each_row(values, f"metadata's {name!r}", rows) for name, values in columns.items()}
    return dict(from_frame("metadata", pd.DataFrame(checked)).cells.items()) if checked else {}
