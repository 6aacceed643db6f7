"""The answer and the checks in summary.json, as HTML for a report's first page or a notebook."""

from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from capsnb.checks.record import HEADINGS, MANUAL, QUESTIONS, by_status, headline_of
from capsnb.checks.terminal import reason_of
from capsnb.drawing.style import STATUS_COLOURS
from capsnb.runtime.messages import spells_flags
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING

_LEAST, _MOST, _WIDTH = -1.0, 4.0, 100  # of a check's picture: in serious gaps, and in pixels
PICTURES = "Each small picture shows a gap and its 95% interval. To pass, the line must end within the green."


def answer_html(answer: Json, command: str = "", links: bool = True) -> str:
    """The verdict, the reason that decided it and the first thing to do."""
    html = f'<p class="capsnb-verdict"><strong>{escape(answer["verdict"])}</strong></p>'
    for cause in answer["causes"][:1]:
        html += f"<p><strong>Why:</strong> {escape(reason_of(cause))}{_link(cause) if links else ''}</p>"
    if answer["next"] != NOTHING:
        html += f"<p><strong>Do this first:</strong> {escape(answer['next'])}</p>"
    if command:
        opening = "" if command.startswith("capsnb ") else f"Add to your {'command' if spells_flags() else 'call'}: "
        words = " ".join(f'<span style="display:inline-block">{escape(word)}</span>' for word in command.split(" "))
        html += f'<p class="capsnb-command">{opening}<code>{words}</code></p>'
    style = f"border-left:6px solid {STATUS_COLOURS[answer['status']]};padding:.3em .8em"
    return f'<div class="capsnb-answer" style="{style}">{html}</div>'


def figures_html(answer: Json) -> str:
    """How good the model is, and by which rule it answers."""
    rule = escape(" ".join([answer["decision"], *answer["operating_points"]]))
    return f"<p>{escape(answer['text'])}</p><p><small>{rule}</small></p>"


def causes_html(answer: Json, links: bool = True) -> str:
    """Those after the first, each with its next step."""
    items = "".join(
        f'<li style="border-left:3px solid {STATUS_COLOURS[cause["status"]]}">'
        f"{badge(cause['status'], cause['status'])} {_reason(cause)}"
        f"{_advice(cause)}{_link(cause) if links else ''}</li>"
        for cause in answer["causes"][1:]
    )
    return items and f'<div class="capsnb-checks capsnb-causes"><ul>{items}</ul></div>'


def checks_html(checks: Sequence[Json], models: Sequence[str | None], links: bool = True) -> str:
    """Every check of these models, where None is the data. Each status is a click away."""
    return "".join(
        f'<details class="capsnb-checks"><summary>{badge(status, f"{HEADINGS[status]}: {len(found)}")}</summary>'
        f"<ul>{''.join(_item(check, links) for check in found)}</ul></details>"
        for status, found in by_status(checks, models).items()
    )


def badge(status: str, text: str) -> str:
    style = f"color:white;background:{STATUS_COLOURS[status]};border-radius:4px;padding:1px 8px;white-space:nowrap"
    return f'<strong style="{style}">{escape(text)}</strong>'


def _reason(cause: Json) -> str:
    return escape(" ".join([reason_of(cause), *(cause["details"] if len(cause["classes"]) < 2 else ())]))


def _advice(check: Json) -> str:
    advice = f' <span class="capsnb-next"><strong>Next:</strong> {escape(check["next"])}</span>'
    return "" if check["next"] == NOTHING else advice


def _link(check: Json) -> str:
    if check["page"] == f"{MANUAL}.html":
        return f' <a href="{quote(check["page"])}">How it works.</a>'
    return f' <a href="{quote(check["page"])}#evidence-{check["id"]}">See the evidence.</a>'


def _item(check: Json, links: bool) -> str:
    line = f"{_picture(check)}<strong>{escape(QUESTIONS[check['id']])}</strong> {escape(headline_of(check))}"
    line += _advice(check) + (_link(check) if links else "")
    return f'<li data-check="{check["id"]}" style="border-left:3px solid {STATUS_COLOURS[check["status"]]}">{line}</li>'


def _picture(check: Json) -> str:
    if not check["effect"] or not check.get("limit") or check["effect"]["low"] is None:
        return ""
    limit, value, low, high = (
        round(_WIDTH * (min(max(gap, _LEAST), _MOST) - _LEAST) / (_MOST - _LEAST), 1)
        for gap in (check["limit"], *check["effect"].values())
    )
    ink, words = STATUS_COLOURS[check["status"]], f"A gap of {check['effect']['value']:.1f}, where 1 is serious"
    return (
        f'<svg viewBox="-4 0 {_WIDTH + 8} 16" width="{_WIDTH}" height="16" style="float:right;margin:2px 0 0 8px" '
        f'role="img" aria-label="{words}"><path d="M-4 0H{_WIDTH + 4}V16H-4Z" fill="#f6dcd9"/>'
        f'<path d="M-4 0H{limit}V16H-4Z" fill="#d3ebe1"/><path d="M{low} 8H{high}" stroke="{ink}" stroke-width="2"/>'
        f'<circle cx="{value}" cy="8" r="3.5" fill="{ink}"/></svg>'
    )
