"""How far some rows lag behind the rest: those of a class, of a hospital or of another source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from capsnb.evidence import Run
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import minus, rate_interval

Key = TypeVar("Key")


@dataclass(frozen=True)
class Lag:
    """The accuracy on some rows, and on those that they are compared with."""

    own: Estimate
    others: Estimate
    rows: int

    @cached_property
    def gap(self) -> Estimate:
        return minus(self.others, self.own).within(-1, 1)


def accuracy(runs: Sequence[Run]) -> Estimate:
    """The mean over seeds."""
    return rate_interval([run.test.correct for run in runs], groups=runs[0].test.groups)


def lags(runs: Sequence[Run], codes: np.ndarray, fewest: int = 1) -> dict[int, Lag]:
    """Each code's test rows against all the others, where both sides have at least `fewest`."""
    right, groups = np.mean([run.test.correct for run in runs], 0), runs[0].test.groups

    def rate(mask: np.ndarray) -> Estimate:
        return rate_interval(right[mask], groups=None if groups is None else groups[mask])

    counts = dict(zip(*(part.tolist() for part in np.unique(codes, return_counts=True)), strict=True))
    kept = {code: count for code, count in counts.items() if fewest <= count <= len(codes) - fewest}
    return {code: Lag(rate(codes == code), rate(codes != code), count) for code, count in kept.items()}


def clearest_first(gaps: Mapping[Key, Estimate]) -> list[Key]:
    """The keys, starting with the gap that is surely the largest once all are widened for how many there are."""
    return sorted(gaps, key=lambda key: -gaps[key].one_of(len(gaps)).low)
