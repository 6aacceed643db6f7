"""Which images a user's trained model never saw."""

from dataclasses import replace
from typing import Any

import numpy as np

from capsnb.data import Dataset
from capsnb.data.audit import NOT_TOLD_UNSEEN
from capsnb.errors import InputError
from capsnb.evidence import TEST, TRAIN
from capsnb.runtime import tell


def mark_unseen(data: Dataset, unseen: Any) -> Dataset:
    """Make the test part "all" the images, or those of a mask, of row numbers or of file names."""
    if unseen is None:
        if data.split is not None or NOT_TOLD_UNSEEN in data.notes:
            return data
        tell(NOT_TOLD_UNSEEN)
        return replace(data, notes=[NOT_TOLD_UNSEEN, *data.notes])
    count = len(data.y)
    chosen = np.ones(count, bool) if isinstance(unseen, str) and unseen == "all" else np.atleast_1d(unseen)
    if chosen.dtype.kind in "UO":
        rows = {name: row for row, name in enumerate(data.names or ())}
        if unknown := [str(name) for name in chosen if name not in rows]:
            like = f"Names look like {data.names[0]!r}." if data.names else "Give row numbers, a mask or 'all'."
            raise InputError(f"unseen names {unknown[0]!r}, which isn't a file of {data.name}. {like}")
        chosen = np.array([rows[name] for name in chosen])
    if chosen.dtype.kind in "iu" and chosen.size and 0 <= chosen.min() <= chosen.max() < count:
        if len(np.unique(chosen)) < chosen.size:
            raise InputError("unseen names a row twice. For a mask, use True and False.")
        chosen = np.isin(np.arange(count), chosen)
    if chosen.dtype != bool or chosen.shape != (count,) or not chosen.any():
        raise InputError(f"unseen must be 'all', file names, row numbers below {count:,}, or a mask of that length.")
    return replace(data, split=np.where(chosen, TEST, TRAIN).astype(np.int8))
