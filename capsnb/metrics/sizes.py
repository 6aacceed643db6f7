"""How many independent trials some rows are worth. Images of one patient are worth fewer than images of several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from capsnb.evidence import Scored

FEWEST_GROUPS = 5  # fewer can't show how much groups differ, so each counts as one trial
WORST_CASE = 3  # how many errors that were seen weigh as much as the worst case does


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
        members = np.unique(groups, return_counts=True)[1].astype(float)
        even = float(members.sum() ** 2 / np.square(members).sum())
        return cls(rows if even > FEWEST_GROUPS - 1e-9 else even, even)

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
        return self.groups * (trials / self.groups) ** belief(errors)

    def quantile(self, alpha: float) -> float:
        """Student's t, since a variance that comes from few groups is itself uncertain."""
        return float(-stdtrit(max(self.groups, FEWEST_GROUPS) - 1, alpha / 2))


def belief(errors: float) -> float:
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
