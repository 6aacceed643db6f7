"""Does it work for everyone, and does it hold on data from elsewhere?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capsnb.checks.calibration import missed_error_limit
from capsnb.checks.errors import absent, compared, missed_target
from capsnb.checks.gaps import Gap, judged
from capsnb.checks.leak import copies_status
from capsnb.checks.ranking import areas_compared, is_lower
from capsnb.checks.record import Check
from capsnb.data.tables.subgroups import FEWEST_PATIENTS, RARE
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Measures
from capsnb.metrics.decision import confidence
from capsnb.results import by_source, by_subgroup, measured, unset
from capsnb.results.models import masks
from capsnb.runtime.messages import listed, option, percent
from capsnb.selection import cases, subgroups_of


def weak_subgroup(study: Evidence, name: str) -> Check:
    """Each subgroup against the other test rows."""
    noun, at_one_threshold = cases(study), unset.compared(study)[name]
    runs, gaps, blind = at_one_threshold.whole.runs, list[Gap](), list[str]()
    for (column, value), mask in masks(study).items():
        own, others = (
            at_one_threshold.subgroups[column, value],
            [replace(run, test=run.test.where(~mask)) for run in runs],
        )
        places = f"where {column} is “{value}”", "elsewhere"
        remedy = f"Don't rely on it {places[0]}. Find out what differs there, and add such {noun} to training."
        found = _gaps(study, by_subgroup(study)[name][column, value], own, others, places, remedy)
        alarmed = f"Expect more false alarms {places[0]}. Find out what differs there before you rely on it."
        gaps += [
            replace(gap, fields={"gist": f"worse {places[0]}"})
            if gap.is_a_miss
            else replace(gap, remedy=alarmed, fields={"gist": f"more false alarms {places[0]}"})
            for gap in found
        ]
        if value == RARE:
            blind.append(f"Values of {column} with under {FEWEST_PATIENTS} patients or cases were judged together.")
        elif missing := [one for one in absent(study, own) if one not in absent(study, measured(study)[name])]:
            blind.append(f"There are no {noun} of {listed(missing)} {places[0]}.")
    if not gaps:
        why = "No subgroup has test rows that can be compared with the rest."
        why = why if subgroups_of(study).columns else "There are no columns such as site, sex or age to look at."
        return Check("weak-subgroup", name, "not run", why, "Add such columns to the table.")
    check = judged(study, "weak-subgroup", name, gaps)
    if blind and check.status == "ok":
        advice = f"Test more such {noun}, or leave that column out with {option('by')}."
        return check.doubted(blind[0], advice, about="test", gist="a subgroup is untested")
    return check


def external_drop(study: Evidence, name: str) -> list[Check]:
    """One check for each other source."""
    sources = [source for source, external in study.external().items() if name in external.models]
    advice = f"Test it on data from another hospital, farm or camera, with {option('external')}."
    not_run = Check("external-drop", name, "not run", "No data from another source was given.", advice)
    return [_drop(study, name, source) for source in sources] or [not_run]


def _drop(study: Evidence, name: str, source: str) -> Check:
    external, noun, where = study.external()[source], cases(study), f"in “{source}”"
    runs, own, at_one_threshold = external.models[name], by_source(study)[name][source], unset.compared(study)[name]
    remedy = f"Don't use it on {noun} like these. Train on some from there, and test on others from there."
    places, usual = (where, "in its own test set"), at_one_threshold.whole
    gaps = _gaps(study, own, at_one_threshold.sources[source], usual.runs, places, remedy)
    gaps += [*missed_target(study, own, f" {where}"), *missed_error_limit(study, name, source)]
    if own.decision.index is not None and not is_lower(*(one["roc_auc", own.decision.index] for one in (own, usual))):
        remedy = (
            f"It ranks the {noun} as well there, but its scores are shifted. Make a new setup on {noun} from there."
        )
        gaps = [
            replace(gap, remedy=remedy, fields={"about": "setting", "gist": "shifted on other data"}) for gap in gaps
        ]
    else:
        gaps = [replace(gap, fields={}) for gap in gaps]
    check = judged(study, "external-drop", name, gaps, "Nothing. Check again for each new source.")
    if check.status == "problem" and runs[0].has_risks:
        sure = np.mean([confidence(run.test, run.kind).mean() for run in runs])
        check = check.doubted(f"On average it is {percent(float(sure))} sure there.", remedy)
    if missing := absent(study, own):
        advice = f"Test on {noun} of every class from there."
        check = check.doubted(f"“{source}” has no {listed(missing)}.", advice, about="test", gist="a class is untested")
    if external.copies:
        sentence = f"Of the {noun} of “{source}”, {external.copies:,} are in the main data too."
        status = copies_status(external.copies, own.rows)
        check = check.doubted(
            sentence, f"Test on {noun} that are truly from elsewhere.", status, about="test", gist="the test leaks"
        )
    return replace(check, details=(*check.details, *external.notes))


def _gaps(
    study: Evidence,
    own: Measures,
    at_one_threshold: Measures,
    others: Sequence[Run],
    places: tuple[str, str],
    remedy: str,
) -> list[Gap]:
    """With no threshold chosen, the areas count too. They can't see that all of one set's scores are shifted."""
    errors = compared(study, others[0], at_one_threshold, [run.test for run in others], places, remedy)
    is_unset = study.core()[others[0].name][0].is_unset
    return [*(areas_compared(study, own, others, places, remedy) if is_unset else ()), *errors]
