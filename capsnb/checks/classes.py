"""Does it find every class? And are its answers of each class mostly right?"""

from collections.abc import Iterator, Sequence

import numpy as np

from capsnb.checks.errors import Error, absent, missed_target, to_confirm
from capsnb.checks.gaps import Gap, excess, judged
from capsnb.checks.ranking import as_a_setting, choose_a_threshold, only_needs_a_threshold
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Measures
from capsnb.metrics.decision import cases_to_promise
from capsnb.results import measured
from capsnb.runtime.messages import listed, percent
from capsnb.selection import cases
from capsnb.specs import Json
from capsnb.verdicts.records import Status

MOSTLY_FOUND, MOSTLY_RIGHT = 2 / 3, 1 / 2
_UNCONFIRMED: Json = {"about": "test", "gist": "its threshold is still to be confirmed", "chapter": "operating"}


def weak_class(study: Evidence, name: str) -> Check:
    runs, noun = study.core()[name], cases(study)
    test, decision = runs[0].test, runs[0].decision
    if len(present := np.unique(test.labels).tolist()) < 2:
        return Check(
            "weak-class", name, "not run", "The test set holds only one class.", "Add the other classes to it."
        )
    measures = measured(study)[name]
    check = judged(study, "weak-class", name, [*_lags(study, measures, present), *missed_target(study, measures)])
    check = _with_common_errors(study, check, measures, present)
    if runs[0].is_unset:
        check = _whatever_the_threshold(study, check, measures)
    if runs[0].is_tested_where_chosen:
        sentence = (
            f"The threshold of {name} was chosen on these same {noun}, so they can't show that it meets the target."
        )
        check = check.doubted(sentence, to_confirm(study), **_UNCONFIRMED)
    if decision.target and decision.chosen_from < (needed := cases_to_promise(decision.target)):
        sentence = (
            f"The threshold was chosen on {decision.chosen_from} {noun}, which are too few to promise the target."
        )
        enough = f"at least {needed:,} {noun} of “{decision.name}”" if decision.target < 1 else "a target below 100%"
        check = check.doubted(sentence, f"Choose it again, with {enough}.", **_UNCONFIRMED)
    if missing := absent(study, measures):
        untested: Json = {"about": "test", "gist": "a class is untested"}
        check = check.doubted(f"There are no test {noun} of {listed(missing)}.", "Test some of each class.", **untested)
    return check


def _with_common_errors(study: Evidence, check: Check, measures: Measures, present: list[int]) -> Check:
    """Errors can be too many without being uneven."""
    name, decision = check.model, measures.decision
    if decision.threshold is not None and decision.index is not None:
        error = Error("false_alarms", decision.index, study.titles[decision.index], cases(study))
        if (alarms := error.measured(measures)).rate.value > MOSTLY_FOUND:
            sentence = f"At this threshold {name} {error.in_words(alarms)}, so it clears almost nobody."
            advice = "Ask it to find fewer, or use a better model. As it is, it adds little to treating everyone."
            status: Status = "problem" if alarms.rate.low > MOSTLY_FOUND else "caution"
            mendable = not decision.target and only_needs_a_threshold(measures, decision.index)
            fields = as_a_setting(study, decision.index) if mendable else {"gist": "it clears almost nobody"}
            check = check.doubted(sentence, advice, status, **fields)
    noisiest = min(present, key=lambda index: np.nan_to_num(measures["precision", index].value, nan=1))
    if (false := measures["precision", noisiest].scaled(-1, 1)).value > 1 - MOSTLY_RIGHT:
        sentence = f"When {name} says “{study.titles[noisiest]}”, {false:.0%} of those answers are false."
        advice = "Have each such answer confirmed before anyone acts on it."
        check = check.doubted(sentence, advice, gist="most alarms are false")
    wanted = [decision.index or 0] if decision.threshold is not None and len(present) == 2 else present
    hardest = min(wanted, key=lambda index: measures["sensitivity", index].value)
    if check.status == "ok" and measures["sensitivity", hardest].value < MOSTLY_FOUND - 1e-12:
        missed = measures["sensitivity", hardest].scaled(-1, 1)
        sentence = f"{name} misses {missed:.0%} of the {cases(study)} of “{study.titles[hardest]}”."
        check = check.doubted(sentence, "It misses many. Improve the model as a whole.")
    return check


