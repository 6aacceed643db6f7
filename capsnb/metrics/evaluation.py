"""Every headline measure of one model, ready for JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from capsnb.errors import checks_keywords
from capsnb.evidence import Run
from capsnb.metrics.arrays import read_arrays
from capsnb.metrics.confusion import Counts, confusion_matrix
from capsnb.metrics.curves import AREAS, area_draws
from capsnb.metrics.intervals import RESAMPLES, Estimate, average, bootstrap, interval, wilson


@checks_keywords
def evaluate(
    y_true: Any, scores: Any, class_names: Any = None, groups: Any = None, *, kind: str | None = None
) -> dict[str, Any]:
    """Measure a classifier, with 95% intervals. The result is shaped as one of `models` in summary.json.

    Args:
        y_true: each row's true class, as an index, a name or a one-hot row.
        scores: a row for each label and a column for each class; the highest score is the prediction. For two classes
            one column will do: the second class's probability or logit. Predicted labels will do too, without areas.
        class_names: the columns' names. By default a data frame's own, or else the sorted labels.
        groups: each row's group, such as its patient. Intervals then resample whole groups.
        kind: what the scores are: `probabilities`, `lengths`, `logits` or `labels`. By default, the one that they fit.
    """
    read = read_arrays(y_true, scores, class_names, groups, kind)
    measures = measure_model([read.run], read.classes)
    return measures | {"notes": measures["notes"] + read.warnings}


def measure_model(runs: Sequence[Run], classes: Sequence[str]) -> dict[str, Any]:
    """As `evaluate`, for one model's runs. With several seeds, each value and the confusion matrix are their mean."""
    overall, per_class = estimates(runs)
    matrices = [confusion_matrix(run.test.labels, run.test.predicted, len(classes)) for run in runs]
    support = matrices[0].sum(1).tolist()
    absent = ", ".join(name for name, count in zip(classes, support, strict=True) if not count)
    return {name: estimate.to_json() for name, estimate in overall.items()} | {
        "confusion": (matrices[0] if len(runs) == 1 else np.mean(matrices, 0)).tolist(),
        "per_class": {
            name: {"support": count} | {key: estimate.to_json() for key, estimate in row.items()}
            for name, count, row in zip(classes, support, per_class, strict=True)
        },
        "notes": [f"Averages skip the classes with no test rows: {absent}."] if absent else [],
    }


def estimates(runs: Sequence[Run], areas: bool = True) -> tuple[dict[str, Estimate], list[dict[str, Estimate]]]:
    """One model's overall measures and each class's, averaged over seeds. `areas=False` leaves the areas undefined."""
    test, classes = runs[0].test, runs[0].test.scores.shape[1]
    resamples, counts = bootstrap(test.labels, test.groups), [Counts.drawn(run.test) for run in runs]

    def mean(seeds: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        return {name: average([seed[name] for seed in seeds], 0) for name in seeds[0]}

    def rate(draws: np.ndarray, trials: float) -> Estimate:
        if np.isnan(draws[0]):
            return Estimate(np.nan)
        # Resampling sees no doubt in a rate of 0 or 1. There Wilson's interval counts each group as one trial.
        if test.groups is not None and (resamples.too_few or 1e-9 < draws[0] < 1 - 1e-9):
            return interval(draws)
        value, trials = float(draws[0]), trials / resamples.group_size
        ends = wilson(value * trials, trials)
        return Estimate(value, min(ends.low, value), max(ends.high, value))

    by_area = dict.fromkeys(AREAS, np.full((1 + RESAMPLES, classes), np.nan))
    if areas and runs[0].kind != "labels":
        by_area = mean([area_draws(run.test) for run in runs])
    whole = mean([seed.overall() for seed in counts]) | {name: average(draws) for name, draws in by_area.items()}
    overall = {name: interval(draws) for name, draws in whole.items()}
    overall |= {name: rate(whole[name], len(test.labels)) for name in ("accuracy", "error_rate")}

    by_class = mean([seed.per_class() for seed in counts]) | by_area
    trials = mean([{name: n[0] for name, (_, n) in seed.fractions().items()} for seed in counts])

    def of_class(name: str, index: int) -> Estimate:
        draws, enough = by_class[name][:, index], resamples.has_interval(index)
        if name in trials and (enough or test.groups is None):
            return rate(draws, trials[name][index])
        return interval(draws if enough else draws[:1])

    return overall, [{name: of_class(name, index) for name in by_class} for index in range(classes)]
