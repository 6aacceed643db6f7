"""Open evidence by its data set's card, where the images are missing or are another copy."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from capsnb.data import Dataset
from capsnb.evidence import Card

BOOK = "book:"


def book_name(dataset: Any) -> str | None:
    """The name in `book:NAME`, and None for any other data."""
    return dataset.removeprefix(BOOK) if isinstance(dataset, str) and dataset.startswith(BOOK) else None


def stored_card(cards: Iterable[Card], name: str, split: str | None, size: int) -> Card | None:
    """A named set's card. As with the images themselves, the split is by group unless another is asked for."""
    fits = [c for c in cards if c.name == name and split in (None, c.split) and size in (0, max(c.shape[:2]))]
    return min(fits, key=lambda card: card.split != "group", default=None)


def matching(data: Dataset, card: Card) -> Dataset | None:
    """The card's images in its own order, if every one of their hashes is found in `data`."""
    if data.fingerprint == card.fingerprint:
        return data
    if card.hashes is None or not np.isin(card.hashes, data.hashes).all():
        return None
    order = np.argsort(data.hashes)
    rows = order[np.searchsorted(data.hashes, card.hashes, sorter=order)]
    return Dataset(card.name, data.x[rows], card.labels, list(card.classes), credit=data.credit)
