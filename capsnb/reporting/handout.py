"""summary.html: one file that prints on about two pages. It holds totals only, so it is safe to send."""

from collections.abc import Iterator
from html import escape

from matplotlib.figure import Figure

from capsnb.checks.record import HEADINGS, QUESTIONS, gravest
from capsnb.display.outputs import over_caption, own_caption, table_html
from capsnb.display.pictures import image
from capsnb.evidence import Evidence
from capsnb.methods import roc, subgroups
from capsnb.reporting import answer, opening, overview
from capsnb.reporting.ranking import findings_html
from capsnb.runtime.commands import to_paste
from capsnb.selection import scored_models
from capsnb.specs import Json
from capsnb.verdicts.records import Status

_STYLE = """
body { font: 10pt/1.3 system-ui, sans-serif; margin: 1em auto; max-width: 52em; padding: 0 1em; }
p, li { overflow-wrap: break-word; } .capsnb-table { overflow-x: auto; } code { white-space: nowrap; }
h2 { font-size: 1.15em; margin: .9em 0 .2em; break-after: avoid; } .capsnb-verdict { font-size: 1.25em; }
* { print-color-adjust: exact; -webkit-print-color-adjust: exact; }
h1 { font-size: 1.5em; margin: 0 0 .4em; } p { margin: .3em 0; }
ul { list-style: none; margin: 0; padding: 0; } li { break-inside: avoid; margin: .25em 0; padding-left: .5em; }
table { border-collapse: collapse; } td, th { border-bottom: 1px solid #ddd; padding: .15em .6em; text-align: left; }
figure { break-inside: avoid; padding: .5em 0; } img { max-width: min(100%, 16cm) !important; }
 figcaption, .capsnb-next { color: #555; } figcaption { font-size: .85em; }
"""


def html(study: Evidence, summary: Json, cautions: list[str]) -> str:
    said = summary["answer"]
    model = said["model"]
    picture = findings_html(summary) if study.by_finding() else opening.picture(study, model)
    table = "" if study.by_finding() else table_html(overview.headline_table(summary))
    drawn = "".join(over_caption(image(fig), own_caption(fig)) for fig in figures(study, model))
    step = "" if "setup" in said["options"] else to_paste(said["options"], None)  # the whole command has paths
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>Can I trust this model?</title><style>{_STYLE}</style><h1>Can I trust this model?</h1>"
        f"{''.join(f'<p><strong>{escape(caution)}</strong></p>' for caution in cautions)}"
        f"{answer.answer_html(said, step, links=False)}{picture}"
        f"<h2>What was tested</h2>{opening.what_was_tested(study, model)}{answer.figures_html(said)}"
        f"<h2>The other checks</h2>{answer.causes_html(said, links=False)}{_settled(summary)}"
        f"<p><small>{opening.BRACKETS}</small></p>{drawn}{table}</html>"
    )


def figures(study: Evidence, model: str) -> Iterator[Figure]:
    """Those that the first picture leaves room for."""
    if study.by_finding():
        return
    if subgroups.applies(study):
        yield subgroups.plot_compared(study, model=model)
    if model in scored_models(study):
        yield roc.plot(study, model=model)


def _settled(summary: Json) -> str:
    """The questions that passed for every finding, and those that couldn't be asked."""
    statuses: dict[str, list[Status]] = {}
    for check in summary["checks"]:
        if check["model"] in (None, summary["answer"]["model"]):
            statuses.setdefault(QUESTIONS[check["id"]], []).append(check["status"])
    asked = {status: [one for one, its in statuses.items() if gravest(its) == status] for status in ("ok", "not run")}
    return "".join(
        f"<p>{answer.badge(status, HEADINGS[status])} {escape(' '.join(some))}</p>"  # type: ignore[index]
        for status, some in asked.items()
        if some
    )
