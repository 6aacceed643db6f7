"""The decision that the options ask for, applied to a model's runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from capsnb import setups
from capsnb.data.grades import grades
from capsnb.data.names import as_spelt, marked_class
from capsnb.evidence import USUAL_TARGET, Decision, Evidence, Given, Run, Scored
from capsnb.metrics import decision
from capsnb.metrics.order import in_own_order
from capsnb.options import Kind, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option
from capsnb.runtime.questions import answer, question


def spelt_out(asked: Options, given: Given) -> Options:
    """With the decision's class spelt as in the data. A decision that can't be made is refused before any training."""
    classes, labels = given.card.classes, given.card.labels
    if asked.threshold and asked.sensitivity:
        raise InputError(f"Give {option('threshold')} or {option('sensitivity')}, and not both.")
    if len(classes) > 2:
        asked.refuse(f"There are {len(classes)} classes, and none is the positive one.", "positive")
    _check_kinds(asked, {run.kind for run in given.scores.values()})
    if asked.per == "group":
        _check_groups(given)
    if asked.ordered:
        grades(classes, asked.classes)
    for name, numbers in asked.given("threshold", "sensitivity").items():
        (of_class, number), *others = numbers.items()
        if others:
            raise InputError(f"{option(name)} takes one class, since each case has only one. Keep one of them.")
        if not of_class and len(classes) > 2:
            examples = (answer(**{name: f"{one}={number:g}"}) for one in classes[:3])
            raise question(f"{option(name)} needs a class, since there are {len(classes)}.", *examples)
        of_class = of_class or classes[class_that_matters(classes, labels, asked.positive) or 0]
        asked = replace(asked, **{name: {as_spelt("class", of_class, classes): number}})  # type: ignore[arg-type]
    return asked


def for_findings(asked: Options, findings: Sequence[str]) -> Options:
    """The same where there are several findings. A number with no name is for each of the others."""
    asked.refuse(
        "This needs one class for each image, and these have several findings.", "ordered", "positive", "unknown"
    )
    spelt = {
        kind: {name and as_spelt("finding", name, findings): number for name, number in given.items()}
        for kind, given in asked.given("threshold", "sensitivity").items()
    }
    return replace(asked, **spelt)  # type: ignore[arg-type]


def of_finding(asked: Options, name: str) -> dict[str, Any]:
    """The options of one finding's study. A number with its name comes before one with none."""
    given = asked.given("threshold", "sensitivity")
    of = name if any(name in numbers for numbers in given.values()) else ""
    decision = {kind: {name: numbers[of]} for kind, numbers in given.items() if of in numbers}
    own = asked.given("by", "per", "max_error") | {"positive": name} | decision
    return own | ({"setup": setups.of_finding(asked.setup, name, own)} if asked.setup else {})


def guess_in_words(study: Evidence) -> list[str]:
    """A note, if nothing says which of two classes matters."""
    asked, classes = study.options, study.classes
    if (
        len(classes) != 2
        or asked.given("positive", "threshold", "sensitivity", "setup")
        or marked_class(classes) is not None
    ):
        return []
    name = study.titles[class_that_matters(classes, study.card.labels) or 0]
    return [
        f"“{name}” is taken as the class that matters, since it isn't the commoner one. "
        f"Set this with {option('positive')}."
    ]


def class_that_matters(classes: Sequence[str], labels: np.ndarray, positive: str | None = None) -> int | None:
    """Of two: the one that was named, or else the positive one of a usual pair, or else the rarer."""
    if len(classes) != 2:
        return None
    if positive:
        return list(classes).index(as_spelt("class", positive, classes))
    marked = marked_class(classes)
    return int(labels.mean() <= 0.5) if marked is None else marked


def decided(runs: Sequence[Run], study: Evidence) -> list[Run]:
    """One model's seeds, with the answers that the options ask for."""
    return _ordered([_decided(run, study) for run in runs])


