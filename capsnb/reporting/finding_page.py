"""Where an image can have several findings, each one's own page: what a report's chapters show for two classes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import escape
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from capsnb import checks
from capsnb.display.outputs import over_caption, own_caption, table_html
from capsnb.display.pictures import image
from capsnb.drawing import number_table
from capsnb.evidence import Evidence
from capsnb.methods import calibration, confusion, data, learning, mending, mistakes, operating, roc, subgroups
from capsnb.reporting import opening
from capsnb.reporting.answer import PICTURES, answer_html, causes_html, checks_html, figures_html
from capsnb.reporting.first_page import block
from capsnb.reporting.pages import anchors
from capsnb.results import measured
from capsnb.runtime.errors import MissingEvidence
from capsnb.runtime.messages import plain

MOST_MISTAKES = 10


def markdown(finding: str, own: Evidence, model: str, folder: str) -> str:
    """`own` is the finding's study of two classes, and `folder` has its rows, under `data`."""
    found = checks.run_checks(own)
    said = [check.in_a_summary() for check in found if check.status != "not run"]
    answer = checks.answer(own, found, model)
    top = answer_html(answer, links=False) + opening.picture(own, model) + figures_html(answer)
    top += causes_html(answer, links=False) + checks_html(said, [None, model], links=False)
    title = re.sub(r"[^\w ]", lambda mark: f"&#{ord(mark[0])};", plain(finding)).replace("_", "&#95;")
    sections = [f"# {title}", block(f"{top}<p><small>{opening.BRACKETS} {PICTURES}</small></p>")]
    for heading, ids, html in _sections(finding, own, model):
        sections += [block(anchors(ids)), f"## {heading}", block(html)] if html else []
    lists = (
        f'<a href="../data/{quote(folder)}/{name}">{escape(name)}</a>'
        for name in ("mistakes.csv", "suspect-labels.csv")
    )
    return "\n\n".join([*sections, block(f'<p class="capsnb-links">The whole lists: {" ".join(lists)}</p>')])


def _sections(finding: str, own: Evidence, model: str) -> Iterator[tuple[str, list[str], str]]:
    """Each one's heading, the checks that it is the evidence for, and its HTML."""

    def shown(*parts: partial[Figure] | partial[pd.DataFrame]) -> str:
        html = ""
        for part in parts:
            with suppress(MissingEvidence):
                one = part(own)
                html += over_caption(image(one), own_caption(one)) if isinstance(one, Figure) else table_html(one)
        return html

    counts = [partial(data.table), partial(data.cue_table), partial(learning.overfit_table, model=model)]
    yield "The cases", ["too-few", "leak", "shortcut", "overfit"], shown(*counts)
    curves = [
        partial(roc.plot, model=model),
        partial(_table, finding, roc.AREAS),
        partial(confusion.matrix_table, model=model),
    ]
    yield "Curves and counts", ["baseline", "weak-class"], shown(*curves)
    risks = [partial(mending.plot, model=model), partial(mending.table, model=model)]
    as_frozen = [partial(calibration.plot_class, model=model), partial(_table, finding, calibration.RISKS)]
    yield "Its scores as risks", ["calibration"], shown(*(as_frozen if own.options.setup else risks))
    if subgroups.applies(own):
        by_subgroup = shown(partial(subgroups.plot_compared, model=model))
        yield "Subgroups and other sources", ["weak-subgroup", "external-drop"], by_subgroup
    if own.options.max_error:
        yield "Passing doubtful cases to a person", [], shown(partial(operating.referral_table))
    surest = table_html(mistakes.mistake_table(own, model).head(MOST_MISTAKES))
    yield "The surest mistakes", ["suspect-labels"], surest


def _table(finding: str, headings: dict[str, str], own: Evidence) -> pd.DataFrame:
    index = own.classes.index(finding)
    rows = {name: measures.of_class(index, *headings) for name, measures in measured(own).items()}
    return number_table(rows, "model", "With 95% intervals.", headings=headings)
