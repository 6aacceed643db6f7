"""With several findings in an image: all of them in one figure, from the one that is told best to the worst."""

from collections.abc import Mapping
from html import escape
from urllib.parse import quote

from capsnb.checks.answer import USES
from capsnb.drawing.style import STATUS_COLOURS
from capsnb.evidence import USUAL_TARGET
from capsnb.runtime.messages import percent
from capsnb.specs import Json

_WIDTH, _LOWEST = 120, 0.4  # of an area's picture: in pixels, and the area at its left edge
_RATES = ("sensitivity", "precision")
_AT_THE_TARGET = f"{{}}_at_{100 * USUAL_TARGET:.0f}"
CAPTION = (
    "The dot is the ROC area, on its 95% interval: the dotted line is guessing, and the right edge is perfect. "
    "“Real alarms” is the share of alarms that are right. "
)
UNSET = f"Where no threshold was chosen, the last two columns are for one that finds about {USUAL_TARGET:.0%}."


def findings_html(summary: Json, pages: Mapping[str, str] | None = None) -> str:
    """Each may link its page."""
    answer = summary["answer"]
    findings = summary["models"][answer["model"]]["per_class"]
    ranked = sorted(findings, key=lambda name: (-(findings[name]["roc_auc"]["value"] or 0), name))
    rows = ""
    for name in ranked:
        own, status = findings[name], answer["by_finding"][name]
        title = f'<a href="{quote(pages[name])}.html">{escape(name)}</a>' if pages else escape(name)
        standing = answer["standing"][name]
        words = f'<strong style="color:{STATUS_COLOURS[status]}">{escape(standing["use"])}.</strong> '
        rates = ("–" if standing["use"] == USES["problem", "test"] else _rate(own, one) for one in _RATES)
        cells = [f"{title} <small>({own['support']:,})</small>", _area(own["roc_auc"])]
        cells += [words + escape(standing["why"]), *rates]
        rows += f"<tr><td>{'</td><td>'.join(cells)}</td></tr>"
    head = "</th><th>".join(["Finding (cases)", "ROC area", "Can it be used?", "Found", "Real alarms"])
    table = (
        f'<div class="capsnb-table capsnb-findings" tabindex="0"><table><tr><th>{head}</th></tr>{rows}</table></div>'
    )
    is_unset = any(_AT_THE_TARGET.format("sensitivity") in own for own in findings.values())
    return f'<figure style="margin:0">{table}<figcaption>{CAPTION}{UNSET * is_unset}</figcaption></figure>'


def _rate(finding: Json, name: str) -> str:
    value = (finding.get(_AT_THE_TARGET.format(name)) or finding[name])["value"]
    return "–" if value is None else percent(value)


def _area(area: Json) -> str:
    if area["value"] is None:
        return "–"
    value, low, high, guessing = (
        round(_WIDTH * max(one - _LOWEST, 0) / (1 - _LOWEST), 1) for one in (*area.values(), 0.5)
    )
    ink, words = "#0072b2", f"From {area['low']:.2f} to {area['high']:.2f}"
    return (
        f'<span style="white-space:nowrap"><svg viewBox="-4 0 {_WIDTH + 8} 16" width="{_WIDTH}" height="16" role="img" '
        f'aria-label="{words}" style="vertical-align:middle"><title>{words}</title>'
        f'<path d="M0 0H{_WIDTH}V16H0Z" fill="#8882"/>'
        f'<path d="M{guessing} 0V16" stroke="#888" stroke-dasharray="2"/>'
        f'<path d="M{low} 8H{high}" stroke="{ink}" stroke-width="2"/><circle cx="{value}" cy="8" r="3.5" fill="{ink}"/>'
        f"</svg> {area['value']:.2f}</span>"
    )
