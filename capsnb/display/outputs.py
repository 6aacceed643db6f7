"""Figures, tables, sentences and verdicts as HTML, for JupyterLab and for the built pages alike."""

import itertools
from collections.abc import Iterable
from html import escape
from inspect import cleandoc
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib.figure import Figure

from capsnb.display.pictures import image, save_pdf, shows_cases
from capsnb.drawing.style import STATUS_COLOURS, VERDICT_COLOURS, styled
from capsnb.drawing.tables import Written, as_text
from capsnb.runtime import building
from capsnb.specs import Json
from capsnb.verdicts import Finding
from capsnb.verdicts.records import NOTHING

WIDGET = "application/vnd.jupyter.widget-view+json"
SAVED = "application/vnd.capsnb.figure+json"  # the output that tells the build of a PDF
MISSING = "application/vnd.capsnb.missing+json"  # marks a line on what there was no evidence for
_NOTHING = "There is nothing to report here for these models and data."
MOST_IN_SHORT = 3
_numbers = itertools.count(1)


def show(result: Figure | pd.DataFrame | Iterable[Finding], caption: str | None = None, alt: str | None = None) -> None:
    """Show a figure, a table or a list of findings. Those from `capsnb.methods` bring their captions and warnings.

    A figure's alternative text is made from its titles and axis labels, unless `alt` gives it.
    """
    if isinstance(result, Figure):
        show_figure(result, caption or own_caption(result), alt)
        warnings = getattr(result, "warnings", ())
    elif isinstance(result, pd.DataFrame):
        show_table(result, caption or result.attrs.get("caption", ""))
        warnings = result.attrs.get("warnings", ())
    else:
        return show_findings(result)
    for warning in warnings:
        say(warning, warning=True)


def own_caption(fig: Figure) -> str:
    return getattr(fig, "caption", "")


def caption_of(fig: Figure, caption: str = "") -> str:
    """For a page: this caption or else the figure's own, after the name of its data."""
    data = getattr(fig, "data", "")
    return (f"Data: {data}. " if data else "") + (caption or own_caption(fig))


@styled
def show_figure(fig: Figure, caption: str, alt: str | None = None) -> None:
    html, title = over_caption(image(fig, alt), caption_of(fig, caption)), getattr(fig, "title", "")
    if not (title and building.page and building.page.paper):
        return emit(html, caption)
    file = f"{building.page.paper}-{next(_numbers)}.pdf"
    save_pdf(fig, file, title, caption)
    emit(
        html, caption, also={SAVED: {"file": file, "title": title, "caption": caption, "is_private": shows_cases(fig)}}
    )


def show_table(frame: pd.DataFrame, caption: str) -> None:
    emit(table_html(frame, caption), as_text(frame).to_string())


def table_html(frame: pd.DataFrame, caption: str = "") -> str:
    """A table, with its index unless that only numbers the rows. Undefined values are dashes."""
    caption, is_numbered = caption or frame.attrs.get("caption", ""), isinstance(frame.index, pd.RangeIndex)
    frame = as_text(frame).map(_cell).rename(index=_heading, columns=_heading)
    frame = frame.rename_axis(
        index=list(map(_heading, frame.index.names)), columns=list(map(_heading, frame.columns.names))
    )
    numbered = is_numbered and frame.index.name is None
    if not numbered and frame.index.nlevels == frame.columns.nlevels == 1 and frame.columns.name is None:
        frame = frame.rename_axis(index=None, columns=frame.index.name)  # one row of headings, not two
    cells = frame.to_html(index=not numbered, border=0, escape=False)
    return over_caption(f'<div class="capsnb-table" tabindex="0">{cells}</div>', caption)


def say(text: str, warning: bool = False) -> None:
    """Show a computed sentence, or a warning."""
    emit(warning_html(text) if warning else f"<p>{escape(text)}</p>", text)


def remark(markdown: str) -> None:
    """Show a paragraph of the book's own, on a result of the book's own. It is Markdown, so give it no user's text."""
    display(Markdown(cleandoc(markdown)))


def warning_html(text: str) -> str:
    style = "border-left:4px solid #e69f00;padding:.4em .8em;background:#e69f0022"
    return f'<p style="{style}"><strong>Warning.</strong> {escape(text)}</p>'


def show_findings(findings: Iterable[Finding]) -> None:
    """Each with its verdict, or with what it means for the user."""
    findings = list(findings)
    emit(
        findings_html(findings),
        "\n".join(f"{one.label}: {' '.join(filter(None, [one.question, one.text, _advice(one)]))}" for one in findings)
        or _NOTHING,
        also={} if findings else {MISSING: {}},
    )


