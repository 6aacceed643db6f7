"""Rows to choose things on, apart from the rows that judge the choice."""

import numpy as np

from capsnb.evidence import Run, Scored


def has_validation(run: Run) -> bool:
    return run.validation is not None and len(run.validation.labels) > 0


def source(run: Run) -> str:
    """Where `folds` makes its choices, in words."""
    return "the validation rows" if has_validation(run) else "the other half of the test rows (cross-fitted)"


def folds(run: Run) -> list[tuple[Scored, np.ndarray]]:
    """Pairs of rows to choose on, and a mask of the test rows that the choice then applies to.

    Without validation rows the test set is cross-fitted: each half chooses for the other, and groups stay whole.
    """
    test = run.test
    if run.validation is not None and has_validation(run):
        return [(run.validation, np.ones(len(test.labels), bool))]
    groups = np.arange(len(test.labels)) if test.groups is None else test.groups
    _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
    by_class = np.lexsort([np.random.default_rng(0).random(len(first)), test.labels[first]])
    half = (np.argsort(by_class) % 2 == 0)[unit]
    return [(test.where(~mask), mask) for mask in (half, ~half)]
