"""Does it beat a trivial answer? One that ignores the case says a class as often where it is absent as present."""

from collections.abc import Iterator, Sequence

import numpy as np

from capsnb.checks.errors import Error
from capsnb.checks.gaps import POINTS, SERIOUS, Gap, excess, judged, points
from capsnb.checks.ranking import AMPLE_AREA, as_a_setting, choose_a_threshold, only_needs_a_threshold
from capsnb.checks.record import Check
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Measures, difference
from capsnb.metrics.areas import area_difference
from capsnb.metrics.curves import ranked
from capsnb.metrics.risks import net_benefit
from capsnb.results import measured
from capsnb.runtime.messages import percent
from capsnb.selection import cases, has_capsules
from capsnb.specs import Json

USELESS = "Don't use it as it is. Try more data, fewer classes, or a pretrained model."
AMPLE_LEAD = 2 * SERIOUS  # over guessing. The gap is what a class's lead lacks of this, and to pass it needs some lead.


def baseline(study: Evidence, name: str) -> Check:
    runs, measures = study.core()[name], measured(study)[name]
    check = judged(study, "baseline", name, (_ranking if runs[0].is_unset else _leads)(study, measures))
    if all(run.flag for run in runs):
        where = "" if runs[0].decision.threshold is None else " at this threshold"
        remedy, fields = _remedy(study, measures, measures.decision.index)
        check = check.doubted(f"{name} {runs[0].flag}{where}.", remedy, "problem", **fields)
    check = _against_treating_all(check, measures)
    simplest = _simplest(study)
    return check if simplest in (None, name) else _against_the_simplest(check, runs, study.core()[str(simplest)])


def _ranking(study: Evidence, measures: Measures) -> Iterator[Gap]:
    index = measures.decision.index or 0
    area, title = measures["roc_auc", index], study.titles[index]
    lacking = area.scaled(-AMPLE_LEAD / (AMPLE_AREA - 0.5), AMPLE_LEAD * AMPLE_AREA / (AMPLE_AREA - 0.5))
    headline = f"{measures.runs[0].name} tells “{title}” from the rest with a ROC area of {area:.2f}"
    of, headline = f"{cases(study)} of “{title}”", f"{headline}, where guessing gives 0.5."
    yield Gap(lacking, headline, USELESS, measures.support[index], of, AMPLE_LEAD, fields={"chapter": "roc"})


def _leads(study: Evidence, measures: Measures) -> Iterator[Gap]:
    run = measures.runs[0]
    for index in [run.decision.index or 0] if len(study.classes) == 2 else range(len(study.classes)):
        error = Error("missed", index, study.titles[index], cases(study))
        missed, false_alarms = error.measured(measures), measures.errors.false_alarms(index)
        lacking = excess(missed.rate.scaled(-1, 1), false_alarms.rate).scaled(-1, AMPLE_LEAD)
        details = (f"Guessing would find {percent(false_alarms.rate.value)}, for as many false alarms.",)
        headline, (remedy, fields) = f"{run.name} {error.in_words(missed)}.", _remedy(study, measures, index)
        yield Gap(lacking, headline, remedy, missed.cases, error.among, AMPLE_LEAD, details=details, fields=fields)


def _remedy(study: Evidence, measures: Measures, index: int | None) -> tuple[str, Json]:
    if index is None or not only_needs_a_threshold(measures, index):
        return USELESS, {}
    return f"It does rank the cases. {choose_a_threshold(study, index)}", as_a_setting(study, index)


def _against_treating_all(check: Check, measures: Measures) -> Check:
    """A user's threshold on a risk says how many false alarms one case is worth."""
    decision, test = measures.decision, measures.tests[0]
    if decision.index is None or decision.threshold is None:
        return check
    own = measures["net_benefit", decision.index].value
    everyone = net_benefit(np.ones(len(test.labels), bool), test, decision.index, decision.threshold).value
    if not own <= max(everyone, 0):
        return check
    sentence = (
        f"At this threshold, its net benefit is no more than that of treating {'all' if everyone > 0 else 'none'}."
    )
    advice = "Look at its decision curve, and at whether its risks are calibrated."
    return check.doubted(sentence, advice, gist="of no benefit at this threshold", chapter="operating")


def _against_the_simplest(check: Check, runs: Sequence[Run], simple: Sequence[Run]) -> Check:
    name, other, are_unset = runs[0].name, simple[0].name, runs[0].is_unset and simple[0].is_unset
    if are_unset:
        gain = area_difference(*([ranked(run) for run in seeds] for seeds in (runs, simple)))
    else:
        gain = difference(runs, simple, "balanced_accuracy", seeds=False)
    if gain.low > 0:
        return check
    side = f"leads the simpler {other} by only {points(gain)}"
    side = side if gain.value >= 0 else f"trails the simpler {other} by {points(gain.scaled(-1))}"
    return check.doubted(
        f"{'In ROC area' if are_unset else 'With every class counted equally'}, {name} {side}.",
        f"Prefer {other}, unless a larger test shows that {name} is better.",
        "problem" if gain.high < 0 and gain.value <= -POINTS else "caution",
        gist=f"no better than {other}",
        chapter="roc" if are_unset else "comparison",
    )


def _simplest(study: Evidence) -> str | None:
    """One without capsules if there is one, and among those the one with the fewest parameters."""

    def complexity(run: Run) -> tuple[bool, int]:
        return has_capsules(run), run.info["parameters"]

    known = [runs[0] for runs in study.core().values() if "parameters" in runs[0].info]
    return min(known, key=complexity).name if known else None
