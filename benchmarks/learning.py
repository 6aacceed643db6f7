"""`python -m benchmarks.learning`: what each network reaches under a bare `fit`, at a quarter of its width."""

from typing import Annotated

import numpy as np
import typer

from capsnb.data import load_dataset, split_rows
from capsnb.evidence import TEST
from capsnb.layouts import NETWORKS
from capsnb.nets import build_model

# isort: split
# After `nets`, which starts TensorFlow quietly
import keras


def main(
    models: Annotated[list[str] | None, typer.Argument()] = None,
    data: str = "digits",
    images: int = 1500,
    epochs: int = 12,
    seed: int = 0,
) -> None:
    dataset = load_dataset(data)
    x, y, tested = dataset.x / np.float32(255), dataset.y, split_rows(dataset) == TEST
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~tested))[:images]
    for name in models or NETWORKS:
        keras.utils.set_random_seed(seed)
        model = build_model(name, x.shape[1:], len(dataset.class_names), width=0.25)
        model.fit(x[rows], y[rows], batch_size=32, epochs=epochs, verbose=0)
        accuracy = np.mean(model.predict(x[tested], batch_size=100, verbose=0).argmax(1) == y[tested])
        print(f"{name}: {accuracy:.1%} of {tested.sum():,} test images", flush=True)


typer.run(main)
