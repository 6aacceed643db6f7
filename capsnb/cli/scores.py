"""`capsnb evaluate`: from tables of scores to measures, in the terminal."""

import json
from pathlib import Path
from typing import Annotated

import typer

from capsnb.cli.flags import typed, with_flags
from capsnb.options import CHECKS, FILES, SCORES
from capsnb.runtime.messages import plain
from capsnb.specs import Json


@with_flags(FILES, SCORES, CHECKS)
def evaluate(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A CSV, TSV or .xlsx table for each model.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, in the shape of summary.json.")] = False,
    **_: object,
) -> None:
    """Check and measure models from their scores. A table has a `label` column, and a score column for each class."""
    from capsnb.study import Study
    from capsnb.study.summary import check_findings_side_by_side

    study = Study(scores=files, **typed(context))
    check_findings_side_by_side(study)
    summary = study.summary()
    if as_json:
        print(json.dumps(summary, indent=1, allow_nan=False))
    else:
        _show(summary, {"scores": files} | typed(context))


def _show(summary: Json, options: Json) -> None:
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid

    from capsnb.checks.terminal import in_lines
    from capsnb.evidence import score_in_words
    from capsnb.metrics.measures import RATES
    from capsnb.runtime.commands import to_paste
    from capsnb.study.summary import HEADLINES, written
    from capsnb.verdicts import Finding

    console = Console(markup=False, emoji=False, highlight=False)

    def table(title: str, header: list[str], rows: list[list[str]]) -> None:
        columns = (Column(plain(name), overflow="fold") for name in header)
        grid = Grid(*columns, box=None, pad_edge=False)
        for row in rows:
            grid.add_row(*map(plain, row))
        console.print("", plain(title), grid, sep="\n")

    data, models = summary["data"], summary["models"]
    first, has_several = next(iter(models.values())), "by_finding" in summary["answer"]
    tested = data["tested"] if has_several else sum(row["support"] for row in first["per_class"].values())
    kinds = f"with {len(data['classes']):,} findings" if has_several else f"in {len(data['classes']):,} classes"
    lines = [f"{tested:,} test rows {kinds}.", *data["notes"]]
    lines += [f"Warning: {warning}" for warning in data["warnings"]]
    for line in lines:
        print(plain(line))
    rows = [
        [title, *(written(model[key]) for model in models.values())] for key, title in HEADLINES.items() if key in first
    ]
    if all("quadratic_kappa" in model for model in models.values()):
        rows.append(["Quadratic kappa", *(written(model["quadratic_kappa"]) for model in models.values())])
    table("Overall, with 95% intervals", ["", *models], rows)
    for name, model in models.items():
        rows = [
            [label, f"{row['support']:,}", *(written(row[rate], "-") for rate in RATES)]
            for label, row in model["per_class"].items()
        ]
        table(f"By class: {name}", ["class", "rows", *RATES], rows)
        if has_several:
            standing = summary["answer"]["standing"] if name == summary["answer"]["model"] else {}
            words = {finding: one["use"] for finding, one in standing.items()}
            ranked = sorted(model["per_class"].items(), key=lambda one: -(one[1]["roc_auc"]["value"] or 0))
            rows = [
                [label, score_in_words(row["threshold"]), written(row["roc_auc"], "-"), words.get(label, "")]
                for label, row in ranked
            ]
            table(f"Thresholds and areas: {name}", ["finding", "threshold", "ROC area", "usable?" * bool(words)], rows)
        for note in (
            *([] if has_several else [model["decision"]["text"]]),
            *model["notes"],
            *([f"Warning: {name} {model['flag']}."] if model.get("flag") else []),
        ):
            print(plain(note))
    pairs = {f"{first}-beats-{second}" for first in models for second in models}
    paired = [
        Finding.from_json(finding) for finding in summary["findings"] if finding["id"] in pairs and finding["effect"]
    ]
    if paired:
        table("Comparisons, paired on the same rows", ["verdict", "finding"], [[one.label, one.text] for one in paired])
    for name, model in models.items():
        for other, gap in model["roc_auc_minus"].items():
            print(plain(f"The ROC area of {name} minus that of {other} is {written(gap)}."))
    answer = summary["answer"]  # which comes last, so that it is what stays on the screen
    for line in (
        "",
        *(answer["operating_points"] if has_several else ()),
        *in_lines(answer, summary["checks"], to_paste(answer["options"], options)),
    ):
        print(plain(line))
