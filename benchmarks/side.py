"""Time one side of one network in this process, and print the result as JSON."""

import json
import sys
from collections.abc import Callable
from time import perf_counter

import numpy as np

SHAPE, CLASSES, BATCH = (28, 28, 3), 10, 100
WARM_UP, BATCHES = 4, 8  # the warm-up traces and allocates everything


def rate(work: Callable[..., object], *inputs: object) -> float:
    """Images a second, from batch to batch. A call's end is left out: it can wait seconds for `tf.data`'s tuner."""
    from keras.callbacks import Callback

    ends: list[float] = []

    class Clock(Callback):
        def on_train_batch_end(self, *_: object, **__: object) -> None:
            ends.append(perf_counter())

        on_predict_batch_end = on_train_batch_end

    work(*inputs, batch_size=BATCH, verbose=0, callbacks=[Clock()])
    return BATCHES * BATCH / (ends[-1] - ends[WARM_UP - 1])


def measure(side: str, name: str) -> dict[str, float]:
    random = np.random.default_rng(0)
    x = random.random(((WARM_UP + BATCHES) * BATCH, *SHAPE), "float32")
    y = random.integers(CLASSES, size=len(x))
    if side == "ours":
        from capsnb.nets import build_model

        trainer = predictor = build_model(name, SHAPE, CLASSES)
        train = rate(trainer.fit, x, y)
    else:
        from benchmarks import usual

        trainer, predictor = usual.build(name, SHAPE, CLASSES)
        hot = np.eye(CLASSES, dtype="float32")[y]
        train = rate(trainer.fit, [x, hot], [hot, x])
    predict = rate(predictor.predict, x)
    return {"train": train, "predict": predict, "parameters": trainer.count_params()}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
