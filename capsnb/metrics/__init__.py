"""Measures of a classifier, as pure functions of arrays. An undefined value is NaN, never 0."""

from capsnb import released
from capsnb.metrics.comparison import difference
from capsnb.metrics.evaluation import evaluate, measure_model
from capsnb.metrics.intervals import Estimate, add_seeds, bootstrap, interval, mean_interval, over_seeds, wilson

__getattr__ = released.old_names(__name__)

__all__ = [
    "Estimate",
    "add_seeds",
    "bootstrap",
    "difference",
    "evaluate",
    "interval",
    "mean_interval",
    "measure_model",
    "over_seeds",
    "wilson",
]
