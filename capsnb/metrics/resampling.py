"""The bootstrap, which gives any measure's variance.

A measure's *draws* are an array whose first row is its value on the test set, and whose other rows are its values on
the resamples. The same test rows always get the same resamples, so subtracting two models' draws pairs them.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

RESAMPLES = 1000
MOST_UNITS = 5000


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """`top / bottom`, undefined unless `bottom` is positive."""
    return top / np.where(bottom > 1e-9, bottom, np.nan)


def average(values: Any, axis: int = -1) -> np.ndarray:
    """The mean of those values that are defined."""
    return ratio(np.nansum(values, axis), np.sum(~np.isnan(values), axis))


def variance(draws: np.ndarray) -> float:
    """One measure's variance, over the resamples in which it is defined."""
    defined = draws[1:][np.isfinite(draws[1:])]
    return float(defined.var()) if len(defined) else 0.0


def bias(draws: np.ndarray) -> float:
    """How far above its true value a measure tends to come out, as the PR area of a small class does."""
    defined = draws[1:][np.isfinite(draws[1:])]
    return float(defined.mean() - draws[0]) if len(defined) else 0.0


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """That of two measures over the resamples, or 0 if either never varies."""
    defined = np.isfinite(first + second)
    (own, shared), (_, other) = np.cov(first[defined], second[defined], bias=True)
    return float(shared / np.sqrt(own * other)) if min(own, other) > 1e-18 else 0.0


class Bootstrap:
    """Resamples of a test set, held as a weight for each unit: an image, or a whole group. Get one from `bootstrap`."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray | None) -> None:
        rng = np.random.default_rng(0)
        if groups is None:
            unit, strata = np.arange(len(labels)), labels
        else:  # groups are too few to divide by class, and may hold several
            unit = np.unique(groups, return_inverse=True)[1]
            strata = np.zeros(unit.max() + 1, int)
        present = np.unique(strata)
        block, weights, start = np.empty(len(strata), int), [], 0
        for stratum in present:
            # A large stratum is dealt at random into blocks. Their totals vary as much, and cost less to resample.
            members = rng.permutation(np.flatnonzero(strata == stratum))
            n = min(len(members), max(50, MOST_UNITS // len(present)))
            block[members] = start + np.arange(len(members)) % n
            start += n
            # Drawing n - 1 units and scaling up keeps a small stratum's variance unbiased (Rao and Wu).
            picks = max(n - 1, 1)
            cells = rng.integers(n, size=(picks, RESAMPLES)) * RESAMPLES + np.arange(RESAMPLES)
            counts = np.bincount(cells.ravel(), minlength=n * RESAMPLES).reshape(n, RESAMPLES)
            # In another test set the classes' shares would differ too. Varied in this way, no class ever vanishes.
            share = rng.gamma(len(members), 1 / len(members), RESAMPLES) if len(present) > 1 else 1
            weights.append(np.column_stack([np.ones(n), counts * (share * n / picks)]))
        self.unit, self.weights = block[unit], np.concatenate(weights)
        self.rows = np.bincount(self.unit) @ self.weights  # in each draw

    def totals(self, columns: np.ndarray, width: int, values: np.ndarray | None = None) -> np.ndarray:
        """Draws of `np.bincount(columns, values, width)`, shaped (1 + RESAMPLES, width)."""
        values = np.ones(len(columns)) if values is None else np.asarray(values, float)
        table = sparse.csr_array((values, (columns, self.unit)), shape=(width, len(self.weights)))
        return (table @ self.weights).T

    def counts(self, columns: np.ndarray, width: int) -> np.ndarray:
        """`totals` of ones. The fullest column is found by subtraction, which with many classes skips most rows."""
        fullest = np.bincount(columns).argmax()
        rest = columns != fullest
        table = sparse.csr_array((np.ones(rest.sum()), (columns[rest], self.unit[rest])), (width, len(self.weights)))
        counts = table @ self.weights
        counts[fullest] = self.rows - counts.sum(0)
        return counts.T

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Draws of the mean of one value for each image. NaN leaves an image out."""
        missing = np.isnan(values).astype(int)
        return ratio(self.totals(missing, 2, np.where(missing, 0, values)), self.totals(missing, 2))[:, 0]


def bootstrap(labels: np.ndarray, groups: np.ndarray | None = None) -> Bootstrap:
    """The seeded resamples for these test rows: of whole groups if there are any, and otherwise within each class."""
    return _bootstrap(*(None if a is None else np.asarray(a, np.int64).tobytes() for a in (labels, groups)))


@lru_cache(maxsize=2)
def _bootstrap(labels: bytes, groups: bytes | None) -> Bootstrap:
    return Bootstrap(np.frombuffer(labels, np.int64), None if groups is None else np.frombuffer(groups, np.int64))
