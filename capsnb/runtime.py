"""The process's settings and folders."""

import logging
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

# TensorFlow reads these once, as it starts.
SETTINGS = {
    "TF_CPU_ALLOCATOR_USE_BFC": "true",  # keep freed memory, so that large tensors aren't faulted in at every step
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # take a GPU's memory as it is needed, so that kernels can share the card
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # the same for JAX
}
if platform.machine() in ("x86_64", "AMD64"):
    SETTINGS["TF_ENABLE_ONEDNN_OPTS"] = "1"  # TensorFlow chooses these faster kernels only on the newest processors


def configure() -> None:
    """Apply each setting that the user hasn't made."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)


def hurry() -> None:
    """For a process that only builds pages: skip an optional part of jsonschema, which takes over a second to load."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def cache_folder() -> Path:
    """Where downloads and the default store go: `$CAPSNB_CACHE`, or else the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CAPSNB_CACHE") or user_cache_path("capsnb"))


def book_folder() -> Path:
    """The folder that holds `_config.yml`, `_toc.yml` and `book/`: in the installed package, or else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "_book" if (package / "_book").is_dir() else package.parent


def import_keras() -> None:
    """Start Keras without the lines that TensorFlow writes before it reads its log level."""
    if "keras" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        return
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as terminal:
        os.dup2(nowhere.fileno(), 2)
        try:
            import_module("keras")
        finally:
            os.dup2(terminal.fileno(), 2)


@contextmanager
def expected_tracing() -> Iterator[None]:
    """TensorFlow takes many models, each traced once, for one function traced too often. Drop that warning."""

    def keep(record: logging.LogRecord) -> bool:
        return "triggered tf.function retracing" not in str(record.msg)

    logger = logging.getLogger("tensorflow")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def processor() -> str:
    """The processor's name, with its widest vector instructions where the system tells them."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    name = facts.get("model name") or platform.processor() or platform.machine()
    flags = facts.get("flags", "").split()
    return name + (" (AVX-512)" if "avx512f" in flags else " (AVX2)" if "avx2" in flags else "")


def live_shell() -> Any:
    """The shell of the notebook that this runs in, unless a build is running it."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") and "CAPSNB_FRAMES" not in os.environ else None


def tell(message: str) -> None:
    """Give the user one line, apart from a command's results. A notebook would show stderr as an error."""
    print(message, file=sys.stdout if live_shell() else sys.stderr, flush=True)


def plain(text: str) -> str:
    """Show control characters in names, which a terminal would otherwise obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