def decided_elsewhere(runs: Sequence[Run], at_home: Sequence[Run], source: str) -> list[Run]:
    """The same on another source, at the decisions that were made on their own data."""
    return _ordered([_decided_elsewhere(run, own, source) for run, own in zip(runs, at_home, strict=True)])


def _decided(run: Run, study: Evidence) -> Run:
    asked, classes = study.options, study.classes
    ((of_class, number),) = (asked.threshold or asked.sensitivity or {"": 0.0}).items()
    index = classes.index(of_class) if of_class else class_that_matters(classes, study.card.labels, asked.positive)
    rule: Literal["given", "highest score"] = (
        "given" if run.kind == "labels" or run.test.answers is not None else "highest score"
    )
    ranks = grades(classes, asked.classes) if asked.ordered else None
    run = replace(run, decision=Decision(rule, index, None if index is None else classes[index], ranks=ranks))
    if setup := setups.of_model(asked, run.name, len(study.models) == 1):
        setup.check_the_model(None if study.card.shape else run.kind, run.info.get("signature"))
    if asked.per == "group" and (groups := study.groups) is not None:
        codes = pd.factorize(groups)[0]
        run = decision.per_group(run, lambda part: _groups(part) if part is run.training else codes[part.rows])
    if setup:
        return decision.with_decision(run, setup.decision(classes, run.decision))
    if not of_class or index is None or run.kind == "labels":
        return run
    return (decision.at_threshold if asked.threshold else decision.at_sensitivity)(run, index, number)


def _decided_elsewhere(run: Run, at_home: Run, source: str) -> Run:
    if at_home.decision.is_per_group:
        if run.test.groups is None:
            problem = f"{option('per', 'group')} needs to know each row's patient or plant in {source!r} too."
            raise InputError(f"{problem} Give it that column, or leave out {option('per')}.")
        _check_one_class(_groups(run.test), run.test.labels, f" of {source!r}")
        run = decision.per_group(replace(run, validation=None, training=None), _groups)
    return at_home.tested_on(decision.at_its_decision(at_home, run.test))


def _ordered(runs: list[Run]) -> list[Run]:
    are_logits = runs[0].kind == "logits"
    tests = in_own_order([run.test for run in runs], are_logits)
    tuned = [in_own_order([run.validation], are_logits)[0] if run.validation else None for run in runs]
    return [replace(run, test=test, validation=other) for run, test, other in zip(runs, tests, tuned, strict=True)]


def _groups(scored: Scored) -> np.ndarray:
    return np.arange(len(scored.labels)) if scored.groups is None else scored.groups


def _check_kinds(asked: Options, kinds: set[Kind]) -> None:
    """Of the scores that were given, if any were."""
    if "measurements" in kinds:
        asked.refuse("A measurement doesn't say how sure the answer is.", "max_error", "unknown")
        if not (asked.threshold or asked.sensitivity):
            problem = f"The scores are measurements. Give a {option('threshold')}, or have one chosen."
            raise question(problem, answer(sensitivity=USUAL_TARGET))
    elif odd := [number for number in (asked.threshold or {}).values() if not 0 < number <= 1]:
        raise InputError(f"{option('threshold')} takes a score between 0 and 1, such as COVID=0.1, and not {odd[0]:g}.")


def _check_groups(given: Given) -> None:
    if given.groups is None:
        problem = f"{option('per', 'group')} needs to know each row's patient or plant."
        raise InputError(f"{problem} Name that column with {option('group')}.")
    _check_one_class(given.groups, given.card.labels)


def _check_one_class(groups: np.ndarray, labels: np.ndarray, where: str = "") -> None:
    if mixed := int((pd.Series(labels).groupby(groups).nunique() > 1).sum()):
        raise InputError(
            f"{option('per', 'group')} needs one true class for each group, and {mixed:,} groups{where} have several. "
            "Give each group's rows one label, or group by something smaller, such as the lesion."
        )
