"""Starting weights that depend on a seed alone."""

import itertools
import random
from collections.abc import Iterator

Seeds = Iterator[int | None]
UNSEEDED: Seeds = itertools.repeat(None)


def layer_seeds(seed: int | None) -> Seeds:
    """A seed for each layer in turn.

    Left to itself, Keras draws them from Python's shared generator, and so do other threads, such as a Dask worker's.
    """
    if seed is None:
        return UNSEEDED
    generator = random.Random(seed)
    return (generator.randint(1, 10**9) for _ in itertools.count())
