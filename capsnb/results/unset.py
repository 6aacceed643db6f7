"""A model of two classes whose threshold nobody chose: what the usual targets would cost, and where it is compared."""

from dataclasses import dataclass

from capsnb.evidence import USUAL_TARGET, Evidence, Run
from capsnb.metrics import Measures
from capsnb.metrics.curves import curve
from capsnb.metrics.decision import (
    at_its_decision,
    at_sensitivity,
    at_threshold,
    from_zero_to_one,
    threshold_to_promise,
)
from capsnb.results.models import Subgroup, by_source, by_subgroup, masks, measured
from capsnb.selection import once

TARGETS = (0.8, USUAL_TARGET, 0.95)


@dataclass(frozen=True, eq=False)
class Compared:
    """One model at one threshold, on each set of rows."""

    whole: Measures
    subgroups: dict[Subgroup, Measures]
    sources: dict[str, Measures]


@once
def costs(study: Evidence) -> dict[str, dict[float, Measures]]:
    """By each such model and target, what its first seed would do with that `sensitivity`."""
    return {
        name: {share: Measures([at_sensitivity(run, run.decision.index or 0, share)]) for share in TARGETS}
        for name, (run, *_) in study.core().items()
        if _can_be_set(run)
    }


@once
def compared(study: Evidence) -> dict[str, Compared]:
    """Each model as the checks compare it: at its own decision if it has one, and otherwise at a shared threshold."""
    found = {}
    for name, runs in study.core().items():
        found[name] = Compared(measured(study)[name], by_subgroup(study)[name], by_source(study)[name])
        if _can_be_set(runs[0]):
            found[name] = at_other_decisions(study, list(map(_at_a_shared_threshold, runs)))
    return found


def at_other_decisions(study: Evidence, runs: list[Run]) -> Compared:
    """These are some or all of a model's seeds, with the decisions that they are to have everywhere."""
    sources = {
        source: Measures(
            [run.tested_on(at_its_decision(run, test)) for run, test in zip(runs, there.tests, strict=False)]
        )
        for source, there in by_source(study)[runs[0].name].items()
    }
    return Compared(Measures(runs), {key: Measures(runs, mask) for key, mask in masks(study).items()}, sources)


def _can_be_set(run: Run) -> bool:
    return run.is_unset and 0 < run.test.labels.mean() < 1


def _at_a_shared_threshold(run: Run) -> Run:
    """The one that meets the usual target. A good model gets a lower one, at which its two kinds of error are even.

    At the usual target it would be judged far out among its surest answers, where no one would use it.
    """
    index = run.decision.index or 0
    scores, is_a_case = from_zero_to_one(run.test.scores, run.kind)[:, index], run.test.labels == index
    threshold = min(threshold_to_promise(scores[is_a_case], USUAL_TARGET), curve(is_a_case, scores).threshold())
    return at_threshold(run, index, threshold)
