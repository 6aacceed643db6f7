"""Match classes by name, however they are spelt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from capsnb.errors import InputError
from capsnb.told import listed


def key(name: str) -> str:
    """What two spellings of one class share: "Early blight" and "early.blight", or "1.0" and "1", but not "01"."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    name = re.sub(r"_|(?<=[^\W\d])\.(?=\w)", " ", name)  # R writes a full stop for a space
    return re.sub(r"^(-?\d+)[.,]0+$|(?<=\w)\.$", r"\1", name)


def class_places(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """Each name's place among the classes, by its exact spelling or else a loose one. -1 if it has none."""
    loose = {key(name): place for place, name in enumerate(classes)}
    places = {name: loose.get(key(name), -1) for name in set(names)} | {name: at for at, name in enumerate(classes)}
    return np.array([places[name] for name in names], np.int64)


def unknown_classes(where: str, unknown: Sequence[str], labels: np.ndarray, classes: Sequence[str]) -> list[str]:
    """A note on the rows that are left out because no model knows their class. Some rows must remain."""
    names = [name for name, _ in Counter(unknown).most_common()]
    if not (labels >= 0).any():
        raise InputError(f"{where}: none of its classes, {listed(names)}, is among {listed(classes)}. Name them alike.")
    return [f"{len(unknown):,} of its cases are left out, as the model has no class {listed(names)}."] * bool(names)
