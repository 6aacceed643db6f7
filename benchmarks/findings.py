"""`python -m benchmarks.findings [TABLES]`: what 14 findings cost, and how often clean ones are called a problem."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
from scipy import special  # workers can't unpickle its functions by their bare names

from benchmarks.processes import measure
from capsnb import Study

PREVALENCES = np.geomspace(0.01, 0.2, 14)
SIGNAL = 1.5  # which gives a ROC area of 0.86


def table(rows: int, seed: int) -> pd.DataFrame:
    """Calibrated scores, which are as good in every subgroup. Each patient has two rows."""
    rng, patients = np.random.default_rng(seed), np.arange(rows) // 2
    frame = pd.DataFrame({"patient": patients, "view": rng.choice(["AP", "PA"], rows)})
    frame["sex"] = rng.choice(["F", "M"], rows)[patients]
    for number, prevalence in enumerate(PREVALENCES):
        has = rng.random(rows) < prevalence
        seen = SIGNAL * has + (rng.normal(size=rows) + rng.normal(size=rows)[patients]) / np.sqrt(2)
        frame[f"true_f{number}"] = 1 * has
        frame[f"f{number}"] = special.expit(SIGNAL * (seen - SIGNAL / 2) + special.logit(prevalence))
    return frame


def problems(seed: int) -> set[str]:
    checks = Study(scores=table(2000, seed), sensitivity=0.9).summary()["checks"]
    return {check["id"] for check in checks if check["status"] == "problem"}


def main(tables: int = 100) -> None:
    with TemporaryDirectory() as work:
        every = table(25_000, 0)
        one = every[["patient", "view", "sex"]].assign(label=every.true_f7, score=every.f7)
        for title, frame in (("One finding", one), ("14 findings", every)):
            frame.to_csv(path := Path(work, "scores.csv"), index=False)
            done = measure([sys.executable, "-m", "capsnb", "evaluate", path, "--sensitivity", "0.9", "--json"])
            print(f"{title}, {len(frame):,} rows: {done.seconds:.1f} s, {done.peak / 1e6:,.0f} MB.", flush=True)
    found = joblib.Parallel(-1)(joblib.delayed(problems)(seed) for seed in range(tables))
    print(f"Clean tables of 2,000 rows with a problem: {sum(map(bool, found))} of {tables}.", *filter(None, found))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
