"""summary.json: the data, the models' measures and every finding."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from capsnb import methods
from capsnb.evidence import Evidence, Run
from capsnb.metrics import Estimate, interval, measure_model
from capsnb.metrics.calibration import calibration_estimates
from capsnb.metrics.curves import half_total_error_draws
from capsnb.metrics.holdout import source

FORMAT = 1


def summarise(study: Evidence, studies: Collection[str] = ("core",)) -> dict[str, Any]:
    """The contents of summary.json for these studies. `models` holds the core study's."""
    models = study.core() if "core" in studies else {}
    findings = [finding for chapter in methods.chapters_of(studies) for finding in methods.findings_of(chapter, study)]
    return {
        "format": FORMAT,
        "data": study.card.audit,
        "models": {name: model_entry(runs, study.classes) for name, runs in models.items()},
        "findings": [finding.to_json() for finding in findings],
    }


def model_entry(runs: Sequence[Run], classes: Sequence[str]) -> dict[str, Any]:
    entry = measure_model(runs, classes)
    flag = next((run.flag for run in runs if run.flag), None)
    entry |= {"flag": flag, "seeds": len(runs), "kind": runs[0].kind}
    if runs[0].kind == "labels":
        entry["notes"].append("Only predicted labels were given, so areas, thresholds and calibration are undefined.")
        return entry | {"half_total_error_rate": Estimate(np.nan).to_json(), "calibration": None}
    entry["notes"].append(f"The temperature and the thresholds were chosen on {source(runs[0])}.")
    temperature, measures = calibration_estimates(runs)
    return entry | {
        "half_total_error_rate": interval(np.mean([half_total_error_draws(run) for run in runs], 0)).to_json(),
        "calibration": {"temperature": temperature} | {name: value.to_json() for name, value in measures.items()},
    }
