"""The one interpreter of scores: what kind they are, whether they come from a table, from arrays or from a model."""

from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from capsnb.errors import choose
from capsnb.evidence import Kind

ROUNDING = 1e-4  # scores this far outside 0 to 1 still count as inside
FEW_ROWS = 0.05  # so small a share of odd rows is more likely a fault than a sign of another kind
IN_WORDS = {
    "probabilities": "probabilities",
    "logits": "logits",
    "lengths": "capsule lengths",
    "labels": "predicted labels alone",
}


@dataclass(frozen=True)
class Doubt:
    """A score that makes the reading unsafe. In `problem`, {option} stands for the caller's way to state a kind."""

    row: int
    column: int
    problem: str


@dataclass(frozen=True, eq=False)
class Reading:
    scores: np.ndarray  # (rows, classes)
    kind: Kind
    were_percentages: bool = False
    doubt: Doubt | None = None
    odd_row: int | None = None  # one that doesn't sum to 1, where nearly all do


def checked_kind(kind: str | None) -> Kind | None:
    return None if kind is None else cast(Kind, choose("kind", kind, get_args(Kind)))


def interpret(values: np.ndarray, stated: Kind | None = None) -> Reading:
    """Read finite numbers of shape (rows, columns), as the `stated` kind or else as the one that fits every row.

    A lone column is the score of the second of two classes.
    """
    percentages = _are_percentages(values, stated)
    if percentages:
        values = values / 100
    outside = (values < -ROUNDING) | (values > 1 + ROUNDING)
    if stated == "logits" or outside.any():
        doubt = _doubt(values, outside, stated)
        scores = np.hstack([-values / 2, values / 2]) if values.shape[1] == 1 else values
        return _as_labels(scores) if stated == "labels" else Reading(scores, "logits", percentages, doubt)

    values = values.clip(0, 1)
    scores = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
    if stated == "labels" or (stated is None and is_one_hot(scores)):
        return _as_labels(scores)
    if stated:
        return Reading(scores, stated, percentages)
    sums_to_one = _sum_to(1, scores)
    if sums_to_one.all():
        return Reading(scores, "probabilities", percentages)
    odd_row = int(sums_to_one.argmin()) if sums_to_one.mean() > 1 - FEW_ROWS else None
    return Reading(scores, "lengths", percentages, odd_row=odd_row)


def tolerance(classes: int) -> float:
    """How far from 1 a row of probabilities may sum, once it is rounded to two decimals."""
    return min(0.005 * classes, 0.05) + 1e-6


def one_hot(indices: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes, dtype=np.float32)[indices]


def is_one_hot(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all())


def _as_labels(scores: np.ndarray) -> Reading:
    return Reading(one_hot(scores.argmax(1), scores.shape[1]), "labels")


def _sum_to(whole: int, values: np.ndarray) -> np.ndarray:
    return np.abs(values.sum(1) / whole - 1) <= tolerance(values.shape[1])


def _could_be_percentages(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and 1 + ROUNDING < values.max() <= 100)


def _are_percentages(values: np.ndarray, stated: Kind | None) -> bool:
    if stated == "logits" or not _could_be_percentages(values):
        return False
    if values.shape[1] == 1:
        return stated is not None
    return bool(_sum_to(100, values).all())


def _doubt(values: np.ndarray, outside: np.ndarray, stated: Kind | None) -> Doubt | None:
    """Why scores that leave 0 to 1 may not be logits after all."""
    if stated in ("logits", "labels"):
        return None
    if values.shape[1] == 1 and _could_be_percentages(values):
        problem = "scores that are never negative but exceed 1 are ambiguous."
        return Doubt(int(values.argmax()), 0, problem + " Give {option}logits, or for percentages probabilities.")
    if stated is None and outside.any(1).mean() > FEW_ROWS:
        return None
    row, column = np.argwhere(outside)[0]
    return Doubt(row, column, f"{values[row, column]:g} is outside 0 to 1. Correct it, or give {{option}}logits.")
