"""A million rows of ten scores, in under 2 minutes and 2 GB: `python -m benchmarks.scores [ROWS]`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
from scipy.special import softmax

from capsnb.data.scores import write_scores
from capsnb.metrics import evaluate

MOST_SECONDS, MOST_BYTES, MOST_RATIO = 120, 2e9, 12
CLASSES = [f"c{number}" for number in range(10)]


def example(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and probabilities that get about four in five right."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(10, size=rows)
    return labels, softmax(rng.normal(size=(rows, 10)) + 2.5 * np.eye(10)[labels], axis=1)


def command(path: Path, rows: int) -> tuple[float, int]:
    """The seconds and peak bytes of `capsnb evaluate` in its own process, on a table with every digit written out."""
    labels, scores = example(rows)
    write_scores(path, scores, CLASSES, range(rows), labels)
    accuracy = np.mean(scores.argmax(1) == labels)
    del scores  # a child's peak starts at its parent's size
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "capsnb", "evaluate", path, "--json"], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout
        summary, usage = json.load(child.stdout), os.wait4(child.pid, 0)[2]
    assert np.isclose(summary["models"][path.stem]["accuracy"]["value"], accuracy)
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(rows: int = 1_000_000) -> int:
    print(f"{'rows':>10}{'seconds':>10}{'peak, MB':>10}")
    times = []
    with TemporaryDirectory() as scratch:
        for size in (rows // 10, rows):
            seconds, peak = command(Path(scratch, "scores.csv"), size)
            times.append(seconds)
            print(f"{size:10,}{seconds:10.1f}{peak / 1e6:10,.0f}")
    ratio = times[1] / times[0]
    print(f"Ten times the rows took {ratio:.1f} times as long. The aim is at most {MOST_RATIO}.")
    fresh = [example(10_000, seed) for seed in range(5)]  # the same labels would reuse their resamples
    calls = repeat(lambda: evaluate(*fresh.pop()), number=1, repeat=len(fresh))
    print(f"capsnb.evaluate on 10,000 rows: {median(calls):.2f} s.")
    return int(seconds > MOST_SECONDS or peak > MOST_BYTES or ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
