"""Write a file that appears whole, or not at all."""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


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
