"""Read a `setup.json`: all that a new case needs to get the answer and the risks that a report counted."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capsnb.evidence import Decision, RiskMap
from capsnb.options import Kind, Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import listed, option
from capsnb.specs import Json

FORMAT, FILE = 1, "setup.json"
SAME = 0.002  # how far two runtimes may differ on one model's scores
OPTIONS = ("threshold", "sensitivity", "max_error", "per", "ordered", "positive")  # which a setup settles


@dataclass(frozen=True)
class Setup:
    """That of one model."""

    name: str
    classes: list[str]  # or findings
    kind: Kind
    images: Json | None  # how they are prepared: `shape`, `crop`, `pixels` and `scale`. None for a table of scores.
    signature: list[list[float]] | None  # its scores on some made-up images, by which it is known again
    decisions: list[Json]  # one, or one for each finding
    has_several: bool

    def check(self, classes: Sequence[str]) -> None:
        """Later rows may lack some of several findings."""
        if not (set(classes) <= set(self.classes) if self.has_several else set(classes) == set(self.classes)):
            raise InputError(f"The setup is for {listed(self.classes)}, and not for {listed(classes)}. Make a new one.")

    def check_the_model(self, kind: Kind | None, signature: ArrayLike | None) -> None:
        """By the kind of its scores, or by its `signature` if both are known."""
        if signature is not None and self.signature is not None:
            ours, theirs = np.sort(self.signature), np.sort(signature)
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=SAME, atol=SAME):
                raise InputError(
                    f"The setup was made for {self.name!r}, and this is another model, or has other weights. "
                    "Make a setup for it, with a report."
                )
        if kind not in (None, self.kind):
            raise InputError(
                f"The setup is for scores that are {self.kind}, and these were read as {kind}. "
                f"If they are from the same model, give {option('kind', self.kind)}."
            )

    def decision(self, classes: Sequence[str], usual: Decision) -> Decision:
        """Among these classes, which are all of the setup's or else the two of one finding."""
        (said,) = (one for one in self.decisions if not self.has_several or one["class"] == classes[1])
        index, curves = None if said["class"] is None else list(classes).index(said["class"]), said["map"]
        referral = said["referral_threshold"]
        frozen = replace(
            usual,
            index=index,
            name=said["class"],
            is_frozen=True,
            referral_threshold=nan if referral is None else float(referral),
            risk_map=curves and _risk_map(curves, classes),
        )
        if said["threshold"] is None:
            return frozen
        frozen = replace(frozen, rule="threshold", threshold=float(said["threshold"]))
        if said["target"] is None:
            return frozen
        return replace(frozen, target=said["target"], chosen_on="earlier", chosen_from=said["chosen_from"])


def applied(options: Options) -> Options:
    """With the setup read, and with the options that it settles."""
    if options.setup is None:
        return options
    setup = read(options.setup)
    settled = setup["options"]
    known = Options(**settled)
    for name in options.given(*OPTIONS):
        if getattr(options, name) != getattr(known, name):
            options.refuse("A setup is frozen, so nothing is chosen again.", name)
    return replace(options, setup=setup, **settled | options.given("classes", "kind"))


def of_model(options: Options, name: str, is_alone: bool = True) -> Setup | None:
    """From options that were `applied`. A model that `is_alone` can have any name, if the setup's is alone too."""
    if (setup := options.setup) is None:
        return None
    if name not in (models := setup["models"]):
        if len(models) > 1 or not is_alone:
            raise InputError(
                f"The setup is for {listed(models)}, and not for {name!r}. Name each file or model after one of those."
            )
        (name,) = models
    return Setup(name, setup["classes"], has_several=setup["several"], **models[name])


def of_finding(setup: Json, name: str, options: Json) -> Json:
    """That of one finding's own study, which has these options."""
    models = {
        model: one | {"decisions": [said for said in one["decisions"] if said["class"] == name]}
        for model, one in setup["models"].items()
    }
    settled = {key: value for key, value in options.items() if key in OPTIONS}
    return setup | {"classes": [f"no {name}", name], "several": False, "options": settled, "models": models}


def read(given: str | Path | Mapping[str, Any]) -> Json:
    """From its file, or from the folder of its report."""
    if isinstance(given, Mapping):
        return _checked(dict(given), "The setup")
    path = Path(given).expanduser()
    path = path / FILE if path.is_dir() else path
    try:
        return _checked(json.loads(path.read_bytes()), str(path))
    except (OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"Can't read a setup from {path}: {error}. Every report writes one, as {FILE}.") from error


def _checked(setup: Any, place: str) -> Json:
    """Each part is tried now, so that a damaged file gets one clear message."""
    try:
        if setup["format"] > FORMAT:
            raise InputError(f"{place} was written by a newer capsnb. Upgrade to use it.")
        Options(**setup["options"])
        for name, model in setup["models"].items():
            one = Setup(name, setup["classes"], has_several=setup["several"], **model)
            for classes in [(f"no {its}", its) for its in one.classes] if one.has_several else [one.classes]:
                _check_numbers(one.decision(classes, Decision()), one.kind)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{place} is damaged, or is no setup. Use the {FILE} that a report wrote.") from error
    return setup


def _check_numbers(decision: Decision, kind: Kind) -> None:
    curves, threshold = decision.risk_map or RiskMap(1, (), ()), decision.threshold or 0
    is_finite = np.isfinite([threshold, curves.temperature, *curves.slopes, *curves.intercepts]).all()
    if not (is_finite and curves.temperature > 0 and (kind == "measurements" or 0 <= threshold <= 1)):
        raise ValueError("a number is out of its range")


def _risk_map(curves: Json, classes: Sequence[str]) -> RiskMap:
    slopes, intercepts = (tuple(float(curves[part][name]) for name in classes) for part in ("slopes", "intercepts"))
    return RiskMap(float(curves["temperature"]), slopes, intercepts)
