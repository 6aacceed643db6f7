"""Every test runs on one thread, and property tests are repeatable."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from capsnb.reporting.latex import document
from capsnb.runtime.messages import spelling  # capsnb's settings must precede TensorFlow

# The test workers fill the cores between them.
for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
    os.environ.setdefault(name, "1")

settings.register_profile("capsnb", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("capsnb")


@pytest.fixture(autouse=True, scope="session")
def _flags():
    """Messages are compared as the command line words them. test_options.py covers the keywords."""
    with spelling(as_flags=True):
        yield


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "capsnb", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def patches():
    """Make an easy set: each class has a bright patch at its own place, over noise."""
    import numpy as np

    def make(classes=2, each=40, shape=(28, 28, 1), seed=0):
        random = np.random.default_rng(seed)
        y = random.permutation(np.repeat(np.arange(classes), each))
        x = random.integers(0, 80, (len(y), *shape), dtype=np.uint8)
        across = int(np.ceil(np.sqrt(classes)))
        height, width = (shape[0] - 4) // across, (shape[1] - 4) // across
        for image, label in zip(x, y, strict=True):
            top, left = 2 + label // across * height, 2 + label % across * width
            image[top : top + height, left : left + width] += 170
        return x, y

    return make


@pytest.fixture
def compile_latex(tmp_path_factory):
    """Compile a folder's results.tex in one column and in two, and each of its other files inside a document."""

    def compile_all(paper):
        if not shutil.which("pdflatex"):
            pytest.skip("needs pdflatex")
        folder = shutil.copytree(paper, tmp_path_factory.mktemp("latex"), dirs_exist_ok=True)
        results = (folder / "results.tex").read_text("utf-8")
        parts = [file.read_text("utf-8") for file in sorted(folder.glob("*.tex")) if file.stem != "results"]
        for text in (results, results.replace("onecolumn", "twocolumn", 1), document(parts)):
            (folder / "tried.tex").write_text(text, "utf-8")
            done = subprocess.run(["pdflatex", "-halt-on-error", "tried"], cwd=folder, capture_output=True, input=b"")
            assert done.returncode == 0 and not re.search(rb"Overfull|too large", done.stdout), done.stdout[-3000:]

    return compile_all
