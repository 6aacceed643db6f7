"""What `capsnb evaluate` shows in the terminal. It works out only that, which is far less than a summary holds."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite

from rich.console import Console
from rich.table import Column, Table

from capsnb import methods
from capsnb.checks.terminal import in_lines
from capsnb.evidence import Evidence, score_in_words
from capsnb.methods import several
from capsnb.metrics import Estimate, Measures
from capsnb.metrics.measures import RATES
from capsnb.results import measured
from capsnb.results.table import MEAN_INTERVALS, area_gaps
from capsnb.runtime.commands import to_paste
from capsnb.runtime.messages import plain
from capsnb.runtime.progress import waiting
from capsnb.specs import Json
from capsnb.study.model_json import about_the_model
from capsnb.study.summary import HEADLINES, OVERALL, about_the_data, answered

Block = str | Table


def show(study: Evidence, typed: Json) -> None:
    """`typed` holds the command's options, for the next command that it advises."""
    said = answered(study)
    with waiting("Measuring the models"):
        blocks = [*_opening(study), *_overall(study)]
        for name in study.models:
            blocks += _of_a_model(study, name, said["answer"])
        blocks += _comparisons(study)
    console = Console(markup=False, emoji=False, highlight=False)
    for block in (*blocks, *_answer(said, typed)):  # which comes last, so that it stays on the screen
        if isinstance(block, Table):
            console.print(block)
        else:
            print(plain(block))


def _opening(study: Evidence) -> Iterator[str]:
    data = about_the_data(study)
    count = len(data["classes"])
    if study.by_finding():
        yield f"{data['tested']:,} test rows with {count:,} findings."
    else:
        yield f"{measured(study)[study.models[0]].rows:,} test rows in {count:,} classes."
    yield from data["notes"]
    yield from (f"Warning: {warning}" for warning in data["warnings"])


def _overall(study: Evidence) -> Iterator[Block]:
    def of_model(name: str) -> dict[str, Estimate]:
        if study.by_finding():
            return several.estimates(study, name)[None]
        own = measured(study)[name]
        return own.overall(*(OVERALL if own.decision.ranks else HEADLINES))

    found = list(map(of_model, study.models))
    shared = {key: title for key, title in OVERALL.items() if all(key in one for one in found)}
    rows = ([title, *(_written(one[key]) for one in found)] for key, title in shared.items())
    yield from _table("Overall, with 95% intervals", ["", *study.models], rows)


def _of_a_model(study: Evidence, name: str, answer: Json) -> Iterator[Block]:
    rows = (
        [label, f"{own.support[index]:,}", *(_written(own[rate, index], "-") for rate in RATES)]
        for label, (own, index) in _classes(study, name).items()
    )
    yield from _table(f"By class: {name}", ["class", "rows", *RATES], rows)
    if study.by_finding():
        yield from _thresholds(study, name, answer["standing"] if name == answer["model"] else {})
        yield MEAN_INTERVALS
        return
    about = about_the_model(measured(study)[name], study.classes)
    yield from (about["decision"]["text"], *about["notes"])
    if about["flag"]:
        yield f"Warning: {name} {about['flag']}."


def _thresholds(study: Evidence, name: str, standing: Json) -> Iterator[Block]:
    """Each finding's, from the highest ROC area down."""
    each, found = study.by_finding(), several.estimates(study, name)
    areas = {finding: found[finding]["roc_auc"] for finding in each}
    rows = (
        [
            finding,
            score_in_words(several.threshold(each[finding].core()[name][0])),
            _written(areas[finding], "-"),
            standing[finding]["use"] if finding in standing else "",
        ]
        for finding in sorted(areas, key=lambda one: -areas[one].value if isfinite(areas[one].value) else 0)
    )
    header = ["finding", "threshold", "ROC area", "usable?" if standing else ""]
    yield from _table(f"Thresholds and areas: {name}", header, rows)


def _comparisons(study: Evidence) -> Iterator[Block]:
    found = methods.findings_of("several" if study.by_finding() else "comparison", study)
    if paired := [[one.label, one.text] for one in found if one.is_an_answer and one.effect]:
        yield from _table("Comparisons, paired on the same rows", ["verdict", "finding"], paired)
    for (first, second), gap in area_gaps(study).items():
        yield f"The ROC area of {first} minus that of {second} is {_written(gap)}."


def _answer(said: Json, typed: Json) -> Iterator[str]:
    answer = said["answer"]
    yield ""
    yield from answer["operating_points"] if "by_finding" in answer else ()
    yield from in_lines(answer, said["checks"], to_paste(answer["options"], typed))


def _classes(study: Evidence, name: str) -> dict[str, tuple[Measures, int]]:
    """For each class or finding, the model's measures and its place in them."""
    if each := study.by_finding():
        return {finding: (measured(own)[name], own.classes.index(finding)) for finding, own in each.items()}
    own = measured(study)[name]
    return {label: (own, index) for index, label in enumerate(study.classes)}


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[Block]:
    table = Table(*(Column(plain(name), overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    yield from ("", title, table)


def _written(estimate: Estimate, dash: str = " to ") -> str:
    if not isfinite(estimate.value):
        return "undefined"
    ends = f" ({estimate.low:.3f}{dash}{estimate.high:.3f})" if isfinite(estimate.low) else ""
    return f"{estimate.value:.3f}{ends}"
