"""A small logistic regression. Unlike scikit-learn's, it takes an offset, and a truth between 0 and 1."""

from functools import cached_property

import numpy as np
from scipy.special import logit

from capsnb.metrics.intervals import by_group

_RIDGE = 1e-4  # keeps a fit finite where the risks part the classes perfectly


class Logistic:
    """`terms` has a row for each coefficient, and a column for each case."""

    def __init__(
        self, terms: np.ndarray, truth: np.ndarray, offset: np.ndarray | float = 0.0, groups: np.ndarray | None = None
    ) -> None:
        ridge = _RIDGE * np.eye(len(terms))
        level = logit((truth.sum() + 0.5) / (len(truth) + 1)) - np.mean(offset)
        self.coefficients = level * np.linalg.solve(terms @ terms.T + ridge, terms.sum(1))  # about right on average

        def tried(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
            """The risks, and the loss."""
            odds = offset + coefficients @ terms
            small = np.exp(-np.abs(odds))
            loss = np.log1p(small).sum() + np.maximum(odds, 0).sum() - odds @ truth
            return np.where(odds > 0, 1, small) / (1 + small), loss + coefficients @ ridge @ coefficients / 2

        risks, loss = tried(self.coefficients)
        for _ in range(100):  # Newton's method
            spreads, residuals = risks * (1 - risks), truth - risks
            self.covariance = np.linalg.inv((terms * spreads) @ terms.T + ridge)
            step = self.covariance @ (terms @ residuals - ridge @ self.coefficients)
            if np.abs(step).max() < 1e-7:
                break
            while (found := tried(self.coefficients + step))[1] > loss * (1 + 1e-10):  # it overshot
                step /= 2
            self.coefficients, (risks, loss) = self.coefficients + step, found
        self._pulls, self._groups, self.information = terms * residuals, groups, float(spreads.sum())

    def influence(self, row: np.ndarray) -> np.ndarray:
        """How far each case, or each group, moves that sum of the coefficients."""
        return (self.covariance @ row) @ self._pulls_of_groups

    @cached_property
    def _pulls_of_groups(self) -> np.ndarray:
        return np.array([by_group(pulls, self._groups) for pulls in self._pulls])