def _whatever_the_threshold(study: Evidence, at_a_half: Check, measures: Measures) -> Check:
    """A threshold that nobody chose is no evidence against a model. If it does badly, one has to be chosen."""
    name, index = at_a_half.model, measures.decision.index or 0
    missed = Error("missed", index, study.titles[index], cases(study))
    even = measures["equal_error_rate", index]
    if even.value > 1 - MOSTLY_FOUND:
        headline = f"At any threshold, {name} is wrong on {even:.0%} or more of the {missed.among} or of the rest."
        advice = "Use it only beside other evidence, or improve the model. No threshold makes both errors rare."
        return Check(
            "weak-class", name, "caution", headline, advice, chapter="roc", gist="often wrong at any threshold"
        )
    if at_a_half.status == "ok" or at_a_half.is_unsettled:
        return at_a_half
    false = Error("false_alarms", index, noun=cases(study))
    details = (
        f"By its highest score it {missed.in_words(missed.measured(measures))}, "
        f"with false alarms on {false.measured(measures).rate:.0%} of the others.",
    )
    headline, advice = f"No threshold was chosen for {name}, and 0.5 doesn't suit it.", choose_a_threshold(study, index)
    return Check("weak-class", name, "caution", headline, advice, details=details, **as_a_setting(study, index))


def _lags(study: Evidence, measures: Measures, present: list[int]) -> Iterator[Gap]:
    """Each class against the others. A threshold favours its class on purpose, so none is compared with that."""
    runs, decision, noun = measures.runs, measures.decision, cases(study)
    favoured = decision.index if decision.threshold is not None else None
    peers, classes = [index for index in present if index != favoured], np.arange(len(study.classes))
    is_a_peer = np.isin(classes, peers)
    sets = [[index] for index in present if not (index == favoured and decision.target)]
    largest = int(np.argmax(measures.support))
    if len(peers) > 2 and measures.support[largest] > measures.rows / 2:  # the rare classes may be too small one by one
        sets.append([index for index in peers if index != largest])
    for own in sets:
        but = "" if favoured in (None, *own) else f", not counting “{decision.name}”"
        is_own = np.isin(classes, own)
        share, others = map(measures.errors.missed, (is_own, is_a_peer & ~is_own))
        said = Error("missed", own[0]).measured(measures) if len(own) == 1 else share
        named = f"“{study.titles[own[0]]}”" if len(own) == 1 else f"any class but “{study.titles[largest]}”"
        headline = f"{runs[0].name} finds {said.rate.scaled(-1, 1):.0%} of the {share.cases:,} {noun} of {named}, "
        headline += f"and {percent(1 - others.rate.value)} of the others{but}."
        remedy, fields = f"Don't rely on it to rule out {named}. Train on more of them.", Json()
        if favoured not in (None, *own):
            remedy += f" Or ask less of “{decision.name}”, since no one threshold serves every class."
        if len(own) == 1 and only_needs_a_threshold(measures, own[0]):
            index = own[0] if len(classes) > 2 else decision.index or 0
            remedy = f"As it is set, don't rely on it to rule out {named}. {choose_a_threshold(study, index)}"
            fields = as_a_setting(study, index)
        size, details = excess(share.rate, others.rate), _commonest_mistake(study, runs, own)
        yield Gap(size, headline, remedy, share.cases, f"{noun} of {named}", details=details, fields=fields)


def _commonest_mistake(study: Evidence, runs: Sequence[Run], own: list[int]) -> tuple[str, ...]:
    said = np.concatenate([run.test.predicted[np.isin(run.test.labels, own) & ~run.test.correct] for run in runs])
    if not len(said) or len(study.classes) == 2:
        return ()
    return (f"Its commonest mistake is to call them “{study.titles[np.bincount(said).argmax()]}”.",)
