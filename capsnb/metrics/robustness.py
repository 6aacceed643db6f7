"""Curves of accuracy against a transformation's magnitude."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsnb.evidence import Probe, Run, Scored
from capsnb.metrics.comparison import total
from capsnb.metrics.estimate import Estimate, greatest
from capsnb.metrics.intervals import drawn_rate
from capsnb.metrics.resampling import bootstrap, size_of
from capsnb.transforms import TRANSFORMATIONS


def dips(magnitudes: np.ndarray, accuracy: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """How far each accuracy, along the last axis, lies below the straight line between its trained neighbours."""
    weights = [np.interp(magnitudes, magnitudes[trained], corner) for corner in np.eye(trained.sum())]
    return accuracy[..., trained] @ np.array(weights) - accuracy


@dataclass(frozen=True, eq=False)
class AccuracyCurve:
    """One model's accuracy under one transformation. The masks pick among its magnitudes."""

    runs: list[Run]  # one for each seed
    probe: Probe  # of the first seed
    magnitudes: np.ndarray
    trained: np.ndarray  # the mask of the familiar range, or of the sparse values
    draws: np.ndarray  # (seeds, 1 + resamples, magnitudes)

    @property
    def test(self) -> Scored:
        return self.runs[0].test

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
        return [drawn_rate(column, size_of(self.test)) for column in self.draws.mean(0).T]

    def dips(self) -> np.ndarray:
        return dips(self.magnitudes, self.draws, self.trained)

    def summary(self) -> dict[str, Estimate]:
        """The mean accuracy at trained magnitudes, between them and beyond them, and the deepest dip between them."""
        regions = {"trained": self.trained, "between": self.between, "beyond": self.beyond}
        means = {
            name: total(self.mean(mask), on=self.test).within(0, 1) if mask.any() else Estimate(np.nan)
            for name, mask in regions.items()
        }
        each_dip = np.moveaxis(self.dips()[..., self.between], -1, 0)
        return means | {"dip": greatest(total(dip, on=self.test) for dip in each_dip).within(-1, 1)}


AllCurves = dict[str, dict[str, AccuracyCurve]]  # by transformation, and then by model


def curves(probed: Sequence[tuple[Run, Probe]], sparse: bool = False) -> AllCurves:
    """The sparse runs' curves, or else the other runs'."""
    found: AllCurves = {}
    for name, kind in TRANSFORMATIONS.items():
        seeds: dict[str, list[tuple[Run, Probe]]] = {}
        found[name], grid = {}, np.array(kind.grid)
        trained = np.isin(grid, kind.sparse) if sparse else (kind.familiar[0] <= grid) & (grid <= kind.familiar[1])
        for run, probe in probed:
            if name in probe.arrays and run.spec and run.spec.data.sampling.startswith("sparse") == sparse:
                seeds.setdefault(run.name, []).append((run, probe))
        for model, pairs in seeds.items():
            draws = np.array([_accuracy_draws(run, probe.arrays[name]) for run, probe in pairs])
            found[name][model] = AccuracyCurve([run for run, _ in pairs], pairs[0][1], grid, trained, draws)
    return found


def runs_behind(found: AllCurves) -> list[Run]:
    """Each run once, though it may have a curve for every transformation."""
    return list(dict.fromkeys(run for models in found.values() for curve in models.values() for run in curve.runs))


def example_rows(models: dict[str, AccuracyCurve]) -> np.ndarray:
    """The rows of the test images whose scores the probes keep."""
    first = next(iter(models.values()))
    return first.runs[0].test.rows[first.probe.arrays["examples"]]


def _accuracy_draws(run: Run, predicted: np.ndarray) -> np.ndarray:
    labels = run.test.labels
    totals, together = bootstrap(run.test).totals, np.zeros(len(labels), int)
    return np.hstack([totals(together, 1, answers == labels) for answers in predicted]) / totals(together, 1)
