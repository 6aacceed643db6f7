"""Turn a caller's labels and scores into a run, or say what is wrong with them."""

from typing import Any

import numpy as np

from capsnb.errors import InputError
from capsnb.evidence import Kind, Run, Scored


def as_run(y_true: Any, scores: Any, class_names: Any, groups: Any) -> tuple[Run, list[str]]:
    """The arguments of `evaluate` as a run and its class names. Rows are matched by position."""
    truth, table = _array(y_true, "y_true"), _array(scores, "scores")
    if truth.ndim == 2 and np.isin(truth, (0, 1)).all() and (truth.sum(1) == 1).all():
        truth = truth.argmax(1)
    truth = _column(truth, "y_true", len(table))
    codes = None if groups is None else np.unique(_column(groups, "groups", len(table)), return_inverse=True)[1]
    names = None if class_names is None else [_name(name) for name in class_names]
    by_name, kind = False, _kind(table, truth, names)
    if kind == "labels":
        table = _column(table, "scores", len(table))
        names = names or [_name(label) for label in np.unique(np.r_[truth, table])]
        by_name = class_names is None
        table = _indices(table, names, by_name, "scores")[:, None] == np.arange(len(names))
    elif table.ndim == 1:
        table = _numbers(table[:, None])
        table = np.c_[1 - table, table] if table.min() >= 0 and table.max() <= 1 else np.c_[-table, table]
    else:
        table, header = _numbers(table), [_name(name) for name in getattr(scores, "columns", ())]
        if names and sorted(names) == sorted(header):
            table = table[:, [header.index(name) for name in names]]
        elif not names and header not in ([], [str(index) for index in range(len(header))]):
            names, by_name = header, True
    classes = table.shape[1]
    if names is None:
        names = [_name(label) for label in (range(classes) if _are_indices(truth, classes) else np.unique(truth))]
    if len(names) != classes or len(set(names)) != classes or classes < 2:
        raise InputError(
            f"scores covers {classes} classes, but the labels or class_names give {len(set(names))} distinct names. "
            "Pass class_names with one name for each column, and at least two."
        )
    test = Scored(np.arange(len(truth)), _indices(truth, names, by_name, "y_true"), table, codes)
    return Run("scores", kind, test), names


def _kind(table: np.ndarray, truth: np.ndarray, names: list[str] | None) -> Kind:
    """Tell predicted labels from scores. Ranking is all that matters here, so any scores count as logits."""
    if table.ndim == 2:
        return "logits"
    known = {*(names or ()), *map(_name, np.unique(truth))}
    whole = table.dtype.kind in "biu" and (len(known) > 2 or set(map(_name, np.unique(table))) <= known)
    return "labels" if whole or (isinstance(table[0], str) and not known.isdisjoint(table)) else "logits"


def _array(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {what} differ in length. Give every row the same number of values.") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{what} has shape {array.shape}. Give a list or a table with one row for each example.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _column(values: Any, what: str, rows: int) -> np.ndarray:
    array = _array(values, what)
    if array.shape != (rows,):
        raise InputError(f"{what} has shape {array.shape}, but scores has {rows} rows. Give one value for each row.")
    if array.dtype.kind in "fO":
        missing = (row for row, x in enumerate(array.tolist()) if x is None or str(x == x) != "True")
        if (row := next(missing, None)) is not None:
            raise InputError(f"{what} has no value in row {row} (counting from 0). Fill it in or drop the row.")
    if array.dtype.kind == "O":
        array = np.array(array.tolist())
    return array


def _numbers(table: np.ndarray) -> np.ndarray:
    try:
        numbers = table.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"scores holds something that is not a number ({error}). Pass only the scores.") from None
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        raise InputError(f"scores has {numbers[row, column]} in row {row}, column {column} (from 0). Give a number.")
    return numbers


def _name(label: Any) -> str:
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def _are_indices(labels: np.ndarray, classes: int) -> bool:
    return labels.dtype.kind in "biuf" and bool(np.isin(labels, np.arange(classes)).all())


def _indices(labels: np.ndarray, names: list[str], by_name: bool, what: str) -> np.ndarray:
    """Numbers that could be either names or indices are indices, unless `by_name`."""
    values, first, place = np.unique(labels, return_index=True, return_inverse=True)
    unknown = [row for value, row in zip(values, first, strict=True) if _name(value) not in names]
    if _are_indices(values, len(names)) and (unknown or not by_name):
        return labels.astype(int)
    if unknown:
        row = min(unknown, key=lambda row: _are_indices(labels[row : row + 1], len(names)))
        raise InputError(
            f"{what} has {_name(labels[row])!r} in row {row} (counting from 0), which is not a class. "
            f"Use an index from 0 to {len(names) - 1}, or one of {names}."
        )
    return np.array([names.index(_name(value)) for value in values])[place]
