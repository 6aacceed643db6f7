"""Exact intervals from counts. The paired one leaves out 0 just when McNemar's exact test finds a difference."""

from functools import lru_cache

import numpy as np
from scipy.special import betainc, betaincinv, ndtr

_SCORES = np.linspace(-6, 6, 121)  # normal scores, at which to sum over the share of disagreements
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def clopper_pearson(successes: float, trials: float, alpha: float) -> tuple[float, float]:
    """The ends of the interval for a rate. The counts may be fractions."""
    failures = trials - successes
    low = betaincinv(successes, failures + 1, alpha / 2) if successes > 1e-9 else 0.0
    high = 1 - betaincinv(failures, successes + 1, alpha / 2) if failures > 1e-9 else 1.0
    return float(low), float(high)


def paired_counts(wins: int, losses: int, rows: int, alpha: float) -> tuple[float, float]:
    """The ends of the interval for (wins − losses) / rows. Each allows for one more row that goes against it."""
    return _lowest_lead(wins, losses, rows, alpha), -_lowest_lead(losses, wins, rows, alpha)


@lru_cache(maxsize=4096)
def _lowest_lead(wins: int, losses: int, rows: int, alpha: float) -> float:
    """A quantile of the lead, where the shares of wins, losses and ties are Dirichlet(wins, losses + 1, ties)."""
    from scipy.optimize import brentq

    if not wins:
        return -clopper_pearson(losses, rows, alpha)[1]
    ties = rows - wins - losses
    disagreeing = betaincinv(wins + losses + 1, ties, ndtr(_SCORES)) if ties else np.ones(len(_SCORES))

    def chance_below(lead: float) -> float:
        share_won = np.clip((1 + lead / disagreeing) / 2, 0, 1)
        return float(_WEIGHTS @ betainc(wins, losses + 1, share_won))

    return brentq(lambda lead: chance_below(lead) - alpha / 2, -1, 1, xtol=1e-11)
