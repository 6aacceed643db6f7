"""Every test runs with its own cache, no named data sets, and repeatable property tests."""

import os
import subprocess
import sys

import pytest
from hypothesis import settings

import capsnb  # noqa: F401  (its settings must precede TensorFlow)

settings.register_profile("capsnb", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("capsnb")


@pytest.fixture(autouse=True, scope="session")
def _own_folders(tmp_path_factory):
    os.environ["CAPSNB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("CAPSNB_DATA", None)


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "capsnb", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run
