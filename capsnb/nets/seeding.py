"""Starting weights that depend on a seed alone."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import keras


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the layers that are made inside the block.

    Keras draws each layer's seed from Python's shared generator, and so do other threads, such as a Dask worker's.
    So Keras gets its own generator for the while.
    """
    keras.utils.set_random_seed(seed)
    with patch(f"{keras.random.SeedGenerator.__module__}.python_random", random.Random(seed), create=True):
        yield
