"""Computed verdicts. Each chapter has a module here, with `findings(evidence) -> list[Finding]`."""

from importlib import import_module

from capsnb.errors import choose
from capsnb.evidence import Evidence
from capsnb.findings.verdicts import Finding

# The study that each chapter's findings rest on
CHAPTERS = {
    "confusion": "core",
    "learning": "core",
    "roc": "core",
    "calibration": "core",
    "comparison": "core",
    "routing": "routing",
    "ablation": "ablation",
    "reconstruction": "core",
    "clusters": "core",
    "saliency": "core",
    "size": "core",
    "transformations": "capture",
    "sparse": "capture",
    "imbalance": "imbalance",
}
FROM_SCORES = ("confusion", "learning", "roc", "calibration", "comparison")  # these need no image and no network


def findings_of(chapter: str, evidence: Evidence) -> list[Finding]:
    return import_module(f"{__name__}.{choose('chapter', chapter, CHAPTERS)}").findings(evidence)
