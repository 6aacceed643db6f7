"""Time one side of one network in this process, and print the result as JSON."""

import json
import sys
from collections.abc import Callable
from time import perf_counter

import numpy as np

SHAPE, CLASSES, BATCH, BATCHES = (28, 28, 3), 10, 100, 6


def rate(work: Callable[[int], object], batches: int) -> float:
    """Images a second, after a warm-up has traced and allocated everything."""
    work(4 * BATCH)
    start = perf_counter()
    work(batches * BATCH)
    return batches * BATCH / (perf_counter() - start)


def measure(side: str, name: str) -> dict[str, float]:
    random = np.random.default_rng(0)
    x = random.random((3 * BATCHES * BATCH, *SHAPE), "float32")
    y = random.integers(CLASSES, size=len(x))
    if side == "ours":
        from capsnb.nets import build_model

        trainer = predictor = build_model(name, SHAPE, CLASSES)
        train = rate(lambda n: trainer.fit(x[:n], y[:n], BATCH, verbose=0), BATCHES)
    else:
        from benchmarks import usual

        trainer, predictor = usual.build(name, SHAPE, CLASSES)
        hot = np.eye(CLASSES, dtype="float32")[y]
        train = rate(lambda n: trainer.fit([x[:n], hot[:n]], [hot[:n], x[:n]], BATCH, verbose=0), BATCHES)
    predict = rate(lambda n: predictor.predict(x[:n], BATCH, verbose=0), 3 * BATCHES)
    return {"train": train, "predict": predict, "parameters": trainer.count_params()}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
