"""Ten times the images should cost at most about twelve times the time: `python -m benchmarks.images [IMAGES]`."""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from capsnb.data import load_dataset, make_card

MOST = 12


def write_photos(folder: Path, count: int) -> None:
    """Smooth random JPEGs of 256×256, in ten classes."""
    rng = np.random.default_rng(0)
    for number in range(count):
        file = folder / str(number % 10) / f"{number}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).resize((256, 256)).save(file)


def seconds(folder: Path) -> tuple[float, float]:
    """The time to read a folder, and to audit it."""
    start = time.perf_counter()
    data = load_dataset(folder)
    read = time.perf_counter()
    make_card(data)
    return read - start, time.perf_counter() - read


def main(count: int = 2_000) -> int:
    with TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in (count, 10 * count)}
        for size, folder in folders.items():
            write_photos(folder, size)
        seconds(folders[count])  # pays for the imports
        rounds = [[seconds(folder) for folder in folders.values()] for _ in range(3)]
    print(f"{'images':>8}{'read, s':>10}{'audit, s':>10}")
    for size, (read, audit) in zip(folders, np.median(rounds, axis=0), strict=True):
        print(f"{size:8,}{read:10.2f}{audit:10.2f}")
    ratio = median(sum(large) / sum(small) for small, large in rounds)
    print(f"Ten times the images took {ratio:.1f} times as long. The aim is at most {MOST}.")
    return int(ratio > MOST)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
