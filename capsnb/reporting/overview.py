"""What the first page of the book or of a report shows, from its summary.json."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure

from capsnb.display import say, show
from capsnb.display.notes import flagged
from capsnb.display.outputs import claim_cards, show_findings
from capsnb.drawing.intervals import draw_by_class, draw_by_model
from capsnb.drawing.panels import Where, captioned
from capsnb.drawing.tables import number_table
from capsnb.metrics import Estimate
from capsnb.papers import reference
from capsnb.papers.results import draw_ladder
from capsnb.reporting.exports import HEADLINES
from capsnb.selection import require
from capsnb.study import Study
from capsnb.verdicts import Finding

Summary = Mapping[str, Any]
TOPICS = {
    "core": "The models",
    "routing": "Routing iterations",
    "ablation": "Removing layers",
    "capture": "Unseen transformations and sparse sampling",
    "imbalance": "Class imbalance",
}
DECIDED = ("bad news", "good news", "found", "contradicted", "not reproduced here", "supported")
ORDER = (*DECIDED, "inconclusive", "not assessed")
PAPERS = {"M": "Mensah and Ayidzoe", "F": "Ferrarini et al."}
_NO_CORE = "This report leaves out the core study, which scores the models. Add core to --studies to see it"


def is_book(summary: Summary) -> bool:
    return "claims" in summary


def show_warnings(study: Study, summary: Summary) -> None:
    """The data, and what is wrong with it or with a run. The book shows its main warnings as a figure instead."""
    say(f"Data: {study.card.name}, with {len(study.card.labels):,} examples in {len(study.classes)} classes.")
    if not is_book(summary):
        for warning in summary["data"]["warnings"]:
            say(warning, warning=True)
        for note in summary["data"].get("notes", ()):
            say(note)
    if summary["models"]:
        flagged(study.runs("core"))
    if not study.assessed:
        smoke = "The smoke profile only checks that everything runs. Its numbers say nothing about the models."
        say(smoke, warning=True)


def show_headlines(summary: Summary) -> None:
    """The models' main measures, as a figure and as a table."""
    results = require(summary["models"], _NO_CORE)
    measured = {name: {key: Estimate.from_json(results[name][key]) for key in HEADLINES} for name in results}
    if is_book(summary):
        show(
            draw_ladder(summary, reference.PUBLISHED["tomato"]),
            "Accuracy is the share of test images that a model gets right, and lines are 95% intervals. Read it from "
            "the border pixels, which see no disease. Then compare each filled dot with the hollow one below it: a "
            "split by image lets photographs of one leaf fall on both sides, and a split by group keeps runs of "
            "consecutive photographs together.",
            alt="Accuracy of two baselines, the narrow networks and the full-width networks, under both splits.",
        )
    else:
        show(
            draw_by_model(measured, {key: HEADLINES[key] for key in ("accuracy", "balanced_accuracy")}, one_scale=True),
            "Accuracy is the share of test examples that a model gets right. Balanced accuracy counts every class "
            "equally, so it is lower when small classes are missed. Lines are 95% intervals: the fewer the examples, "
            "the longer.",
            alt="Each model's accuracy and balanced accuracy, as a dot on its interval. The table has the numbers.",
        )
    tested = sum(rates["support"] for rates in next(iter(results.values()))["per_class"].values())
    caption = f"Results on {tested:,.0f} test examples, with 95% intervals. On every measure 1 is perfect."
    seeds = "With several seeds, the value is their mean."
    show(number_table(measured, "model", caption, seeds, headings=HEADLINES, sideways=True))
    for note in dict.fromkeys(note for result in results.values() for note in result["notes"]):
        say(note)


def show_all_findings(summary: Summary) -> None:
    """Every finding, by study. A report opens those of its main study that were decided, and folds the rest away."""
    if is_book(summary):
        say(_tally_of_claims(summary["claims"]))
        splits = [finding for finding in summary["findings"] if finding["id"].startswith("split-flatters")]
        show_findings(splits, title="Does the split matter?")
    for study, topic in TOPICS.items():
        found = [Finding.from_json(finding) for finding in summary["findings"] if finding["study"] == study]
        found.sort(key=lambda finding: ORDER.index(finding.label))
        decided = [] if is_book(summary) else [finding for finding in found if finding.label in DECIDED]
        is_main = study == "core" or not summary["models"]
        for part, folded in ((decided, not is_main), (found[len(decided) :], True)):
            if part:
                show_findings(part, title=f"{topic}: {_counts(finding.label for finding in part)}", folded=folded)


def show_claims(summary: Summary) -> None:
    """The papers' claims in the book's summary, each of which opens on both sides' figures."""
    for letter, paper in PAPERS.items():
        claims = [claim for claim in summary["claims"] if claim["id"].startswith(letter)]
        say(f"{paper}: {_counts(claim['verdict'] for claim in claims)}.")
        claim_cards(claims)


def plot_rates(summary: Summary, ax: Where = None, *, rate: str = "sensitivity") -> Figure:
    """One rate of each class, for each model."""
    rates = {
        name: [{rate: Estimate.from_json(row[rate])} for row in result["per_class"].values()]
        for name, result in require(summary["models"], _NO_CORE).items()
    }
    return captioned(
        draw_by_class(rates, summary["data"]["classes"], {rate: rate.capitalize()}, ax),
        "Look for a class far to the left. A long line means few test examples, and no dot an undefined rate.",
    )


def _counts(labels: Iterable[str]) -> str:
    counts = Counter(labels)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ORDER if counts[verdict])


def _tally_of_claims(claims: list[Mapping[str, Any]]) -> str:
    named = {verdict: [claim["id"] for claim in claims if claim["verdict"] == verdict] for verdict in ORDER}
    tally = ", ".join(f"{len(ids)} {verdict} ({', '.join(ids)})" for verdict, ids in named.items() if ids)
    limited = sum(bool(claim["limits"]) for claim in claims)
    return (
        f"The papers' claims: {tally}. Of these verdicts, {limited} come from narrow networks or partial data, "
        "and can't refute a result in the papers' own setting."
    )
