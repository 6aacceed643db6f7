"""A value with its interval. It can give that interval at any level, which is where p-values come from."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite, nan, sqrt

import numpy as np
from scipy.special import ndtri

ALPHA = 0.05  # the share of 95% intervals that may miss
Z = 1.959963984540054
Ends = Callable[[float], tuple[float, float]]  # from the share that may miss, to the interval's low and high ends


def normal_quantile(alpha: float) -> float:
    """How many standard errors a two-sided normal interval reaches to each side."""
    return float(-ndtri(alpha / 2))


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. `across_seeds` says that the interval allows for training the models again."""

    value: float
    low: float = nan
    high: float = nan
    across_seeds: bool = False
    ends: Ends | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, value: float, ends: Ends, across_seeds: bool = False) -> "Estimate":
        low, high = ends(ALPHA)
        return cls(float(value), float(low), float(high), across_seeds, ends)

    def at(self, alpha: float) -> tuple[float, float]:
        """The interval that misses this share of the time. If only the 95% one is known, errors are taken as normal."""
        if alpha == ALPHA:
            return self.low, self.high
        if self.ends:
            return self.ends(alpha)
        wider = normal_quantile(alpha) / Z
        return self.value + wider * (self.low - self.value), self.value + wider * (self.high - self.value)

    def one_of(self, family: int) -> "Estimate":
        """With the interval widened, so that this many such intervals all hold at once (Bonferroni)."""
        return Estimate.of(self.value, lambda alpha: self.at(alpha / family), self.across_seeds)

    def mapped(self, function: Callable[[float], float]) -> "Estimate":
        """The estimate of a function of this quantity, which must only rise or only fall."""

        def ends(alpha: float) -> tuple[float, float]:
            low, high = sorted(map(function, self.at(alpha)))
            return low, high

        return Estimate.of(function(self.value), ends, self.across_seeds)

    def scaled(self, times: float, plus: float = 0.0) -> "Estimate":
        """The estimate of `times` this quantity, `plus` a constant."""
        return self.mapped(lambda x: times * x + plus)

    def within(self, least: float, most: float) -> "Estimate":
        """With the interval cut off where the quantity can't go."""

        def ends(alpha: float) -> tuple[float, float]:
            low, high = self.at(alpha)
            return max(low, least), min(high, most)

        return Estimate.of(self.value, ends, self.across_seeds)

    def to_json(self) -> dict[str, float | None]:
        parts = {"value": self.value, "low": self.low, "high": self.high}
        return {name: float(x) if isfinite(x) else None for name, x in parts.items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, float | None]) -> "Estimate":
        value, low, high = (nan if (x := stored[end]) is None else x for end in ("value", "low", "high"))
        return cls(value, low, high)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the numbers alone, since a function can't be."""
        return Estimate, (self.value, self.low, self.high, self.across_seeds)

    def in_digits(self, spec: str) -> tuple[str, str, str]:
        """The value and the two ends, in this format or a finer one."""
        for finer in _ever_finer(spec or ".3f"):
            value, low, high = (format(x, finer) for x in (self.value, self.low, self.high))
            hides_the_doubt = low == high and self.high - self.low > 1e-9
            seems_whole = finer.endswith("%") and 1e-9 < self.value < 1 - 1e-9 and float(value[:-1]) in (0, 100)
            if not (hides_the_doubt or seems_whole):
                break
        return value, low, high

    def __format__(self, spec: str) -> str:
        if not isfinite(self.value):
            return "undefined"
        value, low, high = self.in_digits(spec)
        return f"{value} ({low} to {high})" if isfinite(self.low) else f"{value} (no interval)"

    def __str__(self) -> str:
        return format(self)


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


def minus(first: Estimate, second: Estimate, correlation: float = 0.0) -> Estimate:
    """The difference between two estimates, from their own intervals (Newcombe's square-and-add)."""

    def joined(one: float, other: float) -> float:
        return sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    def ends(alpha: float) -> tuple[float, float]:
        (low, high), (other_low, other_high) = first.at(alpha), second.at(alpha)
        below = joined(first.value - low, other_high - second.value)
        above = joined(high - first.value, second.value - other_low)
        return gap - below, gap + above

    gap = first.value - second.value
    return Estimate.of(gap, ends)


def _ever_finer(spec: str) -> list[str]:
    """A format, and then the same with more and more digits. One that gives no precision has Python's six."""
    parts = re.fullmatch(r"(.*?)(?:\.(\d+))?([a-zA-Z%]?)", spec)
    assert parts, "every text fits the pattern"
    return [spec, *(f"{parts[1]}.{digits}{parts[3]}" for digits in range(int(parts[2] or 6) + 1, 18))]
