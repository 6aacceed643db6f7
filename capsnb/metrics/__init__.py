"""Measures of a classifier, as pure functions of arrays. An undefined value is NaN, never 0."""

from capsnb import released
from capsnb.metrics.comparison import difference
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.evaluation import evaluate, measure_model
from capsnb.metrics.intervals import interval, mean_interval, rate_interval, wilson
from capsnb.metrics.resampling import bootstrap
from capsnb.metrics.seeds import add_seeds, over_seeds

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
    "rate_interval",
    "wilson",
]
