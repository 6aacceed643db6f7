"""Paired comparisons of models on the same test images."""

from collections.abc import Sequence

import numpy as np

from capsnb.errors import InputError
from capsnb.evidence import Run
from capsnb.metrics.confusion import Counts, measure
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import interval, mean_interval
from capsnb.metrics.measures import measure_sizes
from capsnb.metrics.seeds import add_seeds
from capsnb.metrics.sizes import size_of


def difference(
    first: Sequence[Run],
    second: Sequence[Run],
    name: str = "accuracy",
    *,
    seeds: bool = True,
    borrowed: Sequence[Sequence[Run]] = (),
) -> Estimate:
    """`first` minus `second` in a measure of `Counts.overall`, such as "accuracy" or "mcc", each averaged over seeds.

    With `seeds`, the interval adds the variance between seeds. `borrowed` lends it to a side with one seed: each of
    its lists holds runs that differ only in their seed.
    """
    for run in (*first, *second):
        if not np.array_equal(run.test.labels, first[0].test.labels):
            raise InputError(f"{first[0].name!r} and {run.name!r} have different test rows. Score both on the same.")
    paired = _accuracy_gap(first, second) if name == "accuracy" else _drawn_gap(first, second, name)
    if not seeds:
        return paired
    sides = ([measure(run.test, name) for run in runs] for runs in (first, second))
    others = [[measure(run.test, name) for run in runs if not run.flag] for runs in borrowed]
    return add_seeds(paired, *sides, borrowed=others)


def _accuracy_gap(first: Sequence[Run], second: Sequence[Run]) -> Estimate:
    a, b = (np.mean([run.test.correct for run in runs], 0) for runs in (first, second))
    return mean_interval(a - b, groups=first[0].test.groups, limits=(-1, 1))


def _drawn_gap(first: Sequence[Run], second: Sequence[Run], name: str) -> Estimate:
    a, b = (np.mean([Counts.drawn(run.test).overall()[name] for run in runs], 0) for runs in (first, second))
    return interval(a - b, measure_sizes(first)[0].get(name, size_of(first[0].test)))
