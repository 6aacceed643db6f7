"""The cache, scratch folders, and files that appear whole or not at all."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_cache_path

MANIFEST = ".capsnb-files.json"  # in a report or a built book: the files that capsnb wrote there


def write_whole(path: Path, save: Callable[[Path], object], suffix: str = "") -> None:
    """`save` writes a hidden file that starts with the same stem, and has this suffix or else the same one."""
    partial = path.with_name(f".{path.stem}.{uuid.uuid4().hex}{suffix or path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        save(partial)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def cache_folder() -> Path:
    """Where downloads and the default store go: `$CAPSNB_CACHE`, or else the user's cache."""
    return Path(os.environ.get("CAPSNB_CACHE") or user_cache_path("capsnb"))


def absolute_folders() -> dict[str, str]:
    """The variables that name capsnb's folders, for a process that works in another folder."""
    names = filter(os.environ.get, ("CAPSNB_DATA", "CAPSNB_CACHE"))
    return {name: str(Path(os.environ[name]).expanduser().resolve()) for name in names}


@contextmanager
def scratch(inside: Path | None = None) -> Iterator[Path]:
    """A temporary folder that goes when the block ends, and also if the process is killed, since it may hold data."""
    from joblib.externals.loky.backend import resource_tracker

    if inside:
        inside.mkdir(parents=True, exist_ok=True)
    resource_tracker.register(folder := mkdtemp(prefix="capsnb-", dir=inside), "folder")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        resource_tracker.unregister(folder, "folder")


def file_stems(names: list[str]) -> list[str]:
    """Names that any file system takes, and tells apart."""
    stems: list[str] = []
    for name in names:
        stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "model"
        stems.append(f"{stem}-{len(stems) + 1}" if stem.casefold() in map(str.casefold, stems) else stem)
    return stems
