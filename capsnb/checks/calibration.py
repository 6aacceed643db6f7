"""Can its confidence be believed? This is asked of the scores themselves, whatever the decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log

import numpy as np

from capsnb.checks.errors import STRICTER, to_confirm
from capsnb.checks.gaps import POINTS, SMALL_EFFECT, Gap, excess, judged, points
from capsnb.checks.ranking import as_a_setting, choose_a_threshold
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Measures
from capsnb.metrics.calibration import as_stated
from capsnb.metrics.decision import by_top_score
from capsnb.metrics.rates import Errors
from capsnb.results import measured
from capsnb.results.models import referrals
from capsnb.runtime.messages import option, percent
from capsnb.selection import cases, risk_models
from capsnb.setups import FILE
from capsnb.specs import Json

NOT_CHANCES = "Don't read its scores as chances."


def calibration(study: Evidence, name: str) -> Check:
    if name not in risk_models(study):
        return needs_risks(study, "calibration", name)
    measures = measured(study)[name]
    runs, error, (remedy, options) = measures.stated, measures["ece"], _remedy(study, measures)
    headline = f"The confidence of {name} is typically off by {points(error)}."
    gaps = [Gap(error.scaled(1 / POINTS), headline, remedy, measures.rows, cases(study))]
    gaps += [*_broken_promises(study, runs, remedy), *_wrong_totals(study, measures, remedy)]
    limits = list(missed_error_limit(study, name))
    gaps = [*(replace(gap, fields={"options": options}) for gap in gaps), *limits]
    check = judged(study, "calibration", name, gaps, "Nothing. Check again wherever it is put to use.")
    if check.status == "problem" and measures.decision.target:
        if (kept := judged(study, "calibration", name, limits)).status == "problem":
            return kept
        harmless = "That has no bearing on its answers, since their threshold was chosen on its own scores."
        check = replace(check, status="caution", details=(*check.details, harmless))
    if (point := referrals(study).get((name, None))) and point.chosen_on == "test" and point.answered.value:
        sentence = (
            f"The threshold for referral was chosen on these same {cases(study)}, so they can't show that it holds."
        )
        return check.doubted(sentence, to_confirm(study), about="test", chapter="operating")
    return check


def _remedy(study: Evidence, measures: Measures) -> tuple[str, Json]:
    """What to do, and the options that do it."""
    if not (measures.mending and measures.mended):
        return f"The setup's risks don't hold on these {cases(study)}. Make a new one, with a report on them.", {}
    if not measures.mending.risk_map:
        return f"{NOT_CHANCES} A map to risks didn't help on these rows, so fit one on more.", {}
    mended = f"{NOT_CHANCES} A report's {FILE} has a map that turns them into risks."
    if measures.runs[0].is_unset:
        index = measures.decision.index or 0
        return f"{choose_a_threshold(study, index)} {mended}", as_a_setting(study, index)["options"]
    return f"{mended} Apply it with {option('setup')}.", {"setup": FILE}


def needs_risks(study: Evidence, id: str, name: str) -> Check:
    if study.core()[name][0].kind == "measurements":
        return Check(
            id, name, "not run", f"The scores of {name} only rank the cases.", "Nothing, unless you need risks."
        )
    why = f"There are only predicted labels for {name}."
    return Check(id, name, "not run", why, "Add a column of scores for each class.")


def missed_error_limit(study: Evidence, name: str, source: str | None = None) -> Iterator[Gap]:
    """The errors on the cases that a model answers alone, against those that were allowed."""
    if point := referrals(study).get((name, source)):
        allowed, noun, where = point.target, cases(study), "" if source is None else f" in “{source}”"
        headline = f"{name} is wrong on {point.error:.0%} of the {noun} that it answers alone{where}, "
        headline += f"against a limit of {100 * allowed:g}%."
        remedy = "Don't let it answer alone there. Its confidence doesn't show when it is wrong."
        size, fields = excess(point.error, allowed).scaled(STRICTER), {"gist": "over its limit", "chapter": "operating"}
        yield Gap(size, headline, remedy, point.cases, f"such {noun}", is_a_target=True, fields=fields)


def _broken_promises(study: Evidence, runs: Sequence[Run], remedy: str) -> Iterator[Gap]:
    """Where a class has the highest score, the errors against those that the score promises."""
    seeds = [by_top_score(run).test for run in runs]
    errors, top = Errors(seeds), np.concatenate([seed.predicted for seed in seeds])
    doubt = np.concatenate([1 - as_stated(run.test.scores, run.kind).max(1) for run in runs])
    name, noun = runs[0].name, cases(study)
    places = [(errors.wrong(), doubt.mean(), "")]
    for index in np.unique(top):
        where = f" that score highest for “{study.titles[index]}”"
        places.append((errors.false_answers(index), doubt[top == index].mean(), where))
    for share, promised, where in places:
        headline = f"On the {share.cases:,} {noun}{where}, {name} is {percent(1 - promised)} sure, "
        headline += f"and right {share.rate.scaled(-1, 1):.0%} of the time."
        yield Gap(excess(share.rate, float(promised)), headline, remedy, share.cases, noun + where)


def _wrong_totals(study: Evidence, measures: Measures, remedy: str) -> Iterator[Gap]:
    """Each class's cases against the sum of its risks, in either direction."""
    runs = measures.runs
    for index, (of_class, risks) in enumerate(zip(study.titles, measures.risks, strict=True)):
        observed, expected, of = int(risks.truth.sum()), risks.risks.mean(0).sum(), f"{cases(study)} of “{of_class}”"
        ratio = measures["observed_to_expected", index]
        size = ratio.mapped(lambda times, total=expected: log((times * total + 1) / (total + 1)) / SMALL_EFFECT)  # type: ignore[misc]
        side = "are too low: they " if size.low > 0 else "are too high: they " if size.high < 0 else ""
        headline = f"The risks of “{of_class}” from {runs[0].name} {side}add up to {expected:,.0f} {cases(study)}, "
        headline += f"where there are {observed:,}."
        details, is_first = (f"That is {ratio:.2f} times as many.",), index == measures.decision.index
        for sign in (1, -1):
            yield Gap(size.scaled(sign), headline, remedy, observed, of, is_a_miss=is_first, details=details)
