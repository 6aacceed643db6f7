"""Are the labels right? Only a model that finds most of a class can vouch for that class's labels."""

from dataclasses import replace

import numpy as np

from capsnb.checks.calibration import needs_risks
from capsnb.checks.classes import MOSTLY_FOUND
from capsnb.checks.gaps import POINTS, Gap, judged
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics import rate_interval
from capsnb.metrics.decision import by_top_score, confidence
from capsnb.metrics.estimate import minus
from capsnb.results import measured
from capsnb.runtime.messages import percent
from capsnb.selection import cases, risk_models

FEW_WRONG_LABELS = 0.05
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

    right = np.mean([judge.test.correct for judge in judges], axis=0)
    found = {index: right[test.labels == index].mean() for index in np.unique(test.labels)}
    if found[hardest := min(found, key=found.__getitem__)] < MOSTLY_FOUND:
        headline = f"{name} can't vouch for the labels of “{study.titles[hardest]}”: "
        headline += f"its likeliest class disagrees with {percent(1 - found[hardest])} of them."
        advice = f"Have a person label a random sample of the {noun} of “{study.titles[hardest]}” again."
        return Check("suspect-labels", name, "caution", headline, advice)

    share = measures["wrong_labels"]
    headline = f"About {share:.0%} of the labels seem wrong, since they disagree with {name} however sure it is."
    if not share.value:
        headline = f"No label seems wrong to {name}, though up to {percent(share.high)} could be."
    remedy = f"{REVIEW} Either those labels are wrong, or the model is confidently wrong."
    gap = Gap(share.scaled(1 / POINTS), headline, remedy, len(test.labels), noun, FEW_WRONG_LABELS / POINTS)
    check = judged(study, "suspect-labels", name, [gap], "Nothing." if test.correct.all() else REVIEW)
    if check.status == "problem" and not _errors_fade(judges[0]):
        doubt = "But it errs as often when it is sure as when it isn't, so these may well be its own mistakes."
        return replace(check, status="caution", details=(doubt,))
    return check


def _errors_fade(run: Run) -> bool:
    """Whether it is clearly right more often on the half of the rows that it is surer of."""
    sure = confidence(run.test, run.kind)
    is_surer, groups = sure > np.median(sure), run.test.groups
    surer, others = (
        rate_interval(np.where(half, run.test.correct, np.nan), groups=groups) for half in (is_surer, ~is_surer)
    )
    return minus(surer, others).low > 0
