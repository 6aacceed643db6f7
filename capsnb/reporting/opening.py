"""What a report's first page, a finding's page and `summary.html` share: one picture, and what was tested."""

from datetime import date
from html import escape

import numpy as np

from capsnb.display.outputs import over_caption, own_caption, table_html
from capsnb.display.pictures import image
from capsnb.evidence import Evidence
from capsnb.methods import confusion, operating, subgroups
from capsnb.results.models import masks
from capsnb.results.unset import costs
from capsnb.runtime.messages import joined, percent
from capsnb.selection import any_finding, counted, questions

BRACKETS = "Brackets hold 95% intervals: the range that the true figure is likely to lie in."
MOST_VALUES = 4  # of a column, to name


def picture(study: Evidence, model: str) -> str:
    """Of a study with one class for each row. With no threshold chosen, what the usual targets would cost follows."""
    run = study.core()[model][0]
    if run.decision.index is not None and 0 < np.mean(run.test.labels == run.decision.index) < 1:
        fig = operating.plot_outcomes(study, model=model)
    else:
        fig = (subgroups.plot_sources if study.external() else confusion.plot)(study, model=model)
    html = f'<div class="capsnb-picture">{over_caption(image(fig), own_caption(fig))}</div>'
    return html + (table_html(operating.cost_table(study, model)) if model in costs(study) else "")


def what_was_tested(study: Evidence, model: str) -> str:
    """On whom, and when. It has totals only."""
    own, today = max(questions(study), key=lambda one: len(one.core()[model][0].test.labels)), date.today()
    test = own.core()[model][0].test
    what = (
        f"On the data set {study.card.name}, {model} was tested on"
        if study.card.shape
        else f"The scores of {model} were checked on"
    )
    sentences = [f"{what} {counted(own, test)}, on {today.day} {today:%B %Y}."]
    if len(study.classes) == 2 and not study.by_finding():
        index = own.core()[model][0].decision.index or 0
        sentences.append(f"Of those, {percent(np.mean(test.labels == index))} are “{study.titles[index]}”.")
    shares: dict[str, list[str]] = {}
    for (column, value), mask in masks(own).items():
        shares.setdefault(column, []).append(f"{value}: {percent(mask.mean())}")
    described = [
        f"{column} ({'; '.join(values) if len(values) <= MOST_VALUES else f'{len(values)} values'})"
        for column, values in shares.items()
    ]
    sentences.append(f"They differ in {joined(described)}." if described else "Nothing more is known of who they are.")
    if sources := list(any_finding(study).external()):
        sentences.append(f"It was also tested on {joined(f'“{source}”' for source in sources)}.")
    return f"<p>{escape(' '.join(sentences))} The verdict holds only for cases like these.</p>"
