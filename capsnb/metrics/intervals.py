"""Intervals that still cover where there are few rows, few groups or no errors.

Resampling sees no doubt where it sees no errors. So it gives only a variance here, and each end of an interval also
allows for one more trial that goes against it. `benchmarks.coverage` measures the result.
"""

from functools import lru_cache, partial
from math import hypot, isfinite, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, ndtr

from capsnb.metrics.estimate import Estimate, normal_quantile
from capsnb.metrics.resampling import Size, average, bias, numbered, variance

_SCORES = np.linspace(-6, 6, 121)  # normal scores, at which to sum over the share of disagreements
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def rate(value: float, size: Size, spread: float = 0.0) -> Estimate:
    """A measure from 0 to 1, with Clopper and Pearson's interval for as many trials as its variance is worth."""
    if not isfinite(value) or not size.rows:
        return Estimate(float(value))
    share = min(max(float(value), 0), 1)
    trials = size.trials(spread, share * (1 - share), max(share, 1 - share))

    def ends(alpha: float) -> tuple[float, float]:
        fewer = trials * (normal_quantile(alpha) / size.quantile(alpha)) ** 2
        kept = max(fewer, min(trials, size.groups))
        low, high = clopper_pearson(share * kept, kept, alpha)
        return min(low, value), max(high, value)

    return Estimate.of(value, ends)


def drawn_rate(draws: np.ndarray, size: Size, least: float = 0.0) -> Estimate:
    """The same from a measure's draws, where it runs from `least` to 1. One end is moved out by any bias."""
    shares = (draws - least) / (1 - least)
    plain, too_high = rate(shares[0], size, variance(shares)), 2 * bias(shares)  # resampling sees only part of it

    def ends(alpha: float) -> tuple[float, float]:
        low, high = plain.at(alpha)
        return max(low - max(too_high, 0), 0), min(high - min(too_high, 0), 1)

    return Estimate.of(plain.value, ends).scaled(1 - least, least)


def rate_interval(hits: ArrayLike, *, groups: np.ndarray | None = None) -> Estimate:
    """The share of images for which something holds. `hits` is (images,) or (seeds, images).

    >>> print(f"{rate_interval([True] * 9 + [False]):.0%}")
    90% (55% to 100%)
    """
    shares, groups = _by_image(hits, groups)
    if not len(shares):
        return Estimate(nan)
    spread = 0.0 if groups is None else _variance_of_mean(shares, groups)
    return rate(shares.mean(), Size.of(len(shares), groups), spread)


def mean_interval(
    values: ArrayLike,
    *,
    groups: np.ndarray | None = None,
    limits: tuple[float, float] | None = None,
) -> Estimate:
    """The mean of per-image values, such as paired differences. `values` is (images,) or (seeds, images).

    `limits` are what a value could be. By default they are -1 and 1 for differences between right and wrong, and
    otherwise as far to each side as any value lies. NaN leaves an image out.
    """
    counted = bool(np.isin(np.nan_to_num(np.asarray(values, float)), (-1, 0, 1)).all())
    values, groups = _by_image(values, groups)
    if not len(values):
        return Estimate(nan)
    mean, size = float(values.mean()), Size.of(len(values), groups)
    if counted and size.groups == len(values) and np.isin(values, (-1, 0, 1)).all():
        return Estimate.of(mean, partial(paired_counts, int(np.sum(values > 0)), int(np.sum(values < 0)), len(values)))

    furthest = float(np.abs(values - mean).max())
    if limits is None:
        limits = (-1, 1) if counted or furthest < 1e-12 else (mean - furthest, mean + furthest)
    least, most = min(limits[0], values.min()), max(limits[1], values.max())
    spread, trials = _variance_of_mean(values, groups), trials_of(values, groups, max(mean - least, most - mean))

    def ends(alpha: float) -> tuple[float, float]:
        t = size.quantile(alpha)
        below, above = (with_one_more(t * sqrt(spread), t, room, trials) for room in (mean - least, most - mean))
        return max(mean - below, least), min(mean + above, most)

    return Estimate.of(mean, ends)