def in_short(*parts: str | Iterable[Finding]) -> None:
    """Answer a chapter's question in a few sentences. Of findings, it takes the gravest checks and the first claims."""
    sentences = [sentence for part in parts for sentence in ([part] if isinstance(part, str) else _gist(list(part)))]
    if text := " ".join(dict.fromkeys(sentences)):
        emit(f'<p class="capsnb-short"><strong>In short.</strong> {escape(text)}</p>', text)


def _gist(findings: list[Finding]) -> list[str]:
    checks: dict[str, Finding] = {}
    for check in (one for one in findings if one.status):
        checks.setdefault(check.question, check)
    claims = [one for one in findings if not one.status and one.verdict != "not assessed"]
    claims.sort(key=lambda one: one.verdict == "inconclusive")
    said = (
        [one.question, one.headline] if len(checks) > 1 else [one.headline, *one.details] for one in checks.values()
    )
    return [*map(" ".join, said), *(one.headline for one in claims[:MOST_IN_SHORT])]


def _advice(finding: Finding) -> str:
    return "" if finding.next == NOTHING else f"Next: {finding.next}"


def findings_html(findings: Iterable[Finding]) -> str:
    """A check's question and answer, or a claim and its effect. The rest is a click away."""
    items = ""
    for finding in findings:
        sentences = list(filter(None, [finding.question, *finding.sentences, _advice(finding)]))
        gist, rest = (escape(" ".join(some)) for some in (sentences[:2], sentences[2:]))
        line = f"{_badge(finding.label)} {gist}"
        items += f"<li><details><summary>{line}</summary> {rest}</details></li>" if rest else f"<li>{line}</li>"
    return f'<ul class="capsnb-verdicts">{items}</ul>' if items else f"<p>{_NOTHING}</p>"


def claim_cards(claims: Iterable[Json]) -> None:
    """Show the papers' claims as they are in the book's `summary.json`. Each opens on both sides' figures."""
    html, plain = "", []
    for claim in claims:
        rows = {
            "The paper": [escape(f"{claim['reported']}.")],
            "Our test": [escape(f"{claim['test']}.")],
            "Our result": [f"{_badge(test['verdict'])} {escape(test['text'])}" for test in claim["findings"]],
            "Our setting": [escape(claim["setting"])],
        }
        body = "".join(f"<dt>{title}</dt><dd>{'</dd><dd>'.join(lines)}</dd>" for title, lines in rows.items())
        title = f"<strong>{claim['id']}</strong> {escape(claim['text'])}. {_badge(claim['verdict'])}"
        title += f" <small>{escape(', '.join(claim['limits']))}</small>"
        ending = "html" if building.page else "ipynb"
        title += f' <a href="{claim["chapter"]}.{ending}#{claim.get("section", "")}">See the evidence</a>'
        html += f'<details class="capsnb-claim" id="{claim["id"]}"><summary>{title}</summary><dl>{body}</dl></details>'
        plain.append(f"{claim['id']}, {claim['verdict']}: {claim['text']}")
    emit(html, "\n".join(plain))


def emit(html: str, plain: str, widget: Any = None, also: Json | None = None) -> None:
    """Display HTML with plain text beside it, and a widget that takes its place under a live kernel."""
    forms: dict[str, Any] = {"text/html": without_maths(html), "text/plain": plain, **(also or {})}
    if widget is not None:
        forms[WIDGET] = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display(forms, raw=True)


def without_maths(html: str) -> str:
    return f'<div class="capsnb tex2jax_ignore mathjax_ignore">{html}</div>'


def over_caption(html: str, caption: str) -> str:
    return f'<figure style="margin:0">{html}<figcaption>{escape(caption)}</figcaption></figure>'


def _heading(name: object) -> object:
    return escape(name) if isinstance(name, str) else name


def _cell(value: Any) -> str:
    if isinstance(value, Written) and value.ends:
        low, high = value.ends
        ends = f"{low[:-1]}–{high}" if value.is_a_share else f"{low} to {high}"  # or a row would not fit the page
        return f'{value.value} <span style="white-space:nowrap;font-size:.8em">({ends})</span>'
    if pd.isna(value) is True:
        return "–"
    return _number(float(value)) if isinstance(value, float | np.floating) else escape(str(value))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"


def _badge(verdict: str) -> str:
    style = "color:white;border-radius:4px;padding:1px 6px;font-size:.85em;white-space:nowrap"
    return f'<strong style="{style};background:{(VERDICT_COLOURS | STATUS_COLOURS)[verdict]}">{verdict}</strong>'
