"""`python -m benchmarks.release`: what users wait for, in this checkout and in the last release, side by side."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated

import psutil
import typer

from benchmarks.processes import measure, seconds_in_turns
from benchmarks.scores import CLASSES, example
from capsnb.data.named import named_path
from capsnb.data.scores import write_scores
from capsnb.runtime.book import book_folder
from capsnb.runtime.settings import processor

RELEASE = "8fdf670"
ONLY_THE_RELEASE_NEEDS = ["pillow-heif==1.9.0"]
COMMANDS = {
    "scores": ["report", "--scores", "{work}/scores.csv", "--out", "{fresh}/out"],
    "tomato": ["report", "--data", "tomato", "--store", "{fresh}/store", "--out", "{fresh}/out"],
    "book": ["book", "--out", "{fresh}/out"],
}
ROUNDS = 7  # of training, which is short enough to repeat
TURNS = (6, 3)  # seconds, for the release and for this checkout, so that both end at about the same time


def start(arguments: list[str], checkout: Path, work: str) -> psutil.Popen:
    fresh = mkdtemp(dir=work)
    command = [sys.executable, "-m", "capsnb", *(word.format(work=work, fresh=fresh) for word in arguments)]
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    return psutil.Popen(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)}, **quiet)


def training_seconds(checkout: Path) -> float:
    """For 1,000 images of `dr`."""
    command = [sys.executable, "-P", Path(__file__).with_name("side.py"), "ours", "dr"]  # -P: import no neighbour
    output = measure(command, env=os.environ | {"PYTHONPATH": str(checkout)}).output
    return 1000 / json.loads(output.splitlines()[-1])["train"]


def main(tasks: Annotated[list[str] | None, typer.Argument(help="scores, tomato, book or dr")] = None) -> None:
    tasks = tasks or [task for task in (*COMMANDS, "dr") if task != "tomato" or named_path(task).is_file()]
    with TemporaryDirectory() as work:
        subprocess.run(["git", "archive", "-o", f"{work}/release.tar", RELEASE], cwd=book_folder(), check=True)
        shutil.unpack_archive(f"{work}/release.tar", f"{work}/release")
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", f"{work}/release"]
        subprocess.run([*install, *ONLY_THE_RELEASE_NEEDS], check=True)
        checkouts = Path(work, "release"), book_folder()
        labels, scores = example(500)
        write_scores(Path(work, "scores.csv"), scores, CLASSES, range(500), labels)
        print(f"{processor()}, {os.cpu_count()} cores\n\n| Task | {RELEASE} | Now | Ratio |\n|---|---|---|---|")
        for task in tasks:
            if task == "dr":
                rounds = [[training_seconds(checkout) for checkout in checkouts] for _ in range(ROUNDS)]
                before, now = map(median, zip(*rounds, strict=True))
            else:
                starts = [partial(start, COMMANDS[task], checkout, work) for checkout in checkouts]
                before, now = seconds_in_turns(starts, TURNS)
            print(f"| {task} | {before:.1f} s | {now:.1f} s | {before / now:.2f}× |", flush=True)


if __name__ == "__main__":
    typer.run(main)
