"""The ROC area, and the difference between two, from how far each row sways it (DeLong and others 1988).

With groups, the influences of a group's rows are added up first (Obuchowski 1997).
"""

from collections.abc import Sequence
from math import nan

import numpy as np

from capsnb.evidence import Run, Scored
from capsnb.metrics.comparison import add_seeds
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import around, rate, variance_of_sum
from capsnb.metrics.resampling import Size, averaged, both_sides, size_of, trust

STEADIER = 4  # an area is worth at most this many times the trials of a rate


def area_size(area: float, size: Size) -> Size:
    """An area counts near misses in part, so it can vary less than a rate. That is believed once errors are seen."""
    return Size(size.rows * STEADIER ** trust(size.rows * min(area, 1 - area)), size.groups)


def roc_area(seeds: Sequence[Scored], index: int) -> Estimate:
    """That of one class, averaged over seeds. The scores must be `ranked`."""
    if not 0 < np.mean(seeds[0].labels == index) < 1:
        return Estimate(nan)
    area, influence = _mean_area(seeds, [index])
    return rate(area, area_size(area, both_sides(seeds[0], index)), variance_of_sum(influence, seeds[0].groups))


def roc_areas(seeds: Sequence[Scored]) -> tuple[Estimate, list[Estimate]]:
    """The mean over the classes that have test rows, and each class's."""
    first, by_class = seeds[0], [Estimate(nan)] * seeds[0].scores.shape[1]
    if len(present := np.flatnonzero(np.bincount(first.labels))) < 2:
        return Estimate(nan), by_class
    total, all_influence, sizes = 0.0, np.zeros(len(first.labels)), []
    for index in present.tolist():
        area, influence = _mean_area(seeds, [index])
        sizes.append(both_sides(first, index))
        by_class[index] = rate(area, area_size(area, sizes[-1]), variance_of_sum(influence, first.groups))
        total, all_influence = total + area, all_influence + influence
    # One error counts against two classes, and with only two classes their curves are the same curve.
    mean, size = total / len(present), averaged(sizes).times(1 - 1 / len(present)).within(size_of(first))
    return rate(mean, area_size(mean, size), variance_of_sum(all_influence / len(present), first.groups)), by_class


def area_difference(first: Sequence[Run], second: Sequence[Run]) -> Estimate:
    """`first` minus `second` in ROC area, averaged over classes, and paired on their rows. Both must be `ranked`.

    Where there are several seeds, the interval adds the variance between them.
    """
    test = first[0].test
    present, support = np.unique(test.labels, return_counts=True)
    if len(present) < 2:
        return Estimate(nan)
    own, other = ([_mean_area([run.test], present) for run in runs] for runs in (first, second))
    areas = [[area for area, _ in seeds] for seeds in (own, other)]
    influence = np.mean([one for _, one in own], 0) - np.mean([one for _, one in other], 0)
    size = both_sides(test, present[support.argmin()]).times(len(present) - 1)
    gap = float(np.mean(areas[0]) - np.mean(areas[1]))
    return add_seeds(around(gap, variance_of_sum(influence, test.groups), size, room=0.5), *areas).within(-1, 1)


def _mean_area(seeds: Sequence[Scored], indices: Sequence[int] | np.ndarray) -> tuple[float, np.ndarray]:
    parts = (_area(seed.labels == index, seed.scores[:, index]) for seed in seeds for index in indices)
    area, influence, share = 0.0, np.zeros(len(seeds[0].labels)), 1 / len(seeds) / len(indices)
    for one, its_influence in parts:
        area, influence = area + share * one, influence + share * its_influence
    return min(area, 1.0), influence


def _area(positive: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """A row's placement is the share of the other side's rows that it is ranked rightly against. Ties count half."""
    values, place = np.unique(scores, return_inverse=True)
    own, others = (np.bincount(place[side], minlength=len(values)) for side in (positive, ~positive))
    own_below, others_below = ((counts.cumsum() - counts / 2) / counts.sum() for counts in (own, others))
    placement = np.where(positive, others_below[place], 1 - own_below[place])
    area, rows = float(placement[positive].mean()), np.where(positive, own.sum(), others.sum())
    return area, (placement - area) / np.sqrt(rows * np.maximum(rows - 1, 1))
