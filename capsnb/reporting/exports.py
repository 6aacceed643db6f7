"""Tables for a paper: CSV with every digit, and LaTeX to read."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from os import PathLike
from pathlib import Path

from capsnb.checks.record import headline_of
from capsnb.data.tables.cells import as_text
from capsnb.evidence import score_in_words
from capsnb.metrics.measures import RATES
from capsnb.reporting import latex
from capsnb.reporting.latex import Cell, Number, Rows
from capsnb.reporting.result_tables import Table
from capsnb.specs import Json

_PARTS = {"value": "", "sd": " SD", "low": " low", "high": " high"}  # of an estimate, with their headings' endings
_LISTS, _WITH_NO_RULE = ("findings", "checks", "guidelines"), ("cost", "ablation", "silencing", "routing")
_RISKS = {
    "observed_to_expected": "Observed / expected",
    "calibration_intercept": "Intercept",
    "calibration_slope": "Slope",
    "net_benefit": "Net benefit",
}


def write_tables(summary: Json, folder: str | PathLike, results: Mapping[str, Table] | None = None) -> list[Path]:
    """Write a summary's counts, checks and findings, and these tables of `results`, each as NAME.csv and NAME.tex."""
    rules = {name: _rule(model) for name, model in summary["models"].items()}
    tables = _tables(summary) | {name: (table.header, table.rows) for name, table in (results or {}).items()}
    return [
        path for name, table in tables.items() if table[1] for path in write_table(Path(folder), name, *table, rules)
    ]


def write_table(folder: Path, name: str, header: list[str], rows: Rows, rules: Json | None = None) -> list[Path]:
    """`rules` says how each model's scores become answers, for a table whose rows are of models."""
    folder.mkdir(parents=True, exist_ok=True)
    as_csv, as_latex = folder / f"{name}.csv", folder / f"{name}.tex"
    rules = rules if rules and header[0] == "Model" and name not in _WITH_NO_RULE else {}
    has_column = rules and name != "confusion"  # whose columns are the classes
    ruled = [[*row, rules[str(row[0])]] for row in rows] if has_column else rows
    _write_csv(as_csv, [*header, "Decision"] if has_column else header, ruled)
    table = latex.itemized(rows) if name in _LISTS else "\\medskip\n".join(latex.tabulars(header, rows))
    footnote = latex.escaped("; ".join(f"{model}: {rule}" for model, rule in rules.items()))
    as_latex.write_text(
        table + (rf"{{\footnotesize Decision. {footnote}.\par}}" + "\n") * bool(rules), encoding="utf-8"
    )
    return [as_csv, as_latex]


def _tables(summary: Json) -> dict[str, tuple[list[str], Rows]]:
    models, classes = summary["models"].items(), summary["data"]["classes"]
    confusion = [
        [f"{name}, mean of {model['seeds']} seeds" if model["seeds"] > 1 else name, label, *row]
        for name, model in models
        for label, row in zip(classes, model.get("confusion", ()), strict=False)
    ]
    columns = ("id", "study", "verdict", "text", "claim")
    findings = [[finding.get(key, "") for key in columns] for finding in summary["findings"]]
    subgroups = [
        [name, column, value, found["n"], found["accuracy"], found["balanced_accuracy"]]
        for name, model in models
        for column, values in _with_sources(model).items()
        for value, found in values.items()
        if "accuracy" in found
    ]
    data = summary["data"]
    counts = data.get("parts", {}) | {f"{part} groups": found for part, found in data.get("groups_by_part", {}).items()}
    by_class = [[label, *(found[label] for found in counts.values())] for label in classes if counts]
    checks = [
        [check["id"], check["model"] or "the data", check["status"], headline_of(check), check["next"]]
        for check in summary.get("checks", ())
    ]
    points = [
        [name, where, point["class"], score_in_words(point["threshold"]), *(point[rate] for rate in RATES)]
        for name, model in models
        for where, found in ({"test rows": model} | model.get("external", {})).items()
        if (point := found.get("operating_point")) and point["threshold"] is not None
    ]
    points += [
        [name, where, label, score_in_words(row["threshold"]), *(row[rate] for rate in RATES)]
        for name, model in models
        for where, found in ({"test rows": model} | model.get("external", {})).items()
        for label, row in found["per_class"].items()
        if "threshold" in row and "operating_point" not in found
    ]
    by_class_and_subgroup = [
        [name, column, value, label, row["support"], *(row[key] for key in ("sensitivity", "specificity", "roc_auc"))]
        for name, model in models
        for column, values in _with_sources(model).items()
        for value, found in values.items()
        for label, row in found["per_class"].items()
        if "roc_auc" in row
    ]
    risks = [
        [name, label, *(row[key] for key in _RISKS)]
        for name, model in models
        for label, row in model["per_class"].items()
        if "net_benefit" in row and model["kind"] not in ("labels", "measurements")
    ]
    return {
        "operating-point": (["Model", "Tested on", "Class", "Threshold", *map(str.title, RATES)], points),
        "subgroups-by-class": (
            ["Model", "Column", "Subgroup", "Class", "Cases", "Sensitivity", "Specificity", "ROC area"],
            by_class_and_subgroup,
        ),
        "calibration": (["Model", "Class", *_RISKS.values()], risks),
        "confusion": (["Model", "True class", *classes], confusion),
        "findings": (["Id", "Study", "Verdict", "Finding", "Claim"], findings),
        "data": (["Class", *map(str.capitalize, counts)], by_class),
        "subgroups": (["Model", "Column", "Subgroup", "Rows", "Accuracy", "Balanced accuracy"], subgroups),
        "checks": (["Id", "Model", "Status", "Finding", "Next"], checks),
    }


def _rule(model: Json) -> str:
    decision = model.get("decision", {"rule": "highest score"})
    rule = (
        "each finding's own threshold"
        if decision["rule"] == "threshold" or "confusion" not in model
        else decision["rule"]
    )
    is_threshold = decision.get("threshold") is not None
    return f"{decision['class']} from {score_in_words(decision['threshold'])}" if is_threshold else rule


def _with_sources(model: Json) -> dict[str, Json]:
    sources = {
        name: found | {"n": sum(row["support"] for row in found["per_class"].values())}
        for name, found in model.get("external", {}).items()
    }
    return model.get("subgroups", {}) | {"other source": sources}


def _write_csv(path: Path, header: list[str], rows: Rows) -> None:
    """An estimate takes a column for each of its parts. An undefined value is an empty cell."""
    parts = [[part for part in _PARTS if part in cell] if isinstance(cell, dict) else ["value"] for cell in rows[0]]

    def cells(row: Sequence[Cell]) -> Iterator[object]:
        for cell, its in zip(row, parts, strict=True):
            if isinstance(cell, Number):
                yield None if isnan(cell.value) else cell.value
            else:
                yield from (
                    map(cell.get, its) if isinstance(cell, dict) else [as_text(cell) if isinstance(cell, str) else cell]
                )

    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(as_text(name + _PARTS[part]) for name, its in zip(header, parts, strict=True) for part in its)
        writer.writerows(map(cells, rows))
