"""Look inside a trained model. Each name in `specs.PROBES` is a module here, with `probe(subject) -> Probe`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from capsnb.data import Dataset
from capsnb.doors import Door
from capsnb.evidence import Division, Probe, Run


@dataclass(frozen=True, eq=False)
class Subject:
    """A trained model, with the data that it was trained and tested on."""

    run: Run
    predict: Callable[[np.ndarray], np.ndarray]  # from floats in 0..1 to scores of `run.kind`
    door: Door
    data: Dataset  # at the model's size
    rows: Division  # `train` is empty if a user's model saw none of these images
    sample: int  # the most images to look at


class NotApplicable(Exception):
    """A probe that this model doesn't allow. The message completes "MODEL is left out: …"."""


def run_probe(name: str, subject: Subject) -> Probe:
    module, *arguments = name.split("-")
    try:
        return import_module(f"{__name__}.{module}").probe(subject, *arguments)
    except NotApplicable as reason:
        return Probe({}, {"left_out": str(reason)})
