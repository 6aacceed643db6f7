"""Has it learned the training set by heart?"""

from dataclasses import replace

import numpy as np

from capsnb.checks.errors import compared
from capsnb.checks.gaps import Gap, excess, judged
from capsnb.checks.record import Check
from capsnb.evidence import Evidence
from capsnb.metrics.rates import Errors
from capsnb.results import unset
from capsnb.runtime.messages import percent
from capsnb.selection import cases

LENIENCY = 1.5  # some gap is normal, so it takes this many times the usual one to be serious
REMEDY = "Don't quote the training figures. More varied training data, or augmentation, may close the gap."


def overfit(study: Evidence, name: str) -> Check:
    tested, noun = unset.compared(study)[name].whole, cases(study)
    runs, trained = tested.runs, [run.training for run in tested.runs if run.training]
    if is_by_class := len(trained) == len(runs):
        gaps = list(compared(study, runs[0], tested, trained, ("in the test set", "in training"), REMEDY))
    elif all("train_accuracy" in run.info for run in runs):
        accuracy = float(np.mean([run.info["train_accuracy"] for run in runs]))
        wrong = Errors([replace(test, answers=None) for test in tested.tests]).wrong()
        headline = f"{name} is right on {wrong.rate.scaled(-1, 1):.0%} of the test {noun}, "
        headline += f"against {percent(accuracy)} in training."
        gaps = [Gap(excess(wrong.rate, 1 - accuracy), headline, REMEDY, wrong.cases, f"test {noun}")]
    else:
        why = f"The answers of {name} on its own training set are unknown."
        return Check("overfit", name, "not run", why, "Give a table of scores that has the training rows too.")
    check = judged(study, "overfit", name, [replace(gap, size=gap.size.scaled(1 / LENIENCY)) for gap in gaps])
    if is_by_class or check.status != "ok":
        return check
    return check.doubted(
        "Only its overall training accuracy was stored.", "To judge each class, train it in a new store.", about="test"
    )
