"""The errors that the checks look at, which are each class's misses and false alarms, and the words for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from capsnb.checks.gaps import Gap, excess
from capsnb.evidence import Evidence, Run, Scored
from capsnb.metrics import Estimate, Measures
from capsnb.metrics.rates import Errors, Share, like_for_like
from capsnb.runtime.messages import option, percent
from capsnb.selection import cases

STRICTER = 2  # a gap counts this many times over where the user set the target


@dataclass(frozen=True)
class Error:
    """One way to be wrong."""

    kind: Literal["missed", "false_alarms", "wrong"]
    index: int = -1
    name: str = ""
    noun: str = "cases"

    def share(self, errors: Errors) -> Share:
        return errors.wrong() if self.kind == "wrong" else getattr(errors, self.kind)(self.index)

    def measured(self, measures: Measures) -> Share:
        """The same as the results have it."""
        rate = {"missed": "sensitivity", "false_alarms": "specificity"}.get(self.kind)
        right = measures[(rate, self.index) if rate else "accuracy"]
        return Share(right.scaled(-1, 1), self.share(measures.errors).cases)

    def made(self, scored: Scored) -> np.ndarray:
        """1 for each row that has this error, 0 for each that could have had it, and NaN for the rest."""
        if self.kind == "false_alarms":
            return np.where(scored.labels != self.index, scored.predicted == self.index, np.nan)
        return np.where((scored.labels == self.index) | (self.kind == "wrong"), ~scored.correct, np.nan)

    @property
    def among(self) -> str:
        """The rows that could have it."""
        word = {"missed": "of", "false_alarms": "without"}.get(self.kind)
        return f"{self.noun} {word} “{self.name}”" if word else self.noun

    def shown(self, rate: Estimate) -> Estimate:
        """People speak of what is found, and not of what is missed."""
        return rate if self.kind == "false_alarms" else rate.scaled(-1, 1)

    def in_words(self, share: Share) -> str:
        """Such as "finds 90% (82% to 95%) of the 100 cases of “flu”"."""
        verb = {"missed": "finds", "false_alarms": "raises a false alarm on", "wrong": "is right on"}[self.kind]
        return f"{verb} {self.shown(share.rate):.0%} of the {share.cases:,} {self.among}"


def errors_of(study: Evidence, run: Run) -> list[Error]:
    """With two classes, one's misses are the other's false alarms. With more, small gaps can add up, so all count."""
    noun, two = cases(study), len(study.classes) == 2
    indices = [run.decision.index or 0] if two else range(len(study.classes))
    each = [Error(kind, at, study.titles[at], noun) for kind in ("missed", "false_alarms") for at in indices]
    return each if two else [*each, Error("wrong", noun=noun)]


def compared(
    study: Evidence, run: Run, own: Measures, usual: Sequence[Scored], places: tuple[str, str], remedy: str
) -> Iterator[Gap]:
    """Each error on some rows against that on others, for the same mix of classes. `places` says where each set is."""
    here, there = like_for_like(own.tests, usual)
    details = at_which_threshold(study, run)
    setting = ", if it is set to find most cases" if details else ""
    for error in errors_of(study, run):
        share, other = error.share(here), error.share(there)
        if share.cases and other.cases:
            said = error.measured(own) if np.array_equal(here.support, own.support) else share
            headline = f"{run.name} {error.in_words(said)} {places[0]}, "
            headline += f"against {percent(error.shown(other.rate).value)} {places[1]}{setting}."
            fewer, place = min((share.cases, places[0]), (other.cases, places[1]))
            yield Gap(
                excess(share.rate, other.rate),
                headline,
                remedy,
                fewer,
                f"{error.among} {place}",
                is_a_miss=error.kind != "false_alarms",
                details=details,
            )


def at_which_threshold(study: Evidence, run: Run) -> tuple[str, ...]:
    """A sentence, if this run is only compared at its threshold."""
    if not study.core()[run.name][0].is_unset or run.decision.threshold is None:
        return ()
    return (
        f"No threshold was chosen, so this is from a score of {run.decision.threshold:.3g}, which finds most cases.",
    )


def missed_target(study: Evidence, measures: Measures, where: str = "") -> Iterator[Gap]:
    """The share of a class that is found, against the share that its threshold was chosen to find."""
    run, decision = measures.runs[0], measures.decision
    if decision.target and decision.index is not None:
        error = Error("missed", decision.index, study.titles[decision.index], cases(study))
        share = error.measured(measures)
        headline = f"{run.name} {error.in_words(share)}{where}, against a target of {100 * decision.target:g}%."
        remedy = f"Don't rely on it to rule out “{error.name}”. Choose the threshold on more cases, like those in use."
        size = excess(share.rate, 1 - decision.target).scaled(STRICTER)
        fields = {"about": "setting", "gist": "misses its target", "chapter": "operating"}
        yield Gap(size, headline, remedy, share.cases, error.among + where, is_a_target=True, fields=fields)


def to_confirm(study: Evidence) -> str:
    """What to do about a threshold that was chosen on the test rows."""
    return f"Confirm it on new {cases(study)}: add validation rows to choose it on, or give {option('external')}."


def absent(study: Evidence, measures: Measures) -> list[str]:
    """The classes that these rows lack."""
    return [title for title, rows in zip(study.titles, measures.support, strict=True) if not rows]
