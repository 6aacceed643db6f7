"""A report's first page: can I trust this model, and what do I do next?"""

from collections.abc import Sequence
from html import escape

from capsnb import layouts
from capsnb.data.audit import checked_warnings
from capsnb.display.outputs import table_html, warning_html, without_maths
from capsnb.methods import several
from capsnb.reporting import opening, overview
from capsnb.reporting.answer import PICTURES, answer_html, causes_html, checks_html, figures_html
from capsnb.reporting.ranking import findings_html
from capsnb.runtime.messages import option, plural
from capsnb.selection import any_finding, failure_warnings, finding_pages
from capsnb.specs import AnyModel, Json
from capsnb.study import Study

SMOKE = "The smoke profile only checks that everything runs. Its networks are hardly trained."
NO_CORE = "This report leaves out the core study, which scores and checks the models. Add core to {} to see it."


def markdown(study: Study, summary: Json, cautions: Sequence[str] = (), back: str = "", command: str = "") -> str:
    """The page, apart from its files for a paper. The link `back` and the `cautions` go above everything else."""
    top = back + "".join(map(warning_html, cautions if study.assessed else [*cautions, SMOKE]))
    if not (answer := summary["answer"]):
        return "\n\n".join(
            [
                "# Can I trust this model?",
                block(f"{top}<p>{NO_CORE.format(option('studies'))}</p>"),
                *_about_the_data(study, summary["data"], cautions),
            ]
        )
    model, checks = answer["model"], summary["checks"]
    picture = findings_html(summary, finding_pages(study)) if study.by_finding() else opening.picture(study, model)
    send = (
        '<p><a href="summary.html">A summary to print or send on</a>, with no file names and no pictures of cases.</p>'
    )
    sections = {
        "# Can I trust this model?": f"{top}{answer_html(answer, command)}{picture}",
        "## What was tested": f"{opening.what_was_tested(study, model)}{figures_html(answer)}"
        f"<p><small>{opening.BRACKETS}</small></p>{send}",
        "## What else to mind": causes_html(answer),
        "## Every check": f"{checks_html(checks, [None, model])}<p><small>{PICTURES}</small></p>",
        "## The models": _models(study, summary),
    }
    parts = [part for heading, html in sections.items() if html for part in (heading, block(html))]
    return "\n\n".join([*parts, *_about_the_data(study, summary["data"], cautions)])


def block(html: str) -> str:
    """HTML that Markdown leaves alone, which it does until the next empty line."""
    return without_maths(" ".join(html.split()))


def _models(study: Study, summary: Json) -> str:
    if study.by_finding():
        best_first = dict.fromkeys([summary["answer"]["model"], *study.models])
        tables = {escape(name): table_html(several.table(study, name)) for name in best_first}
        return "".join(f"<details><summary>{name}</summary>{table}</details>" for name, table in tables.items())
    ours = {
        name: runs[0].spec.model for name, runs in study.core().items() if runs[0].spec and not runs[0].spec.model.own
    }
    html = f"<p>{' '.join(f'{name} is {_in_words(model)}.' for name, model in ours.items())}</p>" if ours else ""
    html += table_html(overview.headline_table(summary))
    html += "".join(map(warning_html, failure_warnings(study.runs("core"))))
    for name in (name for name in summary["models"] if name != summary["answer"]["model"]):
        problems = sum(check["model"] == name and check["status"] == "problem" for check in summary["checks"])
        title = f"The checks of {escape(name)}: {problems or 'no'} {plural('problem', problems)}"
        html += f"<details><summary>{title}</summary>{checks_html(summary['checks'], [name])}</details>"
    notes = dict.fromkeys(note for result in summary["models"].values() for note in result["notes"])
    return html + "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)


def _in_words(model: AnyModel) -> str:
    has_capsules = layouts.has_capsules(model)
    if layouts.backbone(model):
        return f"a large pretrained network with {'capsules' if has_capsules else 'a linear layer'} on top"
    kind = "a capsule network" if has_capsules else "an ordinary convolutional network"
    return f"{kind} that learned from these images alone"


def unchecked_warnings(study: Study, data: Json) -> list[str]:
    """Those about a summary's `data` that no check gives."""
    in_checks = checked_warnings(study.card.audit, study.card.split) if study.card.shape else []
    return [warning for warning in data["warnings"] if warning not in in_checks]


def _about_the_data(study: Study, data: Json, shown: Sequence[str]) -> list[str]:
    card = study.card
    kinds = f"{len(data['classes'])} {'findings' if study.by_finding() else 'classes'}"
    whose = f"{escape(card.name)} has" if card.shape else "The scores are for"
    apart = ", apart from those of other sources" if not card.shape and any_finding(study).external() else ""
    html = f"<p>{whose} {len(card.labels):,} examples in {kinds}{apart}.</p>"
    html += "".join(warning_html(warning) for warning in unchecked_warnings(study, data) if warning not in shown)
    html += "".join(f"<p>{escape(note)}</p>" for note in data.get("notes", ()))
    return ["## The data", block(html)]
