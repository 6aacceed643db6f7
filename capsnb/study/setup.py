"""Write `setup.json`. It holds no case, so it is safe to send."""

from datetime import date
from math import isfinite

from capsnb import setups
from capsnb.evidence import Evidence
from capsnb.results import measured
from capsnb.results.models import referrals
from capsnb.runtime.settings import VERSION
from capsnb.selection import questions
from capsnb.specs import Json


def setup_of(study: Evidence) -> Json:
    """Of each model's first seed. A study that was given a setup passes it on as it is."""
    asked, first = study.options, questions(study)[0]
    if asked.setup:
        return asked.setup
    is_a_marker = any(runs[0].kind == "measurements" for runs in first.core().values())
    return {
        "format": setups.FORMAT,
        "capsnb": VERSION,
        "made": date.today().isoformat(),
        "classes": list(study.by_finding() or study.classes),
        "several": bool(study.by_finding()),
        "options": asked.given(*setups.OPTIONS, *["classes"] * asked.ordered, *["kind"] * is_a_marker),
        "models": {name: _model(study, name) for name in study.models},
    }


def _model(study: Evidence, name: str) -> Json:
    run, audit = next(run for run in study.runs("core") if run.name == name), study.card.audit
    prepared = {"shape": run.info.get("image_shape", study.card.shape), "crop": None, "pixels": "0-1"}
    prepared |= {"scale": audit.get("scale", ())} | audit.get("prepared", {}).get(name, {})
    return {
        "kind": run.kind,
        "images": prepared if study.card.shape else None,
        "signature": run.info.get("signature"),
        "decisions": [_decision(own, name) for own in questions(study)],
    }


def _decision(study: Evidence, name: str) -> Json:
    measures, point = measured(study)[name], referrals(study).get((name, None))
    decision, curves = measures.decision, measures.mending and measures.mending.risk_map
    return {
        "class": decision.name,
        "threshold": decision.threshold,
        "target": decision.target,
        "chosen_from": decision.chosen_from,
        "referral_threshold": point.threshold if point and isfinite(point.threshold) else None,
        "map": curves
        and {
            "temperature": curves.temperature,
            "slopes": dict(zip(study.classes, curves.slopes, strict=True)),
            "intercepts": dict(zip(study.classes, curves.intercepts, strict=True)),
        },
    }
