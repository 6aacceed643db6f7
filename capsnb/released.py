"""Names that have moved since a release. Programs, and the notebooks that `capsnb lab` copied, still import them.

Add a line here whenever a name that a released notebook imports is moved or renamed.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each old module: its names, and where each is now. Under "*" is the module that holds the others, unrenamed.
# All paths start inside `capsnb`.
MOVED: dict[str, dict[str, str]] = {
    "explorers": {
        "*": "display",
        "claim_cards": "display.outputs.claim_cards",
        "show": "display.outputs.show_figure",
        "table": "display.outputs.show_table",
        "verdicts": "display.outputs.show_findings",
    },
    "explorers.notes": {"*": "display.notes"},
    "explorers.upload": {"*": "display.upload"},
    "findings": {},
    "findings.chapters": {"findings_of": "methods.findings_of"},
    "findings.chapters.ablation": {"*": "methods.ablation"},
    "findings.chapters.learning": {"majority": "methods.learning.largest_class_run"},
    "findings.chapters.reconstruction": {"telling": "methods.reconstruction.area_for_right_answers"},
    "findings.chapters.routing": {"*": "methods.routing"},
    "findings.chapters.saliency": {"*": "methods.saliency"},
    "findings.chapters.size": {"*": "methods.size"},
    "findings.papers": {"*": "papers.claims"},
    "findings.probed": {
        "by_model": "selection.runs_and_probes",
        "mean": "metrics.probed.sample_mean",
        "rate": "metrics.probed.sample_rate",
    },
    "findings.sweeps": {
        "*": "metrics.retrained",
        "gap": "metrics.retrained.training_gap",
        "harm": "metrics.retrained.accuracy_lost",
        "level": "metrics.retrained.mean_over_runs",
        "rate": "metrics.retrained.share_of_rows",
        "sampled": "metrics.retrained.probed_rows",
    },
    "findings.verdicts": {"*": "verdicts"},
    "metrics": {"describe": "metrics.measure_model"},
    "metrics.intervals": {
        "*": "metrics.resampling",
        "add_seeds": "metrics.seeds.add_seeds",
        "over_seeds": "metrics.seeds.over_seeds",
    },
    "metrics.priors": {
        "conditions": "methods.imbalance.by_training_set",
        "mcc": "methods.imbalance.mcc_draws",
        "over_represented": "methods.imbalance.over_represented",
        "share_predicted": "methods.imbalance.share_predicted",
    },
    "plots": {},
    "plots.ablation": {
        "against_parameters": "methods.ablation.draw_sizes",
        "kept": "methods.ablation.layers_kept",
        "readings": "methods.ablation.draw_readings",
        "switched": "methods.ablation.draw_switches",
    },
    "plots.calibration": {
        "before_and_after": "methods.calibration.draw_before_and_after",
        "coverage": "methods.calibration.draw_coverage",
    },
    "plots.claims": {"ladder": "papers.results.draw_ladder", "tests": "papers.results.draw_tests"},
    "plots.clusters": {
        "METHODS": "methods.clusters.METHODS",
        "class_map": "methods.clusters.draw_map",
        "maps": "methods.clusters.draw_maps",
    },
    "plots.comparison": {
        "differences": "methods.comparison.draw_differences",
        "measures": "drawing.intervals.draw_by_model",
        "repeats": "methods.comparison.draw_repeats",
    },
    "plots.confusion": {
        "SHOWN": "methods.confusion.MOST_SHOWN",
        "cell": "methods.confusion.draw_cell",
        "class_measures": "drawing.intervals.draw_by_class",
        "matrix": "methods.confusion.draw_matrix",
    },
    "plots.data": {
        "gallery": "methods.data.draw_gallery",
        "part_counts": "methods.data.draw_parts",
        "shortcut_bars": "methods.data.draw_shortcut",
    },
    "plots.imbalance": {"gaps": "methods.imbalance.draw_gaps", "matrices": "methods.imbalance.draw_matrices"},
    "plots.learning": {"class_share": "methods.learning.draw_mix", "learning_curves": "methods.learning.draw_curves"},
    "plots.reconstruction": {
        "mistakes": "methods.reconstruction.draw_mistakes",
        "redrawn": "methods.reconstruction.draw_redrawn",
        "sweeps": "methods.reconstruction.draw_sweeps",
        "under_variation": "methods.reconstruction.draw_confidence",
    },
    "plots.robustness": {
        "accuracy_curves": "drawing.robustness.draw_accuracy_curves",
        "answers": "drawing.robustness.draw_answers",
        "gallery": "drawing.robustness.draw_magnitudes",
        "settings": "drawing.robustness.run_table",
        "summaries": "drawing.robustness.curve_table",
    },
    "plots.roc": {"curves": "methods.roc.draw_curves", "operating_point": "methods.roc.draw_operating_point"},
    "plots.routing": {
        "couplings": "methods.routing.draw_couplings",
        "sweeps": "methods.routing.draw_sweeps",
        "votes": "methods.capsules.draw_votes",
    },
    "plots.saliency": {
        "close_up": "methods.saliency.draw_close_up",
        "deletion_curves": "methods.saliency.draw_deletion",
        "feature_maps": "methods.saliency.draw_feature_maps",
        "linear_probes": "methods.saliency.draw_linear_probes",
        "maps_by_layer": "methods.saliency.maps_by_layer",
        "saliency_maps": "methods.saliency.draw_saliency",
    },
    "plots.size": {"by_part": "methods.size.draw_parts"},
    "plots.style": {
        "*": "drawing.style",
        "class_labels": "drawing.labels.class_labels",
        "class_ticks": "drawing.labels.class_ticks",
        "figure": "drawing.panels.figure",
        "label": "drawing.labels.label",
    },
    "probes.clusters": {"describe": "probes.clusters.separation"},
    "reporting": {"summary_of": "released.summary_with_four_verdicts"},
    "study.reference": {"*": "papers.reference", "shown": "papers.reference.book_study"},
}


def summary_with_four_verdicts(study: Any) -> dict[str, Any]:
    """For the first release's index page, which fails on a verdict that it doesn't know. The texts are unchanged."""
    summary = import_module("capsnb.reporting").current_summary(study)
    for judged in (*summary["findings"], *summary.get("claims", ())):
        judged["verdict"] = judged["verdict"].replace("not reproduced here", "inconclusive")
    return summary


def old_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds the names that have left it."""
    moved = MOVED[module.removeprefix("capsnb.")]

    def find(name: str) -> Any:
        if f"{module}.{name}".removeprefix("capsnb.") in MOVED:
            return import_module(f"{module}.{name}")
        if name.startswith("__") or not {name, "*"} & moved.keys():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, new_name = (moved.get(name) or f"{moved['*']}.{name}").rpartition(".")
        return getattr(import_module(f"capsnb.{home}"), new_name)

    return find


class OldModules(MetaPathFinder, Loader):
    """Stands in for the modules that are gone. Python asks it only about those that it can't find."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_ours = fullname.startswith("capsnb.") and fullname.removeprefix("capsnb.") in MOVED
        return ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)


def install() -> None:
    sys.meta_path.append(OldModules())
