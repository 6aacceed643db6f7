"""summary.json: the data, the models' measures and every finding."""

from collections.abc import Collection
from typing import Any

from capsnb import methods
from capsnb.evidence import Evidence
from capsnb.metrics import measure_model

FORMAT = 1


def summarise(study: Evidence, studies: Collection[str] = ("core",)) -> dict[str, Any]:
    """The contents of summary.json for these studies. `models` holds the core study's."""
    models = study.core() if "core" in studies else {}
    findings = [finding for chapter in methods.chapters_of(studies) for finding in methods.findings_of(chapter, study)]
    return {
        "format": FORMAT,
        "data": study.card.audit,
        "models": {name: measure_model(runs, study.classes) for name, runs in models.items()},
        "findings": [finding.to_json() for finding in findings],
    }
