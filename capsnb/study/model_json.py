"""Rows of the results, nested as summary.json has them."""

from collections.abc import Iterable, Iterator, Sequence

from capsnb.metrics import Measures
from capsnb.metrics.resampling import source
from capsnb.results import Result
from capsnb.results.table import MENDED, OF_THE_CONFIDENCE, REFERRAL
from capsnb.specs import Json

# Each is a plain number there, under this name
_NUMBERS = {"temperature": "temperature", "threshold": "threshold", "referral_threshold": "threshold"}


def as_json(rows: Iterable[Result]) -> Json:
    """Those of one model on one set of rows."""
    found: Json = {"per_class": {}}
    for row in rows:
        place, estimate = found, row.estimate.to_json()
        if row.of_class is not None:
            place = found["per_class"].setdefault(row.of_class, {})
            place |= {"support": row.n} if row.measure == "sensitivity" else {}
        if row.measure in REFERRAL:
            place = place.setdefault("referral", {})
        elif row.measure in (*OF_THE_CONFIDENCE, *MENDED) and row.of_class is None:
            place = place.setdefault("calibration", {})
        elif row.distance is not None:
            place = place.setdefault(row.measure, {})
        if row.measure in _NUMBERS:
            place[_NUMBERS[row.measure]] = estimate["value"]
        else:
            place[row.measure if row.distance is None else str(row.distance)] = estimate
        if row.measure == "threshold":
            place["threshold_interval"] = estimate
    return found


def about_the_model(measures: Measures, classes: Sequence[str]) -> Json:
    """What goes beside its measures."""
    runs = measures.runs
    return {
        "decision": measures.decision.to_json(),
        "confusion": measures.confusion.tolist(),
        "notes": list(_notes(measures, classes)),
        "flag": next((run.flag for run in runs if run.flag), None),
        "seeds": len(runs),
        "kind": measures.kind,
    } | ({} if measures.has_risks else {"calibration": None})


def _notes(measures: Measures, classes: Sequence[str]) -> Iterator[str]:
    if absent := [name for name, count in zip(classes, measures.support, strict=True) if not count]:
        yield f"Averages skip the classes with no test rows: {', '.join(absent)}."
    guessing, balanced = 1 / (len(classes) - len(absent)), measures["balanced_accuracy"]
    is_unclear = balanced.low <= guessing < 1 and not measures["roc_auc"].low > 0.5
    if is_unclear and not any(run.flag for run in measures.runs):
        yield (
            "There are too few test rows or groups to tell whether this model beats guessing. "
            f"Its balanced accuracy is {balanced:.2f}, and guessing gives {guessing:.2f}."
        )
    if measures.kind == "labels":
        yield "Only predicted labels were given, so areas, thresholds and calibration are undefined."
    elif measures.kind == "measurements":
        yield "The scores are measurements, so calibration and net benefit are undefined."
    elif not measures.decision.is_frozen:
        yield f"The temperature was chosen on {source(measures.runs[0])}."
