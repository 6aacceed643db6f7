"""A summary's tables for a paper: CSV with every digit, and LaTeX to read."""

import csv
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from capsnb.checks.record import headline_of
from capsnb.data.tables.cells import as_text
from capsnb.evidence import score_in_words
from capsnb.metrics.measures import RATES
from capsnb.specs import Json
from capsnb.study.summary import HEADLINES, written

Cell = str | float | Json  # text, a count or an estimate
Rows = Sequence[Sequence[Cell]]
_RISKS = {
    "observed_to_expected": "Observed / expected",
    "calibration_intercept": "Intercept",
    "calibration_slope": "Slope",
    "net_benefit": "Net benefit",
}
_STACKED = r"\begin{tabular}[t]{@{}r@{}}%s \\ \scriptsize %s\end{tabular}"
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after the end of a row, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)


def write_tables(summary: Json, folder: str | PathLike) -> list[Path]:
    """Write the tables of measures, counts, checks and findings, each as NAME.csv and NAME.tex."""
    rules = {name: _rule(model) for name, model in summary["models"].items()}
    tables = ((name, header, rows) for name, (header, rows) in _tables(summary).items() if rows)
    return [path for table in tables for path in write_table(Path(folder), *table, rules)]


def write_table(folder: Path, name: str, header: list[str], rows: Rows, rules: Json | None = None) -> list[Path]:
    """`rules` says how each model's scores become answers, for a table whose rows are of models."""
    folder.mkdir(parents=True, exist_ok=True)
    as_csv, as_latex, rules = folder / f"{name}.csv", folder / f"{name}.tex", rules or {}
    has_rule = header[0] == "Model" and name != "confusion"  # whose columns are the classes
    ruled = [[*row, rules[str(row[0])]] for row in rows] if has_rule else rows
    _write_csv(as_csv, [*header, "Decision"] if has_rule else header, ruled)
    table = _list(rows) if name in ("findings", "checks", "guidelines") else _tabular(header, rows)
    footnote = latex("; ".join(f"{model}: {rule}" for model, rule in rules.items()))
    table += rf"{{\footnotesize Decision. {footnote}.\par}}" + "\n" if header[0] == "Model" else ""
    as_latex.write_text(table, encoding="utf-8")
    return [as_csv, as_latex]


def write_results(results: pd.DataFrame, folder: Path) -> None:
    safe = results.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    safe.to_csv(folder / "results.csv", index=False, encoding="utf-8-sig")


def _tables(summary: Json) -> dict[str, tuple[list[str], Rows]]:
    models, classes = summary["models"].items(), summary["data"]["classes"]
    headings = {key: title for key, title in HEADLINES.items() if all(key in model for _, model in models)}
    headline = [[name, *(model[key] for key in headings)] for name, model in models]
    per_class = [
        [name, label, row["support"], *(row[rate] for rate in RATES)]
        for name, model in models
        for label, row in model["per_class"].items()
    ]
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
        "headline": (["Model", *headings.values()], headline),
        "per-class": (["Model", "Class", "Support", *map(str.title, RATES)], per_class),
        "confusion": (["Model", "True class", *classes], confusion),
        "findings": (["Id", "Study", "Verdict", "Finding", "Claim"], findings),
        "data": (["Class", *map(str.capitalize, counts)], by_class),
        "subgroups": (["Model", "Column", "Subgroup", "Rows", "Accuracy", "Balanced accuracy"], subgroups),
        "checks": (["Id", "Model", "Status", "Finding", "Next"], checks),
    }


def _rule(model: Json) -> str:
    decision = model.get("decision", {"rule": "highest score"})
    rule = "each finding's own threshold" if decision["rule"] == "threshold" else decision["rule"]
    is_threshold = decision.get("threshold") is not None
    return f"{decision['class']} from {score_in_words(decision['threshold'])}" if is_threshold else rule


def _with_sources(model: Json) -> dict[str, Json]:
    sources = {
        name: found | {"n": sum(row["support"] for row in found["per_class"].values())}
        for name, found in model.get("external", {}).items()
    }
    return model.get("subgroups", {}) | {"other source": sources}


def _write_csv(path: Path, header: list[str], rows: Rows) -> None:
    """An estimate takes three columns. An undefined value is an empty cell."""
    names: list[str] = []
    for name, cell in zip(header, rows[0], strict=True):
        names += [name, f"{name} low", f"{name} high"] if isinstance(cell, dict) else [name]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for row in [list[Cell](names), *rows]:
            parts = ([cell["value"], cell["low"], cell["high"]] if isinstance(cell, dict) else [cell] for cell in row)
            csv.writer(file).writerow(as_text(x) if isinstance(x, str) else x for part in parts for x in part)


def _tabular(header: list[str], rows: Rows) -> str:
    """A table that shrinks to the line if it must. Where estimates are many, each interval goes under its value."""
    crowded = sum(isinstance(value, dict) for value in rows[0]) > len(RATES)

    def cell(value: Cell) -> str:
        if isinstance(value, dict):
            point, _, ends = written(value).replace("-", "$-$").partition(" ")
            return _STACKED % (point, ends) if crowded else f"{point} {ends}".strip()
        return latex(value) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")  # a count, or its mean

    layout = "".join("l" if isinstance(value, str) else "r" for value in rows[0])
    top, *body = (" & ".join(map(cell, row)) + r" \\" for row in [list[Cell](header), *rows])
    shrink = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{% needs \usepackage{graphicx}"
    lines = [shrink, rf"\begin{{tabular}}{{{layout}}}", r"\hline", top, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "}\\par\n"


def _list(rows: Rows) -> str:
    """Findings run over pages, which a table can't."""
    items = [
        rf"\item \textbf{{{latex(str(id))}}} ({latex(f'{about}, {status}')}). {latex(str(text))}"
        for id, about, status, text, _ in rows
    ]
    return "\n".join([r"\begin{itemize}\raggedright", *items, r"\end{itemize}", ""])


def latex(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(_LATEX)
