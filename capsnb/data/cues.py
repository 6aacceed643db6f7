"""Cues that could tell the class without a look at the subject: a column of a table, or a fact about the files."""

import numpy as np
import pandas as pd

from capsnb.data.kinds import one_hot
from capsnb.evidence import Scored
from capsnb.metrics import Estimate
from capsnb.metrics.rates import balanced_accuracy

BANDS = 8  # into which a measurement is cut


def told_by(codes: np.ndarray, labels: np.ndarray, teachers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For these rows, the class whose `teachers` most often have the same code."""
    values, classes = codes.max() + 1, int(labels.max()) + 1
    counts = np.bincount(codes[teachers] * classes + labels[teachers], minlength=values * classes).reshape(-1, classes)
    return (counts / np.maximum(counts.sum(0), 1)).argmax(1)[codes[rows]]


def file_cues(
    facts: pd.DataFrame, labels: np.ndarray, train: np.ndarray, test: np.ndarray, groups: np.ndarray | None
) -> dict[str, Estimate]:
    """The balanced accuracy of each fact that differs from file to file."""
    found = {}
    for name, values in facts.items():
        if values.nunique(dropna=False) > 1:
            is_measured = values.dtype.kind in "if" and values.nunique() > BANDS
            bands = pd.qcut(values, BANDS, labels=False, duplicates="drop") if is_measured else values
            said = told_by(pd.factorize(bands, use_na_sentinel=False)[0], labels, train, test)
            scored = Scored(
                test, labels[test], one_hot(said, labels.max() + 1), None if groups is None else groups[test]
            )
            found[str(name)] = balanced_accuracy([scored])
    return found
