"""Read a folder or an archive of image files: first every header, then the pixels, resized as they are read."""

import io
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsort_keygen, ns
from PIL import Image, UnidentifiedImageError
from rich.console import Console
from rich.progress import track

from capsnb.data import limits
from capsnb.data.dataset import Dataset, check_classes, from_arrays
from capsnb.data.images import pixels
from capsnb.data.images.files import Opener, open_files
from capsnb.data.images.labels import Label, from_folders, from_tables, masks_among, one_spelling, wrapper_of
from capsnb.errors import InputError
from capsnb.evidence import TEST, TRAIN

TABLE = re.compile(r"\.(csv|tsv|xlsx)$", re.IGNORECASE)
DOCUMENT = re.compile(r"(\.(txt|md|json|xml|ya?ml|pdf|docx?|html|py|ipynb)|(^|/)(readme|licen[cs]e))$", re.IGNORECASE)
BATCH = 32  # files for each task
natural = natsort_keygen(alg=ns.IGNORECASE)


def read_dataset(path: Path, size: int | None, only: str = "") -> Dataset:
    """The labelled images of a folder or archive, from the files whose names hold `only`."""
    with open_files(path) as (files, folders):
        reader = Reader(path, {name: opener for name, opener in files.items() if only in name})
        labels = reader.labels({name for name in folders if only in name})
        for name in reader.sizes.keys() - labels.keys():
            reader.skipped[name] = reader.unlabelled
        names = [name for name in reader.sizes if name in labels]
        if not names:
            found = " ".join(note for note in reader.notes if note.startswith("A table"))
            remedy = "Put each class in its own folder, or add a CSV with the columns file and label."
            label = reader.wrapper.rstrip("/") or path.name
            raise InputError(f"{path}: the images in {label!r} are of one class, or unlabelled. {found or remedy}")

        def check() -> None:
            counts = Counter(labels[name].name for name in names)
            if empty := {label.name for label in labels.values()} - counts.keys():
                raise InputError(f"{path}: the class {min(empty)!r} has no readable images. Add some, or remove it.")
            check_classes(str(path), counts)

        check()
        names.sort(key=lambda name: (natural(labels[name].name), natural(name.rpartition("/")[2]), name))
        x, names = reader.pixels(names, reader.common_shape(names, size))
        check()
    y, parts, groups = zip(*(labels[name] for name in names), strict=True)
    if None in parts and set(parts) != {None}:
        parts = tuple(TRAIN if part is None else part for part in parts)
    if None in groups and set(groups) != {None}:
        raise InputError(f"{path}: {names[groups.index(None)]} has no group, but others do. Give every image one.")
    if TRAIN in parts and TEST not in parts and len(set(parts)) > 1:
        reader.notes.append("There is no test part, so the validation images serve as the test images.")
    return from_arrays(
        re.sub(r"(\.tar)?\.(zip|tar|tgz|gz|bz2|xz)$", "", path.resolve().name, flags=re.IGNORECASE),
        x,
        y,
        groups=None if None in groups else groups,
        names=[name.removeprefix(reader.wrapper) for name in names],
        split=None if None in parts else np.array(parts, np.int8),
        skipped=reader.skipped_files(),
        notes=reader.notes,
    )


def read_images(path: Path, shape: tuple[int, ...]) -> tuple[np.ndarray, list[str], list[str] | None]:
    """Every image in a file, a folder or an archive, with labels if all have one. Skipped files are named on stderr."""
    if path.is_file() and _header(partial(path.open, "rb"), str(path)) != pixels.NOT_AN_IMAGE:
        return _read_images(Reader(path, {path.name: partial(path.open, "rb")}), shape)
    with open_files(path) as (files, _):
        return _read_images(Reader(path, files), shape)


def _read_images(reader: "Reader", shape: tuple[int, ...]) -> tuple[np.ndarray, list[str], list[str] | None]:
    labels = reader.labels(set())
    x, names = reader.pixels(sorted(reader.sizes, key=lambda name: (natural(name), name)), shape[:2])
    for item in reader.skipped_files():
        print(f"Skipped {item['file']}: {item['reason']}.", file=sys.stderr)
    known = [labels[name].name for name in names if name in labels]
    if 0 < len(known) < len(names):
        print(f"Only {len(known):,} of {len(names):,} images have a label, so none is given.", file=sys.stderr)
    short = [name.removeprefix(reader.wrapper) for name in names]
    return pixels.conform(x, shape, str(reader.path)), short, known if len(known) == len(names) else None


