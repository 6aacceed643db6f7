"""The process's settings and folders."""

import os
from pathlib import Path

# TensorFlow reads these once, as it starts.
SETTINGS = {
    "TF_CPU_ALLOCATOR_USE_BFC": "true",  # keep freed memory, so that large tensors aren't faulted in at every step
    "TF_CPP_MIN_LOG_LEVEL": "3",
}


def configure() -> None:
    """Apply each setting that the user hasn't made."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)


def cache_folder() -> Path:
    """Where downloads and the default store go: `$CAPSNB_CACHE`, or else the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CAPSNB_CACHE") or user_cache_path("capsnb"))


def book_folder() -> Path:
    """The folder that holds `_config.yml`, `_toc.yml` and `book/`: inside an installed package, or else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_book" if (package / "_book").is_dir() else package.parent
