"""The time and memory of a whole command, on any system."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: int  # bytes, of the command's own process
    output: str


def measure(command: Sequence[Any], **options: Any) -> Measured:
    """Run a command, and raise if it fails. `options` are those of `subprocess.Popen`."""
    start, peak = time.perf_counter(), 0
    with TemporaryFile("w+", encoding="utf-8") as output:
        with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, **options) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(time.perf_counter() - start, peak, output.read())
