"""Tables of scores that are clean, or that have one known flaw, for testing the checks as detectors.

The clean model is calibrated, and is as accurate on every class, site and source, and on its training rows.
Where a class is rare, its scores allow for that, and the table has answers that treat the classes alike.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.simulation import Model
from capsnb.checks import Check, run_checks
from capsnb.checks.causes import causes
from capsnb.checks.fragile import losses
from capsnb.checks.gaps import Gap, judged
from capsnb.study import Study

ACCURACY, FLAW = 0.88, 0.15
SKEW = 2  # in log odds
SITES, ROWS_A_PATIENT = 4, 2
IN_A_TABLE = (
    "baseline",
    "weak-class",
    "weak-subgroup",
    "external-drop",
    "shortcut",
    "leak",
    "calibration",
    "suspect-labels",
    "overfit",
)


@dataclass(frozen=True)
class Trial:
    rows: int
    flaw: str | None = (
        None  # the id of the check that should find it, "one cell" for one class at one site, or "skewed"
    )
    classes: int = 3
    rare: float | None = None  # the share of the first class
    sensitivity: float | None = None  # the target for the first class
    training_rows: int | None = None

    def checks(self, rng: np.random.Generator) -> list[Check]:
        target = self.sensitivity and ("class 0", self.sensitivity)
        return run_checks(Study(scores={"model": self.table(rng)}, sensitivity=target))

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        accuracies = {"train": ACCURACY, "test": ACCURACY, "external": ACCURACY}
        if self.flaw == "overfit":
            accuracies["test"] = accuracies["external"] = ACCURACY - FLAW
        if self.flaw == "external-drop":
            accuracies["external"] = ACCURACY - FLAW
        table = pd.concat([self._part(rng, name, accuracy) for name, accuracy in accuracies.items()], ignore_index=True)
        if self.flaw == "leak":
            leaked = (table.split == "test") & (rng.random(len(table)) < FLAW)
            table.loc[leaked, "patient"] = table.patient[leaked].str.replace("test", "train")
        return table

    def _part(self, rng: np.random.Generator, name: str, accuracy: float) -> pd.DataFrame:
        """A patient's rows share their class and site, and a third of their noise."""
        rows = self.training_rows if name == "train" and self.training_rows else self.rows
        patients, patient = rows // ROWS_A_PATIENT, np.arange(rows) // ROWS_A_PATIENT
        first = self.rare or 1 / self.classes
        shares = [first, *[(1 - first) / (self.classes - 1)] * (self.classes - 1)]
        labels = rng.choice(self.classes, patients, p=shares)[patient]
        site = rng.integers(SITES, size=patients)[patient]
        if self.flaw == "shortcut":  # the site names the class this much more often than guessing would
            tells = rng.random(patients)[patient] < FLAW / (1 - 1 / self.classes)
            site = np.where(tells, labels, site)

        model = Model(self.classes, 1, accuracy)
        noise = np.sqrt(1 / 3) * rng.normal(size=(patients, self.classes))[patient]
        noise += np.sqrt(2 / 3) * rng.normal(size=noise.shape)
        weak: Any = {"weak-class": labels == 0, "weak-subgroup": site == 0, "one cell": (labels == 0) & (site == 0)}
        weak = weak.get(str(self.flaw), False)
        strength = np.where(weak, Model(self.classes, 1, accuracy - FLAW).signal / model.signal, 1)
        logits = model.logits(labels, noise, np.reshape(strength, (-1, 1)))
        if self.flaw == "baseline":  # it knows nothing of the first class
            logits[:, 0] = logits[:, 1:].max(1) + rng.normal(-1, 1, rows)
        chances = softmax(logits + np.log(shares), 1)
        if self.flaw == "calibration":
            chances = _less_sure(chances)
        if self.flaw == "skewed":  # it ranks as well, but seldom gives the first class the highest score
            chances = softmax((logits + np.log(shares)) / 2 - SKEW * (np.arange(self.classes) == 0), 1)
        if self.flaw == "suspect-labels":
            swapped = (labels + rng.integers(1, self.classes, rows)) % self.classes
            labels = np.where(rng.random(rows) < FLAW, swapped, labels)

        columns = {"label": [f"class {label}" for label in labels], "split": name}
        columns |= {"patient": [f"{name} {number}" for number in patient], "site": [f"site {one}" for one in site]}
        if self.rare and self.flaw != "skewed":
            columns["predicted"] = [f"class {answer}" for answer in logits.argmax(1)]
        columns["sex"] = rng.choice(["F", "M"], patients)[patient].tolist()
        columns["age"] = rng.integers(20, 90, patients)[patient].tolist()
        return pd.DataFrame(columns | {f"class {index}": chances[:, index] for index in range(self.classes)})


def blames_the_setting_alone(checks: list[Check]) -> bool:
    """Whether the verdict is about the setting, and so is every problem."""
    problems = {check.about for check in checks if check.status == "problem"}
    return {cause.lead.about for cause in causes(checks)[:1]} == {"setting"} >= problems


def fragile_status(rng: np.random.Generator, images: int, loss: float, classes: int = 3) -> str:
    """That check needs images, so this grades six simulated changes, of which the first loses this much."""
    labels, model = np.arange(images) % classes, Model(classes, 1, ACCURACY)
    noise = rng.normal(size=(images, classes))
    study = Study.from_arrays(labels, model.logits(labels, noise), kind="logits")
    run, gaps = study.core()["model"][0], list[Gap]()
    for lost in (loss, 0, 0, 0, 0, 0):
        moved = np.sqrt(0.95) * noise + np.sqrt(0.05) * rng.normal(size=noise.shape)
        scores = model.logits(labels, moved, Model(classes, 1, ACCURACY - lost).signal / model.signal)
        gaps += losses(study, run, run.test, replace(run.test, scores=scores), "a change")
    return judged(study, "fragile", "model", gaps).status


def _less_sure(chances: np.ndarray) -> np.ndarray:
    """Mixed with guessing, until the mean confidence has fallen by the flaw."""
    guess = 1 / chances.shape[1]
    mixed = FLAW / (chances.max(1).mean() - guess)
    return (1 - mixed) * chances + mixed * guess
