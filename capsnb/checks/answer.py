"""What a report opens with: the verdict, the reason that decided it, and the first thing to do."""

from collections.abc import Sequence

from capsnb.checks import figures, thresholds
from capsnb.checks.causes import Cause, causes
from capsnb.checks.ranking import grade
from capsnb.checks.record import Check
from capsnb.evidence import Evidence
from capsnb.results import measured
from capsnb.runtime.messages import number_of
from capsnb.selection import best_model, rule_in_words
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING

# By the gravest cause's status, and what it is about. The gap is for the findings that it holds for.
VERDICTS = {
    ("problem", "test"): "Don't rely on it yet{}: this test can't tell whether it works.",
    ("problem", "model"): "Don't rely on it yet{}: the model needs other data or training.",
    ("problem", "setting"): "Don't use it as it is set{}: that can be mended, with no training.",
    ("caution", "model"): "Use it only with care{}.",
    ("caution", "setting"): "See to its setting before you use it{}.",
    ("caution", "test"): "No problem was shown, but this test can't rule them all out{}.",
    ("ok", None): "It passed every check that could be run.",
}
OWN_VERDICTS = {  # of some checks' problems
    "weak-subgroup": "Don't rely on it for everyone{}: it does much worse for some, and needs other data or training.",
    "batch-dependence": "Don't rely on it{}: its answer for an image depends on the other images that it is shown.",
}
USES: dict[tuple[str, str | None], str] = {  # the same for one of several findings
    ("problem", "test"): "Can't tell",
    ("problem", "model"): "No",
    ("problem", "setting"): "Once it is set up",
    ("caution", "model"): "With care",
    ("caution", "setting"): "Once it is set up",
    ("caution", "test"): "Not yet proven",
}


def answer(study: Evidence, checks: Sequence[Check], model: str | None = None) -> Json:
    """The `answer` in summary.json, about this model or else the best."""
    name, findings = model or best_model(study), study.by_finding()
    own = [check for check in checks if check.model in (None, name)]
    found = causes(own)
    lead = found[0].lead if found else None
    status, about = (lead.status, lead.about) if lead else ("ok", None)
    verdict = (OWN_VERDICTS.get(lead.id if lead and status == "problem" else "") or VERDICTS[status, about]).format(
        _scope(found, len(findings))
    )
    doubts = [one for one in own if one.status in ("problem", "caution") and one.about != "setting"]
    if about == "setting" and not any(one.id == "baseline" or one.about == "model" for one in doubts):
        verdict = f"It tells the {'cases' if findings else 'classes'} apart. {verdict}"
    said = {
        "model": name,
        "status": status,
        "about": about,
        "verdict": verdict,
        "reason": lead.headline if lead else "",
        "next": lead.next if lead else NOTHING,
        "options": lead.options if lead else {},
        "text": figures.in_words(study, name, is_the_best=not model),
        "decision": rule_in_words(study, name),
        "operating_points": list(thresholds.in_words(study, name)),
        "causes": [cause.in_a_summary() for cause in found],
    }
    each = {finding: causes([one for one in own if one.of_class in (None, finding)]) for finding in findings}
    statuses = {finding: its[0].lead.status if its else "ok" for finding, its in each.items()}
    words = {finding: _standing(findings[finding], name, its) for finding, its in each.items()}
    return said | ({"by_finding": statuses, "standing": words} if findings else {})


def _scope(found: Sequence[Cause], findings: int) -> str:
    """The findings that the verdict holds for, unless it holds for all."""
    alike = [one for one in found if one.lead.about == found[0].lead.about]
    alike = [one for one in alike if one.lead.status == found[0].lead.status or one.lead.about == "setting"]
    count = len({name for cause in alike for name in cause.findings})
    is_for_all = count == findings or not all(cause.findings for cause in alike)
    return "" if is_for_all or not count else f", in {count} of its {number_of(findings, 'finding')}"


def _standing(own: Evidence, model: str, found: Sequence[Cause]) -> Json:
    """Whether one finding can be used, and why, in a few words each."""
    measures, lead = measured(own)[model], found[0].lead if found else None
    use = USES[lead.status, lead.about] if lead else "Yes"
    use = "Not for everyone" if lead and (lead.status, lead.id) == ("problem", "weak-subgroup") else use
    gist = lead.gist if lead else "it passed every check"
    if measures.kind == "labels" or use in (USES["problem", "test"], USES["problem", "model"]):
        return {"use": use, "why": f"{gist[0].upper()}{gist[1:]}."}
    return {"use": use, "why": f"It separates cases {grade(measures['roc_auc'])}; {gist}."}
