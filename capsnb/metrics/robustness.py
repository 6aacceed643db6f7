"""Curves of accuracy against a transformation's magnitude, and effects that span several models.

A *term* holds one measure's draws for each seed of one model, shaped (seeds, 1 + resamples).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from capsnb.evidence import Probe, Run
from capsnb.metrics.intervals import Estimate, Z, add_seeds, bootstrap, interval, wilson
from capsnb.transforms import TRANSFORMATIONS


def total(*terms: np.ndarray) -> Estimate:
    """The sum of some terms: paired on the test images, and with the variance between seeds if there are several."""
    paired = interval(np.sum([term.mean(0) for term in terms], 0))
    return add_seeds(paired, *(term[:, 0].tolist() for term in terms))


def least(effects: Iterable[Estimate]) -> Estimate:
    """The smallest of several effects. Their intervals are first widened to hold all at once (Bonferroni)."""
    effects = list(effects)
    if not effects:
        return Estimate(np.nan)
    ends = np.array([[effect.value, effect.low, effect.high] for effect in effects])
    wider = NormalDist().inv_cdf(1 - 0.025 / len(effects)) / Z
    ends[:, 1:] = ends[:, :1] + wider * (ends[:, 1:] - ends[:, :1])
    value, low, high = ends.min(0).tolist()
    return Estimate(value, low, high, all(effect.across_seeds for effect in effects))


def greatest(effects: Iterable[Estimate]) -> Estimate:
    def negated(effect: Estimate) -> Estimate:
        return replace(effect, value=-effect.value, low=-effect.high, high=-effect.low)

    return negated(least(map(negated, effects)))


def dips(magnitudes: np.ndarray, accuracy: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """How far each accuracy, along the last axis, lies below the straight line between its trained neighbours."""
    weights = [np.interp(magnitudes, magnitudes[trained], corner) for corner in np.eye(trained.sum())]
    return accuracy[..., trained] @ np.array(weights) - accuracy


@dataclass(frozen=True, eq=False)
class Curve:
    """One model's accuracy under one transformation. The masks pick among its magnitudes."""

    runs: list[Run]  # one for each seed
    probe: Probe  # of the first seed
    magnitudes: np.ndarray
    trained: np.ndarray  # the mask of the familiar range, or of the sparse values
    draws: np.ndarray  # (seeds, 1 + resamples, magnitudes)

    @property
    def accuracy(self) -> np.ndarray:
        return self.draws[:, 0].mean(0)

    @property
    def beyond(self) -> np.ndarray:
        known = self.magnitudes[self.trained]
        return (self.magnitudes < known.min()) | (self.magnitudes > known.max())

    @property
    def between(self) -> np.ndarray:
        return ~self.trained & ~self.beyond

    def mean(self, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The term for the mean accuracy at some magnitudes."""
        return self.draws[..., where].mean(-1)

    def points(self) -> list[Estimate]:
        """The accuracy at each magnitude, with an interval for the choice of test images."""
        test = self.runs[0].test
        if len(self.runs) == 1 and test.groups is None:
            return [wilson(rate * len(test.rows), len(test.rows)) for rate in self.accuracy]
        return [interval(column) for column in self.draws.mean(0).T]

    def dips(self) -> np.ndarray:
        return dips(self.magnitudes, self.draws, self.trained)

    def summary(self) -> dict[str, Estimate]:
        """The mean accuracy at trained magnitudes, between them and beyond them, and the deepest dip between them."""
        regions = {"trained": self.trained, "between": self.between, "beyond": self.beyond}
        means = {name: total(self.mean(mask)) if mask.any() else Estimate(np.nan) for name, mask in regions.items()}
        return means | {"dip": greatest(map(total, np.moveaxis(self.dips()[..., self.between], -1, 0)))}


def curves(probed: Sequence[tuple[Run, Probe]], sparse: bool = False) -> dict[str, dict[str, Curve]]:
    """The sparse runs' curves, or else the other runs', by transformation and then by model."""
    found: dict[str, dict[str, Curve]] = {}
    for name, kind in TRANSFORMATIONS.items():
        seeds: dict[str, list[tuple[Run, Probe]]] = {}
        found[name], grid = {}, np.array(kind.grid)
        trained = np.isin(grid, kind.sparse) if sparse else (kind.familiar[0] <= grid) & (grid <= kind.familiar[1])
        for run, probe in probed:
            if name in probe.arrays and run.spec and run.spec.data.sampling.startswith("sparse") == sparse:
                seeds.setdefault(run.name, []).append((run, probe))
        for model, pairs in seeds.items():
            draws = np.array([_accuracy_draws(run, probe.arrays[name]) for run, probe in pairs])
            found[name][model] = Curve([run for run, _ in pairs], pairs[0][1], grid, trained, draws)
    return found


def _accuracy_draws(run: Run, predicted: np.ndarray) -> np.ndarray:
    labels = run.test.labels
    totals, together = bootstrap(labels, run.test.groups).totals, np.zeros(len(labels), int)
    return np.hstack([totals(together, 1, answers == labels) for answers in predicted]) / totals(together, 1)
