"""One class's scores taken as risks, by the measures that Van Calster and others (2025) recommend."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import inf, nan, sqrt

import numpy as np
from scipy.special import expit, logit

from capsnb.evidence import Run, Scored
from capsnb.metrics.calibration import as_logits, log_total
from capsnb.metrics.estimate import Estimate, minus
from capsnb.metrics.intervals import mean_interval, rate_interval, variance_of_sum, with_one_more
from capsnb.metrics.logistic import Logistic
from capsnb.metrics.resampling import Size, both_sides

LEAST_RISK = 1e-6  # a risk that was rounded to 0 or 1 would have infinite log odds
KNOTS = (0.05, 0.35, 0.65, 0.95)  # of the smooth curve, as quantiles


class Risks:
    """The risks that a model states for one class, with a row for each seed, beside the truth."""

    def __init__(self, runs: Sequence[Run], index: int, totals: Sequence[np.ndarray]) -> None:
        self._runs, self._index, self._totals = runs, index, totals
        self._test, self.groups = runs[0].test, runs[0].test.groups

    @classmethod
    def of(cls, runs: Sequence[Run]) -> list["Risks"]:
        """One for each class. They share each row's total, and hold no copy of the scores."""
        totals = [log_total(run.test.scores, run.kind) for run in runs]
        return [cls(runs, index, totals) for index in range(runs[0].test.scores.shape[1])]

    @property
    def truth(self) -> np.ndarray:
        return self._test.labels == self._index

    @property
    def risks(self) -> np.ndarray:
        logits = [as_logits(run.test.scores[:, self._index], run.kind) for run in self._runs]
        return np.exp(np.subtract(logits, self._totals))

    def observed_to_expected(self) -> Estimate:
        """The cases that there are, over the sum of the risks. Above 1, the risks are too low."""
        risks = self.risks.mean(0)
        if (expected := risks.mean()) < 1e-12:
            return Estimate(nan)
        value = self.truth.mean() / expected
        limits = (-max(value * risks.max(), 1e-9), 1)
        left_over = mean_interval(self.truth - value * risks, groups=self.groups, limits=limits)
        return left_over.scaled(1 / expected, value).within(0, inf)

    def intercept(self) -> Estimate:
        """What should be added to every risk's log odds. It is 0 if they are right on average."""
        return self._coefficient(has_slope=False)

    def slope(self) -> Estimate:
        """What the log odds should be multiplied by. Below 1, the risks are too extreme."""
        is_parted = any(risks[self.truth].min(initial=1) >= risks[~self.truth].max(initial=0) for risks in self.risks)
        if is_parted:
            return Estimate(nan)
        fitted, size = self._coefficient(has_slope=True), self._size

        def ends(alpha: float) -> tuple[float, float]:
            """A patient on whom the model is sure and wrong flattens the slope, and most test sets lack one."""
            low, high = fitted.at(alpha)
            below = with_one_more(fitted.value - low, size.quantile(alpha), max(fitted.value, 0), size.groups)
            return fitted.value - below, high

        return Estimate.of(fitted.value, ends)

    def curve(self, at: np.ndarray) -> list[Estimate]:
        """The first seed's true risk at these stated ones, by a logistic fit to a natural cubic spline."""
        from scipy.interpolate import CubicSpline

        odds = _log_odds(self.risks[0])
        weights = np.where(self.truth, np.sum(~self.truth), np.sum(self.truth))  # so that a rare class has knots too
        if not weights.any() or np.ptp(odds) == 0:
            return [Estimate(nan)] * len(at)
        knots = np.unique(np.quantile(odds, KNOTS, weights=weights, method="inverted_cdf"))
        knots = knots if len(knots) > 1 else np.array([odds.min(), odds.max()])
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

        def basis(x: np.ndarray) -> np.ndarray:
            inside = np.clip(x, knots[0], knots[-1])
            return spline(inside) + spline(inside, 1) * (x - inside)[:, None]

        fit = Logistic(basis(odds).T, self.truth, groups=self.groups)
        return [self._interval([fit], row).mapped(expit) for row in basis(_log_odds(at))]

    def _coefficient(self, has_slope: bool) -> Estimate:
        if not 0 < self.truth.sum() < len(self.truth):
            return Estimate(nan)
        ones, fit = np.ones(len(self.truth)), partial(Logistic, truth=self.truth, groups=self.groups)
        fits = [
            fit(np.array([ones, odds])) if has_slope else fit(ones[None], offset=odds) for odds in _log_odds(self.risks)
        ]
        return self._interval(fits, np.array([0, 1] if has_slope else [1]))

    @cached_property
    def _size(self) -> Size:
        return both_sides(self._test, self._index)

    def _interval(self, fits: Sequence[Logistic], row: np.ndarray) -> Estimate:
        """For a sum of coefficients, averaged over seeds. The fit's own variance is raised to the one that is seen."""
        value = float(np.mean([row @ fit.coefficients for fit in fits]))
        assumed = float(np.mean([row @ fit.covariance @ row for fit in fits]))
        influence = np.mean([fit.influence(row) for fit in fits], 0)
        seen = variance_of_sum(influence)
        size, rows = self._size, 4 * self.truth.var() * len(self.truth)
        worth = min(assumed / max(seen, 1e-300), 1)
        trials = size.doubted(min(size.rows, rows * worth), errors=worth * fits[0].information)
        error = sqrt(assumed * rows / trials)
        # A variance that comes mostly from a few rows or groups is only as sure as those few.
        influential = np.square(influence).sum() ** 2 / max(np.square(np.square(influence)).sum(), 1e-300)
        quantile = Size(size.rows, min(size.groups, influential + 1)).quantile

        def ends(alpha: float) -> tuple[float, float]:
            return value - quantile(alpha) * error, value + quantile(alpha) * error

        return Estimate.of(value, ends)


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return logit(np.clip(risks, LEAST_RISK, 1 - LEAST_RISK))


def net_benefit(reported: np.ndarray, test: Scored, index: int, risk: float) -> Estimate:
    """Cases found for each one tested, less the false alarms at the odds of this risk (Vickers and Elkin 2006).

    `reported` is (rows,) or (seeds, rows).
    """
    if not 0 <= risk < 1:
        return Estimate(nan)
    harm = risk / (1 - risk)
    has, groups = test.labels == index, test.groups
    benefit = mean_interval(reported * np.where(has, 1, -harm), groups=groups, limits=(-harm, 1))
    if groups is None or not 0 < has.mean() < 1:
        return benefit
    # A class may rest on a few groups, which its own rates allow for.
    found, false = (rate_interval(np.where(side, reported, nan), groups=groups) for side in (has, ~has))
    from_rates = minus(found.scaled(has.mean()), false.scaled(harm * (1 - has.mean())))

    def ends(alpha: float) -> tuple[float, float]:
        lows, highs = zip(benefit.at(alpha), from_rates.at(alpha), strict=True)
        return min(lows), max(highs)

    return Estimate.of(benefit.value, ends)


def benefit_at_the_decision(runs: Sequence[Run], index: int) -> Estimate:
    """Undefined unless the user gave this class a threshold on its risk, which says what a false alarm costs."""
    decision = runs[0].decision
    is_a_risk = runs[0].kind in ("probabilities", "logits") and decision.index == index and not decision.target
    if not is_a_risk or decision.threshold is None:
        return Estimate(nan)
    reported = np.array([run.test.predicted == index for run in runs])
    return net_benefit(reported, runs[0].test, index, decision.threshold)
