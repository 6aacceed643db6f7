"""`python -m benchmarks.photographs`: the time and memory to train a head on many real-size photographs."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from benchmarks.processes import measure

CLASSES = 4
TRAIN = """
import capsnb, sys
study = capsnb.Study(sys.argv[1], models="resnet18", seeds=1)
print(f"Accuracy {study.core()['resnet18'][0].test.correct.mean():.1%}")
"""


def write_photographs(folder: Path, count: int) -> None:
    """Different JPEGs of 256×256, whose class is their tint."""
    rng = np.random.default_rng(0)
    for number in range(count):
        label = number % CLASSES
        blotches = rng.integers(0, 160, (8, 8, 3)) + 90 * (np.arange(3) == label)
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(blotches.astype(np.uint8)).resize((256, 256), Image.Resampling.BILINEAR)
        image.save(folder / str(label) / f"{number}.jpg")


def main(count: Annotated[int, typer.Option(help="How many photographs.")] = 20_000) -> None:
    with TemporaryDirectory() as work:
        write_photographs(Path(work, "images"), count)
        command = [sys.executable, "-c", TRAIN, str(Path(work, "images"))]
        done = measure(command, env=os.environ | {"CAPSNB_CACHE": work})
    print(f"{done.output}{count:,} photographs, with the probes: {done.seconds / 60:.1f} min, {done.peak / 1e9:.2f} GB")


if __name__ == "__main__":
    typer.run(main)
