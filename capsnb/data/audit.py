"""Look at a data set before training on it."""

import numpy as np

from capsnb.data.dataset import Dataset
from capsnb.data.splits import default_split, split_rows
from capsnb.evidence import Card


def make_card(data: Dataset, by: str | None = None) -> Card:
    """Split and audit a data set, and keep everything about it but the images."""
    by = by or default_split(data)
    parts = split_rows(data, by)
    counts = dict(zip(data.class_names, np.bincount(data.y, minlength=len(data.class_names)).tolist(), strict=True))
    audit = {"classes": data.class_names, "counts": counts, "skipped": data.skipped, "warnings": data.notes}
    shape = data.x.shape[1:]
    return Card(data.name, tuple(data.class_names), data.y, parts, audit, by, data.fingerprint, shape, data.hashes)
