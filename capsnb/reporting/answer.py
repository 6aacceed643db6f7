"""The answer and the checks in summary.json, as HTML for a report's first page or a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from urllib.parse import quote

from capsnb.checks.record import HEADINGS, QUESTIONS, by_status
from capsnb.drawing.style import STATUS_COLOURS
from capsnb.metrics import Estimate
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING

_FOLDED = ("ok", "not run")
_LEAST, _MOST, _WIDTH = -1.0, 4.0, 100  # of a check's picture: in serious gaps, and in pixels
PICTURES = "Each small picture shows a gap and its 95% interval. To pass, the line must end within the green."


def answer_html(answer: Json) -> str:
    style = f"border-left:6px solid {STATUS_COLOURS[answer['status']]};padding:.3em .8em"
    rule = escape(" ".join([answer["decision"], *answer["operating_points"]]))
    opening = f"<p><strong>{escape(answer['verdict'])}</strong> {escape(answer['text'])}</p>"
    return f'<div class="capsnb-answer" style="{style}">{opening}<p><small>{rule}</small></p></div>'


def checks_html(checks: Sequence[Json], models: Sequence[str | None], links: bool = True, folded: bool = True) -> str:
    """The checks of these models, where None is the data. If `folded`, all but the gist is a click away."""
    sections = []
    for status, found in by_status(checks, models).items():
        items = "".join(_item(check, links, folded) for check in found)
        title = f"{_badge(status, f'{HEADINGS[status]}: {len(found)}')}"
        opened = "" if folded and status in _FOLDED else " open"
        sections.append(f'<details class="capsnb-checks"{opened}><summary>{title}</summary><ul>{items}</ul></details>')
    return "".join(sections)


def findings_table(summary: Json, pages: Mapping[str, str] | None = None) -> str:
    """With several findings in an image: which can be relied on, which can't, and for whom. Each may link its page."""
    name, rows = summary["answer"]["model"], []
    model = summary["models"][name]
    for finding, status in summary["answer"]["by_finding"].items():
        rates, own = model["per_class"][finding], [one for one in summary["checks"] if one["class"] == finding]
        faults = [
            one["id"].replace("-", " ")
            for one in own
            if one["status"] == status != "ok" and one["model"] in (None, name)
        ]
        cells = [
            f'<a href="{quote(pages[finding])}.html">{escape(finding)}</a>' if pages else escape(finding),
            _badge(status, status) + (f" {', '.join(dict.fromkeys(faults))}" if faults else ""),
            *(_percent(rates[key]) for key in ("sensitivity", "precision")),
            *(_percent(found["per_class"].get(finding, {}).get("sensitivity")) for found in model["external"].values()),
            *([escape(_found_least(model["subgroups"], finding))] if model["subgroups"] else []),
        ]
        rows.append(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>")
    titles = ["Finding", "Checks", "Found", "Real alarms", *(f"Found in {source}" for source in model["external"])]
    titles += ["Found least often where"] if model["subgroups"] else []
    head = f"<tr><th>{'</th><th>'.join(map(escape, titles))}</th></tr>"
    return f'<div class="capsnb-table capsnb-findings" tabindex="0"><table>{head}{"".join(rows)}</table></div>'


def _percent(estimate: Json | None) -> str:
    return "–" if not estimate or estimate["value"] is None else f"{estimate['value']:.0%}"


def _found_least(subgroups: Json, finding: str) -> str:
    """The subgroup whose rate is most surely low, beside the best value of the same column."""
    rates = {
        (column, value): Estimate.from_json(found["per_class"][finding]["sensitivity"])
        for column, values in subgroups.items()
        for value, found in values.items()
        if finding in found["per_class"]
    }
    if not rates:
        return ""
    column, value = min(rates, key=lambda key: rates[key].high)
    best = max((key for key in rates if key[0] == column), key=lambda key: rates[key].low)
    if rates[column, value].high >= rates[best].low:
        return "no clear difference"
    return f"{column} is {value}: {rates[column, value].value:.0%}, against {rates[best].value:.0%} for {best[1]}"


def _item(check: Json, links: bool, folded: bool) -> str:
    gist, *rest = check["sentences"]
    advice = escape(check["next"])
    advice = "" if check["next"] == NOTHING else f' <span class="capsnb-next"><strong>Next:</strong> {advice}</span>'
    link = f' <a href="{quote(check["page"])}">See the evidence.</a>' if links else ""
    line = f"{_picture(check)}<strong>{escape(QUESTIONS[check['id']])}</strong> {escape(gist)}"
    more = f"{escape(' '.join(rest))}{advice}{link}"
    body = f"<details><summary>{line}</summary><p>{more}</p></details>" if folded else f"{line} {more}"
    return f'<li data-check="{check["id"]}" style="border-left:3px solid {STATUS_COLOURS[check["status"]]}">{body}</li>'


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


def _badge(status: str, text: str) -> str:
    style = f"color:white;background:{STATUS_COLOURS[status]};border-radius:4px;padding:1px 8px"
    return f'<strong style="{style}">{escape(text)}</strong>'
