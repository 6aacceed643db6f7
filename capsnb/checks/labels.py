"""Are the labels right? Only a model that finds most of a class can vouch for that class's labels."""

from dataclasses import replace

import numpy as np

from capsnb.checks.calibration import needs_risks
from capsnb.checks.classes import MOSTLY_FOUND
from capsnb.checks.gaps import POINTS, Gap, judged
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics.decision import by_top_score, confidence
from capsnb.metrics.rates import Errors
from capsnb.results import measured
from capsnb.runtime.messages import percent
from capsnb.selection import cases, risk_models

FEW_WRONG_LABELS = 0.05
FADING = 0.8
REVIEW = "Have a person review the top of data/suspect-labels.csv in a report."


def suspect_labels(study: Evidence, name: str) -> Check:
    if name not in risk_models(study):
        return needs_risks(study, "suspect-labels", name)
    measures, noun = measured(study)[name], cases(study)
    judges = [measures.judge_of_labels] if len(study.classes) == 2 else list(map(by_top_score, measures.stated))
    test = judges[0].test
    if flag := by_top_score(measures.runs[0]).flag:
        why = f"{name} {flag}, so it can't judge the labels."
        return Check("suspect-labels", name, "not run", why, "Have a person label a random sample again.")

    share = measures["wrong_labels"]
    headline = f"About {share:.0%} of the labels seem wrong, since they disagree with {name} however sure it is."
    if not share.value:
        headline = f"No label seems wrong to {name}, though up to {percent(share.high)} could be."
    remedy = f"{REVIEW} Either those labels are wrong, or the model is confidently wrong."
    gap = Gap(share.scaled(1 / POINTS), headline, remedy, len(test.labels), noun, FEW_WRONG_LABELS / POINTS)
    check = judged(study, "suspect-labels", name, [gap], "Nothing." if test.correct.all() else REVIEW)

    errors = Errors([judge.test for judge in judges])
    missed = {index: errors.missed(index).rate for index in np.unique(test.labels).tolist()}
    hardest = max(missed, key=lambda index: missed[index].value)
    if (missed[hardest].low if check.status == "problem" else missed[hardest].value) > 1 - MOSTLY_FOUND + 1e-12:
        headline = (
            f"{name} can't vouch for the labels of “{study.titles[hardest]}”, since it is too seldom sure of that "
        )
        headline += "class. That says nothing against them."
        advice = "If you doubt them, have a person label a random sample again."
        return Check("suspect-labels", name, "caution", headline, advice)
    if check.status == "problem" and not _errors_fade(judges[0]):
        doubt = "But it errs nearly as often when it is sure as when it isn't, so these may well be its own mistakes."
        return replace(check, status="caution", details=(doubt,))
    return check


def _errors_fade(run: Run) -> bool:
    """Whether it errs clearly less on the half of the rows that it is surer of."""
    sure, is_wrong = confidence(run.test, run.kind), ~run.test.correct
    is_surer = sure > np.median(sure)
    return bool(is_surer.any() and is_wrong[is_surer].mean() < FADING * is_wrong[~is_surer].mean())
