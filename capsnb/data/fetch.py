"""Download a named data set, and turn it into its `.npz`."""

import gzip
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from capsnb.data.dataset import Dataset, from_arrays
from capsnb.data.images.folders import read_dataset
from capsnb.data.named import NAMED, named_path
from capsnb.data.npz import from_stored, read_arrays, save_dataset
from capsnb.evidence import TEST, TRAIN
from capsnb.runtime.errors import InputError, choose
from capsnb.runtime.files import cache_folder

RETRIES, TIME_OUT = 3, 60  # after the first try; seconds of silence from the server


def fetch(name: str, size: int = 28) -> Path:
    """Download and convert a set, and return its file. `size` applies to the sets that come as image files."""
    choose("data set to fetch", name, (key for key, named in NAMED.items() if named.address))
    source, named, path = _download(name), NAMED[name], named_path(name)
    if reader := {"cifar10": _cifar10, "letters": _letters}.get(name):
        data = reader(source)
    elif named.address.endswith(".npz"):
        data = from_stored(source, read_arrays(source))
    else:
        data = read_dataset(source, size, named.only)
    classes = [label.removeprefix(named.prefix) for label in data.class_names]
    save_dataset(replace(data, name=name, class_names=classes, credit=named.credit), path)
    return path


def _download(name: str) -> Path:
    """Both libraries keep a finished download, and never take a broken one for finished."""
    named = NAMED[name]
    try:
        if named.checksum is None:
            import kagglehub

            return Path(kagglehub.dataset_download(named.address))
        import pooch

        pooch.get_logger().setLevel("WARNING")
        files = {"registry": {name: named.checksum}, "urls": {name: named.address}}
        downloads = pooch.create(cache_folder() / "downloads", "", retry_if_failed=RETRIES, **files)
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIME_OUT)
        return Path(downloads.fetch(name, downloader=downloader))
    except Exception as error:  # the network, the checksum and Kaggle each have their own kinds
        problem = " ".join(str(error).split())
        raise InputError(f"{name} couldn't be fetched from {named.address} ({problem}). Try again later.") from None


def _cifar10(path: Path) -> Dataset:
    """Each record is a label byte, then the red, green and blue planes."""
    with tarfile.open(path) as archive:
        files = {Path(item.name).name: file.read() for item in archive if (file := archive.extractfile(item))}
    batches = [*sorted(name for name in files if name.startswith("data_batch")), "test_batch.bin"]
    records = np.frombuffer(b"".join(files[name] for name in batches), np.uint8).reshape(-1, 3073)
    split = np.full(len(records), TRAIN, np.int8)
    split[-len(files["test_batch.bin"]) // 3073 :] = TEST
    x = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return from_arrays("cifar10", x, records[:, 0], files["batches.meta.txt"].split(), split=split)


def _letters(path: Path) -> Dataset:
    """EMNIST's images are stored transposed, and its labels count from 1."""

    def read(kind: str, header: int) -> list[np.ndarray]:
        with zipfile.ZipFile(path) as archive:
            files = [archive.read(f"gzip/emnist-letters-{part}-{kind}-ubyte.gz") for part in ("train", "test")]
        return [np.frombuffer(gzip.decompress(file), np.uint8, offset=header) for file in files]

    labels = read("labels-idx1", 8)
    x = np.concatenate(read("images-idx3", 16)).reshape(-1, 28, 28).transpose(0, 2, 1)
    split = np.repeat(np.array([TRAIN, TEST], np.int8), [len(part) for part in labels])
    return from_arrays("letters", x, np.concatenate(labels) - 1, list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), split=split)
