"""`python -m benchmarks.checks`: how often each check calls a planted flaw a problem, and how often clean data."""

from typing import Annotated

import numpy as np
import typer

from benchmarks.flaws import FLAW, IN_A_TABLE, Trial, fragile_status

SIZES = (200, 2000)


def main(
    repeats: Annotated[int, typer.Option(help="Tables for each flaw. Clean data gets twice as many.")] = 50,
) -> None:
    rng = np.random.default_rng(0)
    clean = {rows: [Trial(rows).checks(rng) for _ in range(2 * repeats)] for rows in SIZES}

    def problems(tables: list, check: str | None) -> str:
        raised = [any(one.status == "problem" and check in (None, one.id) for one in found) for found in tables]
        return f"{np.mean(raised):.0%}"

    print("| Check | Flawed, 200 rows | Flawed, 2,000 | Clean, 200 | Clean, 2,000 |\n|---|---|---|---|---|")
    for check in IN_A_TABLE:
        flawed = [problems([Trial(rows, check).checks(rng) for _ in range(repeats)], check) for rows in SIZES]
        print(
            "|", " | ".join([f"`{check}`", *flawed, *(problems(clean[rows], check) for rows in SIZES)]), "|", flush=True
        )
    fragile = [
        np.mean([fragile_status(rng, min(rows, 300), loss) == "problem" for _ in range(2 * repeats)])
        for loss in (FLAW, 0)
        for rows in SIZES
    ]
    print("| `fragile` |", " | ".join(f"{share:.0%}" for share in fragile), "|")
    for which, title in (("too-few", "`too-few`"), (None, "Any check of a table")):
        print(f"| {title} | | |", " | ".join(problems(clean[rows], which) for rows in SIZES), "|")


if __name__ == "__main__":
    typer.run(main)
