"""`python -m benchmarks.release`: what users wait for, in this checkout and in the first release, side by side."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.processes import measure
from benchmarks.scores import CLASSES, example
from capsnb.data.named import named_path
from capsnb.data.scores import write_scores
from capsnb.runtime import book_folder, processor

RELEASE = "b6a87c2"
COMMANDS = {
    "scores": ["report", "--scores", "{work}/scores.csv", "--out", "{fresh}/out"],
    "tomato": ["report", "--data", "tomato", "--store", "{fresh}/store", "--out", "{fresh}/out"],
    "book": ["book", "--out", "{fresh}/out"],
}
ROUNDS = 3  # of training, which is short enough to repeat


def command_seconds(arguments: list[str], checkout: Path, work: str) -> float:
    with TemporaryDirectory() as fresh:
        command = [sys.executable, "-m", "capsnb", *(word.format(work=work, fresh=fresh) for word in arguments)]
        return measure(command, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)}).seconds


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
        checkouts = Path(work, "release"), book_folder()
        labels, scores = example(500)
        write_scores(Path(work, "scores.csv"), scores, CLASSES, range(500), labels)
        print(f"{processor()}, {os.cpu_count()} cores\n\n| Task | {RELEASE} | Now | Ratio |\n|---|---|---|---|")
        for task in tasks:
            if task == "dr":
                rounds = [[training_seconds(checkout) for checkout in checkouts] for _ in range(ROUNDS)]
                before, now = map(median, zip(*rounds, strict=True))
            else:
                before, now = (command_seconds(COMMANDS[task], checkout, work) for checkout in checkouts)
            print(f"| {task} | {before:.1f} s | {now:.1f} s | {before / now:.2f}× |", flush=True)


if __name__ == "__main__":
    typer.run(main)
