"""The time and memory of a whole command, on any system."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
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


def seconds_in_turns(starts: Sequence[Callable[[], psutil.Popen]], turns: Sequence[float]) -> list[float]:
    """Each command's time, where each runs for its turn of so many seconds while the others are paused.

    A shared machine's speed can halve within minutes. This way, every command meets the same conditions.
    """
    processes, seconds = {}, [0.0] * len(starts)
    unfinished = list(range(len(starts)))
    with ExitStack() as stack:
        while unfinished:
            place, began = unfinished.pop(0), time.perf_counter()
            if place not in processes:
                processes[place] = starts[place]()
                stack.callback(_with_children, processes[place], psutil.Process.kill)
            process = processes[place]
            _with_children(process, psutil.Process.resume)
            try:
                if code := process.wait(turns[place]):
                    raise subprocess.CalledProcessError(code, process.args)
            except psutil.TimeoutExpired:
                _with_children(process, psutil.Process.suspend)
                unfinished.append(place)
            seconds[place] += time.perf_counter() - began
    return seconds


def _with_children(process: psutil.Process, act: Callable[[psutil.Process], None]) -> None:
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                act(one)
