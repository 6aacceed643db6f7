"""The tables of a paper's results section, each with its caption. The measures are those of `Study.results`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf, nan

import numpy as np
import pandas as pd

from capsnb.drawing.tables import ENDS
from capsnb.evidence import Run
from capsnb.methods import ablation, routing, size
from capsnb.metrics import Estimate
from capsnb.metrics.retrained import difference_of_runs, mean_over_runs
from capsnb.reporting.latex import Cell, Number, P, Rows
from capsnb.results.table import source_name
from capsnb.runtime.errors import MissingEvidence
from capsnb.runtime.messages import joined, number_of
from capsnb.selection import questions
from capsnb.specs import Json
from capsnb.study import Study
from capsnb.study.summary import OVERALL
from capsnb.verdicts.rules import holm, p_value

OF_A_CLASS = {"precision": "Precision", "sensitivity": "Sensitivity", "specificity": "Specificity", "f1": "F1"}
OVER_FINDINGS = {key: (OF_A_CLASS | OVERALL)[key] for key in ("roc_auc", "average_precision", *list(OF_A_CLASS)[:3])}
_BRACKETS = "Brackets hold 95% confidence intervals for the choice of test cases."
_PAIRED = (
    "Differences are paired on the same test cases. Their 95% confidence intervals include the variance between "
    "seeds where there are several, and are not corrected. The p-values are two-sided, with Holm's correction"
)
_RETRAINED = f"Any ± is the standard deviation over seeds. {_PAIRED} among one model's rows."


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: Rows
    caption: str
    gist: str  # what a sentence says that it gives


def result_tables(study: Study, studies: Sequence[str]) -> dict[str, Table]:
    """By the names of their files. Those that don't apply are left out."""
    tables: dict[str, Table] = {}
    if "core" in studies:
        has_seeds = any(len(runs) > 1 for runs in questions(study)[0].core().values())
        results = study.results(has_seeds, study.folds is not None and not has_seeds, differences=True)
        tested = _Tested(study, results)
        tables["headline"] = _side_by_side(study, tested)
        for number, source in enumerate(questions(study)[0].external(), 1):
            elsewhere = _Tested(study, results, source_name(source))
            tables[f"external-{number}"] = _side_by_side(
                study, elsewhere, f"cases from {source}", "that on another source"
            )
        tables["cost"] = _cost(study)
        tables["differences"] = _differences(results.dropna(subset="versus"), bool(study.by_finding()))
        tables["per-class"] = _per_class(study, tested)
    if "ablation" in studies and ablation.applies(study):
        tables |= _ablations(study)
    if "routing" in studies:
        tables["routing"] = _routing(study)
    return {name: table for name, table in tables.items() if table.rows}


class _Tested:
    """Each model's measures on one source's rows, with their standard deviation over the seeds or else the folds."""

    def __init__(self, study: Study, results: pd.DataFrame, source: str = "test") -> None:
        rows = results[(results["source"] == source) & results["column"].isna() & results["versus"].isna()]
        rows, keys = rows.fillna({"class": ""}), ["model", "class", "measure"]
        over = "repeat" if "repeat" in rows else "fold"
        parts = rows.dropna(subset=over) if over in rows else rows.assign(fold=0)[:0]
        whole = rows.drop(parts.index).set_index(keys)[["value", "low", "high", "n"]].astype(float)
        if study.by_finding():
            means = parts.groupby(["model", "measure", over], as_index=False)["value"].mean()
            parts = pd.concat([parts, means.assign(**{"class": ""})])
        whole = whole.assign(sd=parts.groupby(keys)["value"].std()) if len(parts) else whole
        self.rows: dict = whole.astype(object).where(whole.notna(), None).to_dict("index")
        counts = parts.groupby("model", sort=False)[over].nunique()
        self.spread = _spread_in_words(over, counts.to_dict()) if len(parts) else ""

    def cell(self, model: str, of_class: str, measure: str) -> Json:
        return self.rows.get((model, of_class, measure)) or dict.fromkeys(next(iter(self.rows.values())))


def _spread_in_words(over: str, counts: Mapping[str, int]) -> str:
    if over == "fold":
        return f"Values pool the {max(counts.values())} folds, and ± is the standard deviation between them."
    each = joined(f"{number_of(count, 'seed')} for {name}" for name, count in counts.items())
    seeds = each if len(set(counts.values())) > 1 else number_of(max(counts.values()), "seed")
    return f"Values are the mean ± standard deviation over {seeds}."


def _side_by_side(
    study: Study, tested: _Tested, cases_are: str = "test cases", gist: str = "the performance of each model"
) -> Table:
    offered = OVER_FINDINGS if study.by_finding() else OVERALL
    known = [key for key in offered if any(tested.cell(name, "", key)["value"] is not None for name in study.models)]
    rows: Rows = [[name, *(tested.cell(name, "", key) for key in known)] for name in study.models]
    cases = max(tested.cell(name, "", known[0])["n"] or 0 for name in study.models)
    means = f"Each measure is averaged over {len(study.by_finding())} findings. " * bool(study.by_finding())
    terms = {"mcc": "MCC, Matthews correlation coefficient", "average_precision": "PR area, average precision"}
    explained = "; ".join(words for key, words in terms.items() if key in known)
    caption = (
        f"Performance on {cases:,.0f} {cases_are}. {means}{tested.spread} {_BRACKETS} {explained and f'{explained}.'}"
    )
    return Table(["Model", *map(offered.__getitem__, known)], rows, caption, gist)


