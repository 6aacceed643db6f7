"""`python -m benchmarks.little_data SET…`: the recipe for little data against the plain one, on the same folds."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from capsnb import Study
from capsnb.data import Dataset, load_dataset, split_rows
from capsnb.evidence import TEST
from capsnb.metrics import Estimate

MEASURES = ("roc_auc", "balanced_accuracy", "log_loss")
FOLDS = 5


def without_test_rows(source: str, most: int) -> Dataset:
    data = load_dataset(source)
    rows = np.random.default_rng(1).permutation(np.flatnonzero(split_rows(data) != TEST))[:most]
    return replace(data.take(np.sort(rows)), split=None)


def main(
    sets: Annotated[list[str], typer.Argument(help="Names or paths.")],
    store: Annotated[Path, typer.Option(help="Where the runs are kept, so that it can resume.")],
    most: Annotated[int, typer.Option(help="The most images to take from each set.")] = 700,
    models: str = "di,dr,cnnwp,resnet18",
) -> None:
    print(f"| Set | Model | {' | '.join(MEASURES)} | Gain in ROC area |")
    for source in sets:
        data = without_test_rows(source, most)
        studies = [Study(data, name, store, models=models, folds=FOLDS, seeds=1) for name in ("plain", "quick")]
        for study in studies:
            study.runs("core")
        for model in studies[0].models:
            before, after = (study.core()[model][0] for study in studies)
            both = Study.from_arrays(
                after.test.labels, {"after": after.test.scores, "before": before.test.scores}, groups=after.test.groups
            )
            found = both.results(differences=True).query("`class`.isna()")
            pairs = (found[(found.measure == name) & found.versus.isna()].value[::-1] for name in MEASURES)
            changes = " | ".join(" → ".join(f"{value:.3f}" for value in pair) for pair in pairs)
            gain = Estimate(*found.query("measure == 'roc_auc' and versus.notna()")[["value", "low", "high"]].iloc[0])
            print(f"| {data.name} | {model} | {changes} | {gain:.3f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
