"""Each class's misses and false alarms. They need no resampling, so they are cheap enough for every subgroup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, nan, sqrt

import numpy as np
import pandas as pd

from capsnb.evidence import Scored
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import rate, variance_of_sum
from capsnb.metrics.resampling import Size, averaged, class_sizes, ratio, size_of


@dataclass(frozen=True)
class Share:
    """A rate, and how many cases it is a share of."""

    rate: Estimate
    cases: int


class Errors:
    """The errors of one model on some rows, averaged over its seeds. `weights` has one for each true class.

    >>> scored = Scored(np.arange(4), np.array([0, 0, 1, 1]), np.eye(2)[[0, 1, 1, 1]])
    >>> Errors([scored]).missed(0).rate.value, Errors([scored]).false_alarms(1).rate.value
    (0.5, 0.5)
    """

    def __init__(self, seeds: Sequence[Scored], weights: np.ndarray | None = None) -> None:
        labels, groups, classes = seeds[0].labels, seeds[0].groups, seeds[0].scores.shape[1]
        self._weights = np.ones(classes) if weights is None else np.nan_to_num(weights)
        self._has_groups = groups is not None
        unit = np.zeros(len(labels), int) if groups is None else pd.factorize(groups)[0]
        units = unit.max(initial=0) + 1

        def by_unit(columns: np.ndarray, counted: np.ndarray | bool) -> np.ndarray:
            cells = np.asarray(columns, int) * units + unit
            return np.bincount(cells, counted * self._weights[labels], classes * units).reshape(classes, units)

        self.support = np.bincount(labels, minlength=classes) * (self._weights > 0)
        self._own = by_unit(labels, True)
        self._all = self._own.sum(0)
        self._missed = np.mean([by_unit(labels, ~seed.correct) for seed in seeds], 0)
        false = [by_unit(seed.predicted, ~seed.correct) for seed in seeds]
        self._false = np.mean(false, 0)
        self._false_by_seed = [
            ratio(own.sum(1), by_unit(seed.predicted, True).sum(1))
            for own, seed in zip(false, seeds, strict=True)
            if len(seeds) > 1
        ]

    def wrong(self) -> Share:
        """Of all the rows."""
        return self.missed(np.ones(len(self.support), bool))

    def missed(self, index: int | np.ndarray) -> Share:
        """Of the rows of a class, or of a mask of classes."""
        own = index if isinstance(index, np.ndarray) else self._is(index)
        return self._share(self._missed[own].sum(0), self._own[own].sum(0), self.support * own)

    def false_alarms(self, index: int) -> Share:
        """Of the other rows."""
        return self._share(self._false[index], self._all - self._own[index], self.support * ~self._is(index))

    def false_answers(self, index: int) -> Share:
        """Of the rows that get this class as their answer."""
        called = self._false[index] + self._own[index] - self._missed[index]
        # One group can hold most of a class's false alarms, and the more so for a rare class.
        share_of_rows = max(called.sum(), self._own[index].sum()) / max(self._all.sum(), 1e-9)
        most_groups = _even_groups(self._all) * sqrt(share_of_rows)
        pooled = self._share(self._false[index], called, called.sum() * self._is(index), most_groups)
        if not (each := [own[index] for own in self._false_by_seed if not np.isnan(own[index])]):
            return pooled
        # Seeds give this answer more or less often, so their mean isn't their pooled rate. The interval holds both.
        shift = float(np.mean(each)) - pooled.rate.value

        def ends(alpha: float) -> tuple[float, float]:
            low, high = pooled.rate.at(alpha)
            return low + min(shift, 0), high + max(shift, 0)

        return replace(pooled, rate=Estimate.of(pooled.rate.value + shift, ends).within(0, 1))

    def either(self, index: int) -> Share:
        """The rows that are wrong about this class, in either direction."""
        return self._share(self._missed[index] + self._false[index], self._all, self.support)

    def _is(self, index: int) -> np.ndarray:
        return np.arange(len(self.support)) == index

    def _share(self, errors: np.ndarray, trials: np.ndarray, by_class: np.ndarray, most_groups: float = inf) -> Share:
        """`errors` and `trials` are each group's. Uneven weights and uneven groups count as fewer even ones (Kish)."""
        if (total := trials.sum()) < 1e-9:
            return Share(Estimate(nan), 0)
        value = min(errors.sum() / total, 1)
        rows = (by_class @ self._weights) ** 2 / (by_class @ self._weights**2)
        if not self._has_groups:
            return Share(rate(value, Size(rows, rows)), round(by_class.sum()))
        spread = variance_of_sum((errors - value * trials)[trials > 1e-9] / total)
        size = Size.in_groups(rows, min(_even_groups(trials), rows)).within(Size(rows, most_groups))
        return Share(rate(value, size, spread), round(by_class.sum()))


def _even_groups(rows: np.ndarray) -> float:
    return rows.sum() ** 2 / max(rows @ rows, 1e-18)


def like_for_like(own: Sequence[Scored], others: Sequence[Scored]) -> tuple[Errors, Errors]:
    """The errors on two sets of rows, in the classes that both have, with the second reweighted to the first's mix."""
    classes = own[0].scores.shape[1]
    here, there = (np.bincount(seeds[0].labels, minlength=classes) for seeds in (own, others))
    return Errors(own, 1.0 * (there > 0)), Errors(others, ratio(here, there))


def balanced_accuracy(seeds: Sequence[Scored]) -> Estimate:
    """The mean of the classes' sensitivities."""
    first, right = seeds[0], np.mean([seed.correct for seed in seeds], 0)
    _, place, support = np.unique(first.labels, return_inverse=True, return_counts=True)
    found = np.bincount(place, right) / support
    influence = (right - found[place]) / len(support) / np.sqrt(support * np.maximum(support - 1, 1))[place]
    size = averaged(class_sizes(first.labels, first.scores.shape[1], first.groups)).within(size_of(first))
    return rate(found.mean(), size, variance_of_sum(influence, first.groups))
