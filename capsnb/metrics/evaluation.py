"""Every headline measure of one model, ready for JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from capsnb.errors import checks_keywords
from capsnb.evidence import Run
from capsnb.metrics.arrays import read_arrays
from capsnb.metrics.calibration import calibration_estimates
from capsnb.metrics.confusion import confusion_matrix
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.holdout import source
from capsnb.metrics.measures import estimates, half_total_error_rate
from capsnb.misreadings import order_warnings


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
        groups: each row's group, such as its patient. Intervals then allow for whole groups.
        kind: what the scores are: `probabilities`, `lengths`, `logits` or `labels`. By default, the one that they fit.
    """
    read = read_arrays(y_true, scores, class_names, groups, kind)
    measures = measure_model([read.run], read.classes)
    mixed_up = order_warnings(read.run.test.labels, read.run.test.predicted, read.classes)
    return measures | {"notes": measures["notes"] + read.warnings + mixed_up}


def measure_model(runs: Sequence[Run], classes: Sequence[str]) -> dict[str, Any]:
    """As `evaluate`, for one model's runs. With several seeds, each value and the confusion matrix are their mean."""
    overall, per_class = estimates(runs)
    matrices = [confusion_matrix(run.test.labels, run.test.predicted, len(classes)) for run in runs]
    support, has_scores = matrices[0].sum(1).tolist(), runs[0].kind != "labels"
    temperature, calibration = calibration_estimates(runs) if has_scores else (None, {})
    return _as_json(overall) | {
        "confusion": (matrices[0] if len(runs) == 1 else np.mean(matrices, 0)).tolist(),
        "per_class": {
            name: {"support": count} | _as_json(row)
            for name, count, row in zip(classes, support, per_class, strict=True)
        },
        "notes": _notes(runs, dict(zip(classes, support, strict=True)), overall["balanced_accuracy"]),
        "flag": next((run.flag for run in runs if run.flag), None),
        "seeds": len(runs),
        "kind": runs[0].kind,
        "half_total_error_rate": (half_total_error_rate(runs) if has_scores else Estimate(np.nan)).to_json(),
        "calibration": {"temperature": temperature} | _as_json(calibration) if has_scores else None,
    }


def _as_json(measures: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.to_json() for name, estimate in measures.items()}


def _notes(runs: Sequence[Run], support: Mapping[str, int], balanced: Estimate) -> list[str]:
    notes, absent = [], [name for name, count in support.items() if not count]
    if absent:
        notes.append(f"Averages skip the classes with no test rows: {', '.join(absent)}.")
    guessing = 1 / (len(support) - len(absent))
    if balanced.low <= guessing < 1 and not any(run.flag for run in runs):
        notes.append(
            "There are too few test rows or groups to tell whether this model beats guessing. "
            f"Its balanced accuracy is {balanced:.2f}, and guessing gives {guessing:.2f}."
        )
    if runs[0].kind == "labels":
        return [*notes, "Only predicted labels were given, so areas, thresholds and calibration are undefined."]
    return [*notes, f"The temperature and the thresholds were chosen on {source(runs[0])}."]
