"""Measures of a classifier, as pure functions of arrays. An undefined value is NaN, never 0."""

from capsnb.metrics.comparison import difference
from capsnb.metrics.evaluation import describe, evaluate
from capsnb.metrics.intervals import Estimate, add_seeds, bootstrap, interval, mean_interval, over_seeds, wilson

__all__ = [
    "Estimate",
    "add_seeds",
    "bootstrap",
    "describe",
    "difference",
    "evaluate",
    "interval",
    "mean_interval",
    "over_seeds",
    "wilson",
]
