"""What a threshold costs, and what a limit on errors leaves, in the words that go under the answer."""

from collections.abc import Iterator
from math import isfinite

from capsnb.evidence import USUAL_TARGET, Evidence, score_in_words
from capsnb.metrics.decision import digits
from capsnb.results import measured
from capsnb.results.models import everywhere, referrals
from capsnb.results.unset import costs
from capsnb.selection import cases, only_labels, scored_models


def in_words(study: Evidence, model: str) -> Iterator[str]:
    """Of what was asked for. With no threshold, what the usual target would cost."""
    asked = study.options
    if study.by_finding():
        yield from _referrals_by_finding(study, model)
        return
    if model in costs(study):
        yield _usual_cost(study, model)
    if model not in scored_models(study):
        if asked.sensitivity or asked.threshold or asked.max_error:
            yield only_labels("An operating point needs", model)
        return
    if asked.sensitivity or asked.threshold:
        yield " ".join(_cost(study, model))
    if asked.max_error:
        yield " ".join(_referral(study, model))


def _place(study: Evidence, source: str | None) -> str:
    return f"On the test {cases(study)}" if source is None else f"On “{source}”"


def _usual_cost(study: Evidence, model: str) -> str:
    measures = costs(study)[model][USUAL_TARGET]
    index = measures.decision.index or 0
    false, real = measures["specificity", index].scaled(-1, 1), measures["precision", index]
    cost = f"Set to find {USUAL_TARGET:.0%}, it would raise a false alarm on {false:.0%} of the others"
    return f"{cost}, and {real:.0%} of its alarms would be real." if isfinite(real.value) else f"{cost}."


def _cost(study: Evidence, model: str) -> Iterator[str]:
    own = measured(study)[model]
    index, threshold = own.decision.index, own.decision.threshold
    if index is None or threshold is None or not own.support[index]:
        yield f"There are too few “{study.titles[index or 0]}” to choose and test a threshold."
        return
    for source, measures in everywhere(study, model).items():
        found, false = measures["sensitivity", index], measures["specificity", index].scaled(-1, 1)
        said = [f"finds {found:.0%} of them"] if isfinite(found.value) else []
        said += [f"raises a false alarm on {false:.0%} of the others"] if isfinite(false.value) else []
        yield f"{_place(study, source)} that {', and '.join(said)}."
    if own.decision.target and not own.decision.is_frozen:
        low, high = (f"{end:.{digits(threshold)}g}" for end in own.decision.threshold_range)
        yield f"The threshold that truly meets the target lies between {low} and {high}."
    if own.runs[0].is_tested_where_chosen:
        yield "The intervals on the test rows allow for that."


def _referral(study: Evidence, model: str) -> Iterator[str]:
    points = {source: point for (name, source), point in referrals(study).items() if name == model}
    limit, threshold = f"{100 * points[None].target:g}%", points[None].threshold
    if not isfinite(threshold):
        yield f"No threshold can promise to keep the errors of {model} within {limit}. Pass every case to a person."
        return
    yield f"To keep errors within {limit}, a person takes each case in which the class that the model answers"
    yield f"has a score below {score_in_words(threshold)}."
    yield f"That was chosen on the {points[None].chosen_on} rows."
    for source, point in points.items():
        wrong = f", and is wrong on {point.error:.1%} of those" if point.cases else ""
        yield f"{_place(study, source)} it answers {point.answered:.0%}{wrong}."


def _referrals_by_finding(study: Evidence, model: str) -> Iterator[str]:
    for finding, own in study.by_finding().items():
        if point := referrals(own).get((model, None)):
            alone = f"it answers {point.answered:.0%} alone, and is wrong on {point.error:.1%} of those"
            said = alone if point.cases else "every case must go to a person"
            yield f"For “{finding}”, under a limit of {100 * point.target:g}% errors, {said}."
