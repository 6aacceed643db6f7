"""The bootstrap, which gives any measure's variance, and how many independent trials some rows are worth.

A measure's *draws* are an array whose first row is its value on the test set, and whose other rows are its values on
the resamples. The same test rows always get the same resamples, so subtracting two models' draws pairs them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import stdtrit

from capsnb.evidence import Run, Scored
from capsnb.metrics.order import units

RESAMPLES = 1000
MOST_UNITS = 5000
FEWEST_GROUPS = 5  # fewer can't show how much groups differ, so each counts as one trial
WORST_CASE = 3  # how many errors that were seen weigh as much as the worst case does
_resamples: "WeakKeyDictionary[Scored, Bootstrap]" = WeakKeyDictionary()


def ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """`top / bottom`, undefined unless `bottom` is positive."""
    return np.divide(top, np.where(np.greater(bottom, 1e-9), bottom, np.nan))


def average(values: np.ndarray | Sequence[np.ndarray], axis: int = -1) -> np.ndarray:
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
    """Resamples of a test set, held as a weight for each unit: an image, or a whole group.

    `strata` has one entry for each unit, and `unit` gives each row's. Get one from `bootstrap`.
    """

    def __init__(self, strata: np.ndarray, unit: np.ndarray) -> None:
        block, self.weights = _weights(np.asarray(strata, np.int64).tobytes())
        self.unit = block[unit]

    @cached_property
    def rows(self) -> np.ndarray:
        """How many each draw has."""
        return np.bincount(self.unit) @ self.weights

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


def bootstrap(scored: Scored) -> Bootstrap:
    """The seeded resamples for these test rows: of whole groups if there are any, and otherwise within each class."""
    if scored not in _resamples:
        unit, labels = units(scored)
        _resamples.clear()  # their weights are large
        _resamples[scored] = Bootstrap(labels if scored.groups is None else np.zeros_like(labels), unit)
    return _resamples[scored]


@lru_cache(maxsize=4)
def _weights(packed_strata: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's block, and each block's weight in the test set and in each resample."""
    rng, strata = np.random.default_rng(0), np.frombuffer(packed_strata, np.int64)
    present, sizes = np.unique(strata, return_counts=True)
    most, block, start = max(50, MOST_UNITS // len(present)), np.empty(len(strata), int), 0
    weights = np.ones((np.minimum(sizes, most).sum(), 1 + RESAMPLES))
    for stratum in present:
        # A large stratum is dealt at random into blocks. Their totals vary as much, and cost less to resample.
        members = rng.permutation(np.flatnonzero(strata == stratum))
        n = min(len(members), most)
        block[members] = start + np.arange(len(members)) % n
        # Drawing n - 1 units and scaling up keeps a small stratum's variance unbiased (Rao and Wu).
        picks = max(n - 1, 1)
        picked = rng.integers(n, size=(picks, RESAMPLES))
        picked *= RESAMPLES
        picked += np.arange(RESAMPLES)
        counts = np.bincount(picked.ravel(), minlength=n * RESAMPLES).reshape(n, RESAMPLES)
        # In another test set the classes' shares would differ too. Varied in this way, no class ever vanishes.
        share = rng.gamma(len(members), 1 / len(members), RESAMPLES) if len(present) > 1 else 1
        np.multiply(counts, share * n / picks, out=weights[start : start + n, 1:])
        start += n
    return block, weights


def numbered(groups: np.ndarray) -> np.ndarray:
    """A small number for each row's group, fit for `np.bincount`. Some numbers may go unused."""
    is_numbered = groups.dtype.kind == "i" and 0 <= groups.min(initial=0) <= groups.max(initial=0) < 8 * len(groups)
    return groups if is_numbered else pd.factorize(groups)[0]


@dataclass(frozen=True)
class Size:
    """The most trials that some rows can be worth, and the fewest. Without groups the two are the same."""

    rows: float
    groups: float

    @classmethod
    def of(cls, rows: int, groups: np.ndarray | None = None) -> "Size":
        """Uneven groups count as fewer even ones (Kish)."""
        if groups is None or not rows:
            return cls(rows, rows)
        members = np.bincount(numbered(groups)).astype(float)
        return cls.in_groups(rows, float(members.sum() ** 2 / np.square(members).sum()))

    @classmethod
    def in_groups(cls, rows: float, groups: float) -> "Size":
        return cls(rows if groups > FEWEST_GROUPS - 1e-9 else groups, groups)

    def times(self, factor: float) -> "Size":
        return Size(factor * self.rows, factor * self.groups)

    def within(self, whole: "Size") -> "Size":
        """Classes can share groups, so together they have no more than the whole test set has."""
        return Size(self.rows, min(self.groups, whole.groups))

    def trials(self, variance: float, row_variance: float, reach: float) -> float:
        """The effective sample size of a mean (Korn and Graubard), where one row can be `reach` from that mean."""
        seen = min(self.rows, row_variance / variance) if min(variance, row_variance) > 1e-18 else self.rows
        return self.doubted(seen, errors=seen * row_variance / reach**2)

    def doubted(self, trials: float, errors: float) -> float:
        """A few errors can't show whether errors come by the group. The fewer, the nearer this is to `groups`."""
        if trials <= self.groups:
            return trials
        return self.groups * (trials / self.groups) ** trust(errors)

    def quantile(self, alpha: float) -> float:
        """Student's t, since a variance that comes from few groups is itself uncertain."""
        return _student(max(self.groups, FEWEST_GROUPS) - 1, alpha)


@lru_cache(maxsize=4096)
def _student(freedom: float, alpha: float) -> float:
    return float(-stdtrit(freedom, alpha / 2))


def trust(errors: float) -> float:
    """From 0 to 1: how far to trust a variance that comes from this many errors."""
    return errors / (errors + WORST_CASE)


def size_of(scored: Scored) -> Size:
    return Size.of(len(scored.labels), scored.groups)


def class_sizes(labels: np.ndarray, classes: int, groups: np.ndarray | None) -> list[Size]:
    """The size of each class's rows."""
    counts = np.bincount(labels, minlength=classes)
    if groups is None:
        return [Size.of(count) for count in counts.tolist()]
    by_class = np.split(groups[np.argsort(labels, kind="stable")], counts.cumsum()[:-1])
    return [Size.of(len(own), own) for own in by_class]


def pooled(sizes: Sequence[Size]) -> Size:
    """The size of a rate over all these rows."""
    return Size(sum(size.rows for size in sizes), sum(size.groups for size in sizes))


def averaged(sizes: Sequence[Size]) -> Size:
    """The size of a mean of several rates, which the smallest holds back: 57 rows and 3 are worth 11.4."""
    present = [size for size in sizes if size.rows]
    if not present:
        return Size(0, 0)
    rows = len(present) ** 2 / sum(1 / size.rows for size in present)
    groups = len(present) ** 2 / sum(1 / size.groups for size in present)
    return Size(rows, groups)


def both_sides(scored: Scored, index: int) -> Size:
    """The size of a measure that sets one class against the rest."""
    return averaged(class_sizes(1 * (scored.labels == index), 2, scored.groups)).within(size_of(scored))


def has_validation(run: Run) -> bool:
    return run.validation is not None and len(run.validation.labels) > 0


def source(run: Run) -> str:
    """Where `folds` makes its choices, in words."""
    return "the validation rows" if has_validation(run) else "the other half of the test rows (cross-fitted)"


def folds(run: Run) -> list[tuple[Scored, np.ndarray]]:
    """Pairs of rows to fit on, and a mask of the test rows that the fit then applies to.

    Without validation rows the test set is cross-fitted: each half chooses for the other, and groups stay whole.
    """
    test = run.test
    if run.validation is not None and has_validation(run):
        return [(run.validation, np.ones(len(test.labels), bool))]
    return left_out_in_turn(test, 2)


def left_out_in_turn(scored: Scored, parts: int) -> list[tuple[Scored, np.ndarray]]:
    """For each part, the other rows and its own mask. Classes are dealt evenly, and groups stay whole."""
    unit, labels = units(scored)
    by_class = np.lexsort([np.random.default_rng(0).random(len(labels)), labels])
    part = (np.argsort(by_class) % parts)[unit]
    return [(scored.where(part != one), part == one) for one in range(parts)]
