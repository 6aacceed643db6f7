"""What the book's first page and its page of claims show, from a summary.json."""

from collections import Counter
from collections.abc import Iterable
from html import escape

import pandas as pd
from matplotlib.figure import Figure

from capsnb.display import say, show
from capsnb.display.outputs import claim_cards, emit
from capsnb.drawing import Where, captioned, draw_by_class, number_table
from capsnb.metrics import Estimate
from capsnb.papers import reference
from capsnb.papers.highlights import highlights
from capsnb.papers.results import draw_ladder
from capsnb.reporting.answer import answer_html, causes_html, checks_html, figures_html
from capsnb.specs import Json
from capsnb.study.summary import HEADLINES

ORDER = ("contradicted", "not reproduced here", "supported", "inconclusive", "not assessed")
PAPERS = {"M": "Mensah and Ayidzoe", "F": "Ferrarini et al."}


def show_highlights(summary: Json) -> None:
    """The book's main findings, each with a link to its chapter."""
    found = highlights(summary.get("claims", ()))
    ending = "html" if "claims" in summary else "ipynb"  # only the built book has judged the claims
    items = (
        f'<li><a href="{page}.{ending}"><strong>{escape(lead)}</strong></a> {escape(text)}</li>'
        for lead, text, page in found
    )
    emit(f"<ul>{''.join(items)}</ul>", "\n".join(f"{lead} {text}" for lead, text, _ in found))


def show_ladder(summary: Json) -> None:
    """In the built book: the baselines and the networks, under both splits."""
    if "splits" in summary:
        show(
            draw_ladder(summary, reference.PUBLISHED["tomato"]),
            "The share of tomato leaves that each model gets right, with 95% intervals. Read each from the border "
            "pixels, which see no disease. For a filled dot, photographs that were taken in a row stay on one side of "
            "the split. For a hollow one, the test holds leaves that the model trained on.",
            alt="Accuracy of two baselines and three networks, under both splits.",
        )


def show_checks(summary: Json) -> None:
    """The top of a report's first page."""
    if "splits" in summary:
        say("This one is on the tomato leaves under the paper's split: the hollow dots above.")
    answer = summary["answer"]
    links = "claims" in summary
    checks = checks_html(summary["checks"], [None, answer["model"]], links)
    emit(
        answer_html(answer, links=links) + figures_html(answer) + causes_html(answer, links) + checks,
        f"{answer['verdict']} {answer['text']}",
    )


def headline_table(summary: Json) -> pd.DataFrame:
    """The models' main measures."""
    results = summary["models"]
    measured = {
        name: {key: Estimate.from_json(results[name][key]) for key in HEADLINES if key in results[name]}
        for name in results
    }
    return number_table(
        measured,
        "model",
        "Accuracy is the share of test examples that a model gets right. Balanced accuracy counts every class equally.",
        "On every measure 1 is perfect. With several seeds, the value is their mean.",
        headings=HEADLINES,
        sideways=True,
    )


def show_claims(summary: Json) -> None:
    """The papers' claims in the book's summary, each of which opens on both sides' figures."""
    for letter, paper in PAPERS.items():
        claims = [claim for claim in summary["claims"] if claim["id"].startswith(letter)]
        say(f"{paper}: {_counts(claim['verdict'] for claim in claims)}.")
        claim_cards(claims)


def plot_rates(summary: Json, ax: Where = None, *, rate: str = "sensitivity") -> Figure:
    """One rate of each class, for each model."""
    rates = {
        name: [{rate: Estimate.from_json(row[rate])} for row in result["per_class"].values()]
        for name, result in summary["models"].items()
    }
    return captioned(
        draw_by_class(rates, summary["data"]["classes"], {rate: rate.capitalize()}, ax),
        "Look for a class far to the left. A long line means few test examples, and no dot an undefined rate.",
    )


def _counts(labels: Iterable[str]) -> str:
    counts = Counter(labels)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ORDER if counts[verdict])
