"""`python -m benchmarks.copies FOLDER`: how many planted copies the search finds, and what it costs.

Each image of FOLDER is given three changed copies, and is then left out. No two images of FOLDER should be copies.
"""

import io
import os
import resource
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from capsnb import load_dataset
from capsnb.doors.door import BATCH
from capsnb.layouts import PRETRAINED_SHAPE, SEARCHES_FOR_COPIES
from capsnb.training import copies
from capsnb.training.own import as_floats

COPIES = 3


def changed(image: Image.Image, rng: np.random.Generator) -> bytes:
    """Turned by up to 25° and by quarters, mirrored, cropped by up to a quarter, relit, blurred and compressed."""
    image = image.rotate(90 * rng.integers(4) * (rng.random() < 0.3) + rng.uniform(-25, 25), Image.Resampling.BILINEAR)
    image = ImageOps.mirror(image) if rng.random() < 0.5 else image
    left, top, right, bottom = rng.uniform(0, 0.125, 4) * np.tile(image.size, 2)
    image = image.resize((200, 200), box=(left, top, image.width - right, image.height - bottom))
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhance(image).enhance(rng.uniform(0.7, 1.3))
    image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8))).save(file := io.BytesIO(), "JPEG", quality=60)
    return file.getvalue()


def main(folder: Path, originals: Annotated[int, typer.Option(help="How many of its images to use.")] = 100) -> None:
    rng, files = np.random.default_rng(0), sorted(folder.rglob("*.[jJpP][pPnN]*[gG]"))
    with TemporaryDirectory() as work:
        os.environ["CAPSNB_CACHE"] = work
        for number, place in enumerate(np.linspace(0, len(files) - 1, originals, dtype=int)):
            (into := Path(work, "set", str(number % 2))).mkdir(parents=True, exist_ok=True)
            for copy in range(COPIES):
                (into / f"{number}-{copy}.jpg").write_bytes(changed(Image.open(files[place]).convert("RGB"), rng))
        data = load_dataset(Path(work, "set"))

        from capsnb.nets.pretrained import features

        features(SEARCHES_FOR_COPIES, np.zeros((1, *PRETRAINED_SHAPE)))  # so that tracing isn't timed
        images, start = data.at_size(PRETRAINED_SHAPE).x, perf_counter()
        for first in range(0, len(data.y), BATCH):
            features(SEARCHES_FOR_COPIES, as_floats(images[first : first + BATCH]))
        passed = perf_counter()
        found = copies.changed_copies(data)  # which finds those features in the cache
        searched = perf_counter()

    rows = pd.DataFrame({"source": [Path(name).stem.split("-")[0] for name in data.names or ()], "found": found})
    whole, pure = rows.groupby("source").found.nunique() == 1, rows.groupby("found").source.nunique() == 1
    print(f"{len(rows):,} images. Sets found whole: {whole.mean():.0%}. Sets that join two originals: {np.sum(~pure)}.")
    print(f"resnet18: {passed - start:.1f} s. The rest of the search: {searched - passed:.1f} s.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB.")


if __name__ == "__main__":
    typer.run(main)