def interval(draws: np.ndarray, size: Size | None = None) -> Estimate:
    """An effect from its draws, such as a difference between rates. Without a `size`, only what was seen counts."""
    return around(float(draws[0]), variance(draws), size)


def around(value: float, spread: float, size: Size | None, room: float = 1.0) -> Estimate:
    """The same from its variance, where one row can move it by `room` over the number of trials."""
    if not isfinite(value):
        return Estimate(value)

    def ends(alpha: float) -> tuple[float, float]:
        if size is None:
            half = normal_quantile(alpha) * sqrt(spread)
        else:  # a variance doesn't show how many errors lie behind it, so this is the size for a single one
            t = size.quantile(alpha)
            half = with_one_more(t * sqrt(spread), t, room, size.doubted(size.rows, errors=1))
        return value - half, value + half

    return Estimate.of(value, ends)


def trials_of(values: np.ndarray, groups: np.ndarray | None, reach: float = 1.0) -> float:
    """What these rows are worth. Gains and losses can cancel within a group, so their sizes are looked at too."""
    size = Size.of(len(values), groups)
    return min(size.trials(_variance_of_mean(x, groups), float(x.var()), reach) for x in (values, np.abs(values)))


def with_one_more(half: float, quantile: float, room: float, trials: float) -> float:
    """Half of an interval, after one more trial `room` from the value. That trial's weight has mean and variance 1."""
    step = room / (trials + 1)
    return step + hypot(half, quantile * step)


def _by_image(values: ArrayLike, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean over seeds for each image that has one, and those images' groups."""
    means = average(np.atleast_2d(np.asarray(values, float)), 0)
    kept = ~np.isnan(means)
    return means[kept], None if groups is None else np.asarray(groups)[kept]


def _variance_of_mean(values: np.ndarray, groups: np.ndarray | None) -> float:
    return variance_of_sum((values - values.mean()) / len(values), groups)


def variance_of_sum(influence: np.ndarray, groups: np.ndarray | None = None) -> float:
    """That of a measure, from how far each row sways it. The rows of a group sway it together."""
    influence = by_group(influence, groups)
    return float(np.square(influence).sum() * len(influence) / max(len(influence) - 1, 1))


def by_group(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Each group's sum, or without groups the values as they are."""
    if groups is None:
        return values
    numbers = numbered(groups)
    return np.bincount(numbers, values)[np.bincount(numbers) > 0]


def clopper_pearson(successes: float, trials: float, alpha: float) -> tuple[float, float]:
    """The ends of the interval for a rate. The counts may be fractions."""
    failures = trials - successes
    low = betaincinv(successes, failures + 1, alpha / 2) if successes > 1e-9 else 0.0
    high = 1 - betaincinv(failures, successes + 1, alpha / 2) if failures > 1e-9 else 1.0
    return float(low), float(high)


def paired_counts(wins: int, losses: int, rows: int, alpha: float) -> tuple[float, float]:
    """The ends of the interval for (wins − losses) / rows. Each allows for one more row that goes against it."""
    return _lowest_lead(wins, losses, rows, alpha), -_lowest_lead(losses, wins, rows, alpha)


@lru_cache(maxsize=4096)
def _lowest_lead(wins: int, losses: int, rows: int, alpha: float) -> float:
    """A quantile of the lead, where the shares of wins, losses and ties are Dirichlet(wins, losses + 1, ties)."""
    from scipy.optimize import brentq

    if not wins:
        return -clopper_pearson(losses, rows, alpha)[1]
    ties = rows - wins - losses
    disagreeing = betaincinv(wins + losses + 1, ties, ndtr(_SCORES)) if ties else np.ones(len(_SCORES))

    def chance_below(lead: float) -> float:
        share_won = np.clip((1 + lead / disagreeing) / 2, 0, 1)
        return float(_WEIGHTS @ betainc(wins, losses + 1, share_won))

    return brentq(lambda lead: chance_below(lead) - alpha / 2, -1, 1, xtol=1e-11)
