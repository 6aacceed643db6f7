"""Means and rates over the sample of test images that a probe looked at."""

from typing import Any

import numpy as np

from capsnb.evidence import Probe
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import mean_interval, rate_interval
from capsnb.metrics.resampling import bootstrap
from capsnb.metrics.sizes import Size


def sample_draws(probe: Probe, values: Any) -> np.ndarray:
    """Draws of the mean of a value for each of the probe's first images. They are too few to stratify by class."""
    return bootstrap(np.zeros(len(values), int), _groups(probe, values)).mean(np.asarray(values, float))


def sample_mean(probe: Probe, values: Any, minus: Any = 0.0) -> Estimate:
    """That mean and its interval, or those of a paired difference."""
    return mean_interval(np.subtract(values, minus, dtype=float), groups=_groups(probe, values))


def sample_rate(probe: Probe, hits: np.ndarray) -> Estimate:
    """The share of the probe's images that are hits."""
    return rate_interval(hits, groups=_groups(probe, hits))


def sample_size(probe: Probe, values: Any) -> Size:
    """The size of the images that have these values."""
    return Size.of(len(values), _groups(probe, values))


def _groups(probe: Probe, values: np.ndarray) -> np.ndarray | None:
    return probe.arrays["groups"][: len(values)] if "groups" in probe.arrays else None