def _per_class(study: Study, tested: _Tested) -> Table:
    offered = OF_A_CLASS | ({"roc_auc": OVERALL["roc_auc"]} if study.by_finding() else {})
    rows: Rows = [
        [name, label, int(cells[0]["n"]), *cells]
        for name in study.models
        for label in study.by_finding() or study.classes
        if (cells := [tested.cell(name, label, key) for key in offered])[0]["n"] is not None
    ]
    one = "finding" if study.by_finding() else "class"
    caption = (
        f"Performance for each {one}, against the rest. Support counts its test cases. {tested.spread} {_BRACKETS}"
    )
    return Table(["Model", "Class", "Support", *offered.values()], rows, caption, f"the rates for each {one}")


def _differences(gaps: pd.DataFrame, has_findings: bool) -> Table:
    gaps = gaps.dropna(subset="value")
    rows = [
        [
            gap["model"],
            gap["versus"],
            OVERALL[gap["measure"]]
            + (f", {'mean' if pd.isna(gap['class']) else gap['class']}" if has_findings else ""),
            Estimate(gap["value"], gap["low"], gap["high"]).to_json(),
            Number(gap["p_holm"], P),
        ]
        for gap in gaps.to_dict("records")
    ]
    caption = f"The first model minus the second. {_PAIRED} among the rows of one measure."
    return Table(["First", "Second", "Measure", "Difference", "p"], rows, caption, "the paired differences")


def _cost(study: Study) -> Table:
    columns: dict[str, tuple[pd.Series, str]] = {}  # by the heading, each with its format
    caption = "Size and speed. Operations are the multiplications and additions of one prediction."
    with suppress(MissingEvidence):
        counts = size.table(study).groupby("model", sort=False).first()
        columns["Parameters"] = counts["parameters"], ",.0f"
        columns["Operations, millions"] = counts["operations"] / 1e6, ",.2f"
    with suppress(MissingEvidence):
        times = size.time_table(study)["for_each_image"].unstack()
        columns |= {f"Latency, {batch}": (own, ".2f") for batch, own in times.items()}
        caption += (
            f" Latency is the least of several timings, in milliseconds for each image, on {size.machines(study)}."
        )
    rows: Rows = [
        [name, *(Number(values.get(name, nan), spec) for values, spec in columns.values())]
        for name in study.models
        if any(name in values for values, _ in columns.values())
    ]
    return Table(["Model", *columns], rows, caption, "size and speed")


def _ablations(study: Study) -> dict[str, Table]:
    retrained, silenced = list[list[Cell]](), list[list[Cell]]()
    for name in ablation.models(study):
        variants = {ablation.variant_name(variant): runs for variant, runs in ablation.variants(study, name).items()}
        for row, runs in zip(_against(name, variants, ablation.variant_name(())), variants.values(), strict=True):
            retrained.append([*row, Number(runs[0].info.get("parameters", nan), ",.0f")])
        for variant, found in ablation.table(study, name).iterrows():
            if pd.notna(found.get("silenced_zero")):
                ways = (_with_ends(found, way) for way in ("silenced_zero", "silenced_mean"))
                silenced.append([name, str(variant), *ways])
    return {
        "ablation": Table(
            ["Model", "Variant", "Accuracy", "Change", "p", "Parameters"],
            retrained,
            f"Ablation. Each variant was trained afresh, and its change is from the whole network. {_RETRAINED}",
            "the ablation",
        ),
        "silencing": Table(
            ["Model", "Variant", "Zeros", "Mean output"],
            silenced,
            "Accuracy of the first seed's trained network, with a layer's output replaced by zeros or by its mean, "
            f"and no retraining. {_BRACKETS}",
            "the effect of silencing layers",
        ),
    }


def _routing(study: Study) -> Table:
    sweeps = routing.by_iterations(study).items()
    rows = [row for name, sweep in sweeps for row in _against(name, {str(n): sweep[n] for n in sorted(sweep)}, "3")]
    caption = f"Routing iterations. Each network was trained afresh, and its change is from three. {_RETRAINED}"
    return Table(["Model", "Iterations", "Accuracy", "Change", "p"], rows, caption, "the sweep of routing iterations")


def _against(model: str, variants: Mapping[str, Sequence[Run]], usual: str) -> Iterator[list[Cell]]:
    """Each variant's accuracy, and its change from the usual one."""
    others = [name for name in variants if name != usual and usual in variants]
    changes = {name: difference_of_runs(variants[name], variants[usual]).within(-1, 1) for name in others}
    corrected = holm({name: p_value(change, (0, inf)) for name, change in changes.items()})
    for name, runs in variants.items():
        sd = float(np.std([run.test.correct.mean() for run in runs], ddof=1)) if len(runs) > 1 else None
        change = changes.get(name, Estimate(nan)).to_json()
        yield [model, name, mean_over_runs(runs).to_json() | {"sd": sd}, change, Number(corrected.get(name, nan), P)]


def _with_ends(row: pd.Series, column: str) -> Json:
    return Estimate(*(row[column + end] for end in ("", *ENDS))).to_json()
