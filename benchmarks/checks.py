"""`python -m benchmarks.checks`: how often each check calls a planted flaw a problem, and what clean data gets."""

from collections import Counter
from typing import Annotated

import joblib
import numpy as np
import typer

from benchmarks.flaws import FLAW, IN_A_TABLE, Trial, blames_the_setting_alone, fragile_status
from capsnb.checks import Check
from capsnb.specs import Json

SIZES = (200, 2000)
CLEAN: dict[str, Json] = {
    "Two even classes": {"classes": 2},
    "Even classes": {},
    "Even classes, with a chosen threshold": {"sensitivity": 0.9},
    "A class of 5%": {"rare": 0.05},
    "A class of 5%, with a chosen threshold": {"rare": 0.05, "sensitivity": 0.9},
    "Only 20 training rows": {"training_rows": 20},
}
SKEWED_SIZES = (500, 2000)
SKEWED: dict[str, Json] = {
    "Two even classes": {"classes": 2},
    "Two classes, one of 10%": {"classes": 2, "rare": 0.1},
    "Three even classes": {},
}
ONE_CELL = {  # sizes at which the flawed class has 300 cases at the flawed site
    "Even classes": Trial(3600, "one cell"),
    "Even classes, with a chosen threshold": Trial(3600, "one cell", sensitivity=0.88),
    "A class of 5%": Trial(24_000, "one cell", rare=0.05),
}


def tables(trial: Trial, repeats: int) -> list[list[Check]]:
    return joblib.Parallel(-1)(joblib.delayed(trial.checks)(np.random.default_rng(seed)) for seed in range(repeats))


def problems(found: list[list[Check]], id: str | None = None) -> str:
    return f"{np.mean([any(one.status == 'problem' and id in (None, one.id) for one in each) for each in found]):.0%}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main(
    repeats: Annotated[int, typer.Option(help="Tables for each flaw. Clean data gets twice as many.")] = 50,
) -> None:
    row("Flaw", *(f"{rows:,} rows" for rows in SIZES))
    for id in IN_A_TABLE:
        row(f"`{id}`", *(problems(tables(Trial(rows, id), repeats), id) for rows in SIZES))
    rng = np.random.default_rng(0)
    for title, loss in (("`fragile`", FLAW), ("`fragile`, with no flaw", 0)):
        statuses = [[fragile_status(rng, min(rows, 300), loss) for _ in range(repeats)] for rows in SIZES]
        row(title, *(f"{each.count('problem') / repeats:.0%}" for each in statuses))

    row("One class at one site", "Found")
    for title, trial in ONE_CELL.items():
        row(title, problems(tables(trial, 2 * repeats), "weak-subgroup"))

    row("A good model with skewed scores", *(f"{rows:,} rows" for rows in SKEWED_SIZES))
    for title, setting in SKEWED.items():
        skewed = (tables(Trial(rows, "skewed", **setting), 2 * repeats) for rows in SKEWED_SIZES)
        row(title, *(f"{np.mean(list(map(blames_the_setting_alone, found))):.0%}" for found in skewed))

    row("Clean tables", *(f"A problem, {rows:,} rows" for rows in (*SIZES, 5000)), "All passed, 5,000 rows")
    for title, setting in CLEAN.items():
        clean = [tables(Trial(rows, **setting), 2 * repeats) for rows in (*SIZES, 5000)]
        passed = np.mean([all(one.status in ("ok", "not run") for one in each) for each in clean[-1]])
        row(title, *map(problems, clean), f"{passed:.0%}")
        raised = Counter(one.id for found in clean for each in found for one in each if one.status == "problem")
        doubted = Counter(one.id for each in clean[-1] for one in each if one.status == "caution")
        print(f"  Problems: {dict(raised)}. Cautions at 5,000 rows: {dict(doubted)}.")


if __name__ == "__main__":
    typer.run(main)
