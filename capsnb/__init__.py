"""Evaluate capsule networks with intervals, controls and computed verdicts."""

from importlib import import_module

from capsnb import released, runtime
from capsnb.errors import InputError, MissingEvidence

__version__ = "0.1.0"
__all__ = ["InputError", "MissingEvidence", "Study", "build_model", "evaluate", "load_dataset", "load_model", "report"]

# Loaded on first use, so that `import capsnb` is instant and never starts TensorFlow.
_HOMES = {
    "Study": "study",
    "build_model": "nets",
    "evaluate": "metrics",
    "load_dataset": "data",
    "load_model": "nets",
    "report": "reporting",
}

runtime.configure()
released.install()


def __getattr__(name: str) -> object:
    if name == "methods":
        return import_module("capsnb.methods")
    if name not in _HOMES:
        raise AttributeError(f"module 'capsnb' has no attribute {name!r}")
    return getattr(import_module(f"capsnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
