"""Paired comparisons of models on the same test images."""

from collections.abc import Sequence

import numpy as np

from capsnb.errors import InputError
from capsnb.evidence import Run
from capsnb.metrics.confusion import Counts, measure
from capsnb.metrics.intervals import Estimate, add_seeds, interval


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
    a, b = (np.array([Counts.drawn(run.test).overall()[name] for run in runs]) for runs in (first, second))
    paired = interval(a.mean(0) - b.mean(0))
    if not seeds:
        return paired
    lent = [[measure(run.test, name) for run in runs if not run.flag] for runs in borrowed]
    return add_seeds(paired, a[:, 0].tolist(), b[:, 0].tolist(), borrowed=lent)
