"""Measure the time and memory that a prediction takes. Counts by stage need no model: see `layouts.costs`."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from capsnb.evidence import Probe
from capsnb.probes import Subject
from capsnb.specs import Json

BATCHES = (1, 100)
REPEATS = 15
PATIENCE = 2.0  # seconds, after which three repeats are enough


def probe(subject: Subject) -> Probe:
    """Store `seconds_1` and `seconds_100`: the time of each repeated call on a batch of that size.

    `weights` is the bytes that they take. `working_1` and `working_100` are how far the bytes held by TensorFlow's
    allocator rose during the calls, and are missing where nothing keeps count.
    """
    arrays, info = {}, Json(processor=subject.door.device)
    timer = partial(_timed, repeats=min(REPEATS, max(3, subject.sample // 10)))
    for batch in BATCHES:
        images = subject.data.x[np.resize(subject.run.test.rows, batch)] / np.float32(255)
        arrays[f"seconds_{batch}"], memory = subject.door.timed(images, timer)
        info |= {f"working_{batch}" if name == "working" else name: size for name, size in memory.items()}
    return Probe(arrays, info)


def _timed(call: Callable[[], object], repeats: int) -> np.ndarray:
    seconds: list[float] = []
    while len(seconds) < (3 if sum(seconds) > PATIENCE else repeats):
        start = perf_counter()
        call()
        seconds.append(perf_counter() - start)
    return np.array(seconds, np.float32)
