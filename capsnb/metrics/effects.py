"""Effects that span several models.

A *term* holds one measure's draws for each seed of one model, shaped (seeds, 1 + resamples).
"""

from collections.abc import Iterable, Sequence

import numpy as np

from capsnb.evidence import Scored
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import interval
from capsnb.metrics.seeds import add_seeds
from capsnb.metrics.sizes import size_of


def total(*terms: np.ndarray, on: Scored | None = None) -> Estimate:
    """The sum of some terms: paired `on` these test rows, and with the variance between seeds if there are several."""
    paired = interval(np.sum([term.mean(0) for term in terms], 0), size_of(on) if on else None)
    return add_seeds(paired, *(term[:, 0].tolist() for term in terms))


def shared_seeds(terms: Iterable[np.ndarray]) -> np.ndarray:
    """Terms in one array, to be combined seed by seed. Seeds that some of them lack are left out."""
    terms = list(terms)
    return np.array([term[: min(map(len, terms))] for term in terms])


def least(effects: Iterable[Estimate]) -> Estimate:
    """The smallest of several effects. Their intervals are first widened to hold all at once."""
    effects = list(effects)
    if not effects:
        return Estimate(np.nan)
    return lowest([effect.one_of(len(effects)) for effect in effects])


def lowest(effects: Sequence[Estimate]) -> Estimate:
    """The lowest value, and the lowest of each end of the intervals as they are."""

    def ends(alpha: float) -> tuple[float, float]:
        low, high = np.min([effect.at(alpha) for effect in effects], 0)
        return low, high

    value = np.min([effect.value for effect in effects])
    return Estimate.of(value, ends, all(effect.across_seeds for effect in effects))


def greatest(effects: Iterable[Estimate]) -> Estimate:
    return least(effect.scaled(-1) for effect in effects).scaled(-1)
