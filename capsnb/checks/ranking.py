"""What a ROC area says: whether a model ranks a class at all, and whether only its threshold is off."""

from collections.abc import Iterator, Sequence

from capsnb.checks.gaps import NOTICEABLE, Gap, excess
from capsnb.evidence import USUAL_TARGET, Evidence, Run
from capsnb.metrics import Estimate, Measures
from capsnb.metrics.areas import roc_area
from capsnb.metrics.curves import ranked
from capsnb.selection import cases
from capsnb.specs import Json

AMPLE_AREA = 0.64  # which normal scores need, to find 60% of a class for false alarms on 40% of the rest
# From which area up each word is used, after Hosmer and Lemeshow
GRADES = {0.9: "very well", 0.8: "well", 0.7: "only fairly", 0.0: "poorly"}


def grade(area: Estimate) -> str:
    """How well it tells a class from the rest."""
    return next((words for least, words in GRADES.items() if round(area.value, 2) >= least), "poorly")


def only_needs_a_threshold(measures: Measures, index: int) -> bool:
    """Whether it surely ranks this class, and as well as it does the others. Only one class can have a threshold."""
    area, decision = measures["roc_auc", index], measures.decision
    is_taken = len(measures.support) > 2 and decision.threshold is not None and decision.index != index
    return not is_taken and area.low > AMPLE_AREA and not is_lower(area, measures["roc_auc"])


def is_lower(area: Estimate, usual: Estimate) -> bool:
    return not _shortfall(area, usual).value < NOTICEABLE


def as_a_setting(study: Evidence, index: int) -> Json:
    """The fields of a check that a threshold for this class would mend."""
    target = f"{study.classes[index]}={USUAL_TARGET}" if len(study.classes) > 2 else USUAL_TARGET
    return {"about": "setting", "gist": "needs a threshold", "options": {"sensitivity": target}}


def choose_a_threshold(study: Evidence, index: int) -> str:
    return f"Decide what share of “{study.titles[index]}” it must find, and have the threshold chosen for that."


def areas_compared(
    study: Evidence, own: Measures, others: Sequence[Run], places: tuple[str, str], remedy: str
) -> Iterator[Gap]:
    """The ROC area of the class that matters on some rows, against that on others."""
    index, name = own.decision.index or 0, others[0].name
    area, usual = own["roc_auc", index], roc_area([ranked(run).test for run in others], index)
    headline = f"{name} tells “{study.titles[index]}” from the rest with a ROC area of {area:.2f} {places[0]}, "
    headline += f"against {usual.value:.2f} {places[1]}."
    of = f"{cases(study)} of “{study.titles[index]}” {places[0]}"
    yield Gap(_shortfall(area, usual), headline, remedy, own.support[index], of, is_a_miss=True)


def _shortfall(area: Estimate, usual: Estimate) -> Estimate:
    return excess(area.scaled(-1, 1), usual.scaled(-1, 1))
