"""Tables of scores that are clean, or that have one known flaw, for testing the checks as detectors.

The clean model is calibrated, and is as accurate on every class, site and source, and on its training rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.simulation import Model
from capsnb.checks import Check, run_checks
from capsnb.checks.record import grade
from capsnb.metrics import mean_interval
from capsnb.study import Study

ACCURACY, FLAW = 0.88, 0.15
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
    flaw: str | None = None  # the id of the check that should find it
    classes: int = 3

    def checks(self, rng: np.random.Generator) -> list[Check]:
        return run_checks(Study(scores={"model": self.table(rng)}))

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
        patients = self.rows // ROWS_A_PATIENT
        patient = np.arange(self.rows) // ROWS_A_PATIENT
        common = 0.8 if self.flaw == "baseline" else 1 / self.classes
        shares = [common, *[(1 - common) / (self.classes - 1)] * (self.classes - 1)]
        labels = rng.choice(self.classes, patients, p=shares)[patient]
        site = rng.integers(SITES, size=patients)[patient]
        if self.flaw == "shortcut":  # the site names the class this much more often than guessing would
            tells = rng.random(patients)[patient] < FLAW / (1 - 1 / self.classes)
            site = np.where(tells, labels, site)

        model = Model(self.classes, 1, common - FLAW if self.flaw == "baseline" else accuracy)
        noise = np.sqrt(1 / 3) * rng.normal(size=(patients, self.classes))[patient]
        noise += np.sqrt(2 / 3) * rng.normal(size=noise.shape)
        weak: Any = {"weak-class": labels == 0, "weak-subgroup": site == 0}.get(str(self.flaw), False)
        strength = np.where(weak, Model(self.classes, 1, accuracy - FLAW).signal / model.signal, 1)
        chances = softmax(model.logits(labels, noise, np.reshape(strength, (-1, 1))), 1)
        if self.flaw == "calibration":
            chances = _less_sure(chances)
        if self.flaw == "suspect-labels":
            swapped = (labels + rng.integers(1, self.classes, self.rows)) % self.classes
            labels = np.where(rng.random(self.rows) < FLAW, swapped, labels)

        columns = {"label": [f"class {label}" for label in labels], "split": name}
        columns |= {"patient": [f"{name} {number}" for number in patient], "site": [f"site {one}" for one in site]}
        columns["sex"] = rng.choice(["F", "M"], patients)[patient].tolist()
        columns["age"] = rng.integers(20, 90, patients)[patient].tolist()
        return pd.DataFrame(columns | {f"class {index}": chances[:, index] for index in range(self.classes)})


def fragile_status(rng: np.random.Generator, images: int, loss: float) -> str:
    """That check needs images, so this grades six simulated changes, of which the first loses this much."""
    clean = rng.random(images) < ACCURACY
    flipped = [0.02 * np.where(clean, 1, ACCURACY / (1 - ACCURACY)) for _ in range(6)]  # as many gains as losses
    flipped[0] = flipped[0] + clean * loss / ACCURACY
    changed = [clean ^ (rng.random(images) < chance) for chance in flipped]
    return grade([mean_interval(clean.astype(int) - right) for right in changed])


def _less_sure(chances: np.ndarray) -> np.ndarray:
    """Mixed with guessing, until the mean confidence has fallen by the flaw."""
    guess = 1 / chances.shape[1]
    mixed = FLAW / (chances.max(1).mean() - guess)
    return (1 - mixed) * chances + mixed * guess
