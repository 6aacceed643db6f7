"""The variance between seeds, which a claim about an architecture must allow for."""

from collections.abc import Sequence
from math import hypot, isfinite, sqrt

import numpy as np
from scipy.special import stdtrit

from capsnb.metrics.estimate import Estimate, normal_quantile
from capsnb.metrics.intervals import interval
from capsnb.metrics.sizes import Size


def add_seeds(estimate: Estimate, *sides: Sequence[float], borrowed: Sequence[Sequence[float]] = ()) -> Estimate:
    """Widen an interval by the variance between seeds, for a claim about an architecture.

    Each side holds one term of the effect, seed by seed: two models' accuracies, say. A side with one seed takes the
    variance pooled from the other sides and from `borrowed`, which holds the same measure for other sets of seeds.
    With none to take, the estimate comes back as it was.
    """
    repeated = [values for values in (*sides, *borrowed) if len(values) > 1 and np.isfinite(values).all()]
    if not repeated or not isfinite(estimate.low):
        return estimate
    freedom = sum(len(values) - 1 for values in repeated)
    pooled = sum(np.var(values) * len(values) for values in repeated) / freedom
    terms = [(np.var(values, ddof=1) / len(values), len(values) - 1) for values in sides if len(values) > 1]
    terms.append((pooled * sum(len(values) == 1 for values in sides), freedom))
    from_seeds = sqrt(sum(variance for variance, _ in terms))
    doubt = sum(variance**2 / degrees for variance, degrees in terms)

    def ends(alpha: float) -> tuple[float, float]:
        z = normal_quantile(alpha)
        below, above = (hypot((end - estimate.value) / z, from_seeds) for end in estimate.at(alpha))
        # A variance from a few seeds is itself uncertain: Student's t, with Satterthwaite's degrees of freedom.
        t = -stdtrit(((below + above) / 2) ** 4 / doubt, alpha / 2) if doubt > 1e-40 else z
        return estimate.value - t * below, estimate.value + t * above

    return Estimate.of(estimate.value, ends, across_seeds=True)


def over_seeds(
    draws: Sequence[np.ndarray], borrowed: Sequence[Sequence[float]] = (), size: Size | None = None
) -> Estimate:
    """The mean of an effect over seeds, from each seed's draws, with the variance between those seeds added."""
    return add_seeds(interval(np.mean(draws, 0), size), [one[0] for one in draws], borrowed=borrowed)