class Reader:
    """The image files of one source, and a record of what was left out or changed."""

    def __init__(self, path: Path, files: dict[str, Opener]) -> None:
        self.path, self.files = path, files
        self.notes: list[str] = []
        self.unlabelled = "not in a class's folder"
        self.tables = {name: opener for name, opener in files.items() if TABLE.search(name)}
        masks = masks_among(files.keys() - self.tables.keys())
        if masks:
            folder = min(masks).rpartition("/")[0]
            self.notes.append(f"Only the images were read, and not {len(masks):,} masks in folders such as {folder}.")
        names = sorted(name for name in files.keys() - masks - self.tables.keys() if not DOCUMENT.search(name))
        headers = _each(lambda name: _header(files[name], f"{path}: {name}"), names, "Checking files")
        self.sizes = {name: size for name, size in headers.items() if not isinstance(size, str)}
        self.skipped = {name: reason for name, reason in headers.items() if isinstance(reason, str)}
        self._require(self.sizes)
        self.wrapper = wrapper_of(self.sizes)

    def _require(self, images: Collection[str]) -> None:
        if not images:
            example = next((f" ({name}: {reason})" for name, reason in self.skipped.items()), "")
            raise InputError(f"{self.path} holds no readable images{example}. Give JPEG, PNG, TIFF, BMP or WebP files.")

    def skipped_files(self) -> list[dict[str, str]]:
        return [{"file": name.removeprefix(self.wrapper), "reason": why} for name, why in sorted(self.skipped.items())]

    def labels(self, folders: set[str]) -> dict[str, Label]:
        """Each labelled file's label. Unreadable files and empty folders have one too, so that no class vanishes."""
        empty = folders - {name.rpartition("/")[0] for name in (*self.files, *folders)}
        found, notes = self.sizes.keys() | self.skipped.keys(), list[str]()
        labels = from_folders(self.sizes, [*self.skipped, *(f"{name}/" for name in empty)], notes)
        images = {name: label for name, label in labels.items() if name in self.sizes}
        listed, missing = from_tables(str(self.path), self.tables, found, images, self.notes)
        if listed:
            labels, self.unlabelled = listed, "not listed in the table of labels"
            self.skipped |= missing
        else:
            self.notes += notes
        return one_spelling({name: label for name, label in labels.items() if label.name}, self.notes)

    def common_shape(self, names: list[str], size: int | None) -> tuple[int, int]:
        """The median aspect ratio at this size. Others are stretched, since padding would show a model their shape."""
        height, width = np.log([self.sizes[name] for name in names]).T
        ratio = np.median(height - width)
        usual = np.exp(np.median(width))
        shape = pixels.scaled_shape(usual * np.exp(ratio), usual, size)
        if stretched := np.sum(np.abs(height - width - ratio) > 0.1):
            self.notes.append(
                f"{stretched:,} of the images had another shape, and were stretched to {shape[0]}×{shape[1]}."
            )
        return shape

    def pixels(self, names: list[str], shape: tuple[int, ...]) -> tuple[np.ndarray, list[str]]:
        """The images that decode, and their names. They have one channel if all are grey, and otherwise three."""
        pixels.check_memory(str(self.path), 3 * len(names) * np.prod(shape, dtype=float))
        results = _each(lambda name: _decode(self.files[name], shape), names, "Reading images")
        self.skipped |= {name: reason for name, reason in results.items() if isinstance(reason, str)}
        names = [name for name in names if name not in self.skipped]
        self._require(names)
        for what, count in sorted(Counter(what for name in names for what in results[name][1]).items()):
            self.notes.append(f"In {count:,} of the images, {what}.")
        x = np.empty((len(names), *shape, max(results[name][0].shape[2] for name in names)), np.uint8)
        for row, name in enumerate(names):
            x[row] = results.pop(name)[0]
        return x, names


def _header(opener: Opener, place: str) -> tuple[int, int] | str:
    """An image's height and width, or why the file is skipped."""
    try:
        with opener() as file:
            if not file.read(1):
                return "the file is empty"
            height, width = pixels.upright_size(file)
    except Image.DecompressionBombError:
        height = width = limits.MAX_PIXELS
    except UnidentifiedImageError:
        return pixels.NOT_AN_IMAGE
    except Exception as error:  # decoders raise many kinds
        return _reason(error)
    if height * width > limits.MAX_PIXELS:
        raise InputError(
            f"{place} has more than {limits.MAX_PIXELS:,} pixels, which is the limit. Shrink or remove it."
        )
    return height, width


def _decode(opener: Opener, shape: tuple[int, ...]) -> tuple[np.ndarray, list[str]] | str:
    try:
        with opener() as file:
            return pixels.decode(io.BytesIO(file.read(limits.MAX_FILE_BYTES)), shape)
    except MemoryError:
        raise
    except Exception as error:
        return _reason(error)


def _reason(error: Exception) -> str:
    problem = getattr(error, "strerror", None)
    return f"can't be opened ({problem})" if problem else f"damaged or cut off ({error})"


def _each(function: Callable[[str], Any], names: list[str], doing: str) -> dict[str, Any]:
    """Call a function for each name in threads, with a progress bar on a terminal."""
    batches = [names[start : start + BATCH] for start in range(0, len(names), BATCH)]
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        done = pool.map(lambda batch: [(name, function(name)) for name in batch], batches)
        if sys.stderr.isatty():
            done = iter(track(done, doing, len(batches), console=Console(stderr=True), transient=True))
        try:
            return dict(pair for batch in done for pair in batch)
        finally:
            pool.shutdown(cancel_futures=True)
