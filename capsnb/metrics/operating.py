"""Operating points: a threshold that passes doubtful cases to a person, and what answers are worth at a prevalence."""

from dataclasses import dataclass
from math import nan

import numpy as np

from capsnb.evidence import Run
from capsnb.metrics.calibration import coverage_curve
from capsnb.metrics.decision import confidence, shortest, threshold_to_find
from capsnb.metrics.estimate import Estimate
from capsnb.metrics.intervals import rate_interval
from capsnb.metrics.resampling import has_validation, ratio

__all__ = ["predictive_values", "referral", "threshold_to_find"]

Rate = float | np.ndarray


@dataclass(frozen=True)
class Referral:
    """The model answers alone wherever the score of its answer reaches `threshold`. NaN means that it never may."""

    target: float
    threshold: float
    answered: Estimate
    error: Estimate  # among those answered
    cases: int  # that are answered
    chosen_on: str  # "validation", "test" or "earlier"


def threshold_to_answer(sureness: np.ndarray, correct: np.ndarray, max_error: float) -> float:
    """The lowest confidence from which on the errors stay within this share, with a new case as one more error."""
    share, accuracy = coverage_curve(sureness, correct)
    answered = share * len(correct)
    allowed = np.unique(sureness)[::-1][((1 - accuracy) * answered + 1) / (answered + 1) <= max_error + 1e-9]
    return float(allowed[-1]) if len(allowed) else nan


def referral(run: Run, max_error: float) -> Referral:
    """The confidence from which errors should stay within this share, and what it does on the test rows."""
    home = run.home or run
    chooser = (home.validation if has_validation(home) else None) or home.test
    on_chooser, at_home, tested = (confidence(part, run.kind) for part in (chooser, home.test, run.test))
    exact = threshold_to_answer(on_chooser.astype(np.float32), chooser.correct, max_error)
    threshold, groups = shortest(exact, np.r_[on_chooser, at_home]), run.test.groups
    chosen_on = "test" if chooser is home.test else "validation"
    if home.decision.is_frozen:
        threshold, chosen_on = home.decision.referral_threshold, "earlier"
    answered = tested.astype(np.float32) >= np.float32(threshold)
    error = rate_interval(np.where(answered, ~run.test.correct, nan), groups=groups)
    return Referral(max_error, threshold, rate_interval(answered, groups=groups), error, int(answered.sum()), chosen_on)


def predictive_values(sensitivity: Rate, specificity: Rate, prevalence: Rate) -> tuple[np.ndarray, np.ndarray]:
    """By Bayes' rule: the share of positive answers that are right, and the share of negative ones."""
    found, cleared = prevalence * sensitivity, (1 - prevalence) * specificity
    missed, alarmed = prevalence - found, 1 - prevalence - cleared
    return ratio(found, found + alarmed), ratio(cleared, cleared + missed)
