"""What the findings about a sample of test images share."""

from typing import Any

import numpy as np

from capsnb.evidence import Evidence, Probe, Run
from capsnb.metrics import Estimate, bootstrap, interval, wilson


def by_model(evidence: Evidence, name: str) -> tuple[dict[str, list[Run]], dict[str, Probe]]:
    """The run that each model's probe looked at, as a claim wants it, and that probe."""
    pairs = evidence.probes(name)
    return {run.name: [run] for run, _ in pairs}, {run.name: probe for run, probe in pairs}


def draws(probe: Probe, values: Any) -> np.ndarray:
    """Draws of the mean of a value for each of the probe's first images. They are too few to stratify by class."""
    values, groups = np.asarray(values, float), probe.arrays.get("groups")
    return bootstrap(np.zeros(len(values), int), None if groups is None else groups[: len(values)]).mean(values)


def mean(probe: Probe, values: Any, minus: Any = 0.0) -> Estimate:
    """That mean and its interval, or those of a paired difference."""
    return interval(draws(probe, np.subtract(values, minus, dtype=float)))


def rate(probe: Probe, hits: np.ndarray) -> Estimate:
    """The share of images that are hits, with Wilson's interval unless groups must be, and can be, resampled."""
    grouped = "groups" in probe.arrays and 0 < hits.mean() < 1
    return mean(probe, hits) if grouped else wilson(hits.sum(), len(hits))
