"""Open a study's images and their card. Where the images are missing or are another copy, the card is enough."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from capsnb.data import NAMED, Dataset, MissingData, as_dataset, default_split, make_card, save_dataset
from capsnb.data.dataset import of_taught_classes
from capsnb.data.preparation import scale_of
from capsnb.evidence import TEST, Card
from capsnb.options import Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.progress import waiting
from capsnb.specs import Json, digest
from capsnb.store import Store
from capsnb.study.models import Entries, came_trained, users_objects
from capsnb.study.unseen import mark_unseen
from capsnb.training import own
from capsnb.training.copies import with_copies

BOOK = "book:"
SAVED = "data.npz"  # in a saved study's folder
LARGEST_SHARED = 64  # pixels; larger images are read as a model needs them


@dataclass(eq=False)
class Images:
    """Nothing is read until it is asked for."""

    options: Options
    models: Entries
    store: Store

    @property
    def book_name(self) -> str | None:
        """The name in `book:NAME`, and None for any other data."""
        name = self.options.dataset
        return name.removeprefix(BOOK) if isinstance(name, str) and name.startswith(BOOK) else None

    @cached_property
    def data(self) -> Dataset | None:
        """The images, or None if a named set isn't here."""
        if self.book_name and self.book_name not in NAMED:
            return None
        with suppress(MissingData):
            return matching(self._read(), self.card) if self.book_name else self._read()
        return None

    @cached_property
    def card(self) -> Card:
        if self.book_name:
            if card := self._stored_card(self.book_name, self.store.cards(shipped=True)):
                return card
            raise InputError(
                f"The book has no evidence on {self.book_name!r} with this split and size. Leave out 'book:'."
            )
        if self.data is None:
            for shipped in (False, True):
                if card := self._stored_card(self.options.dataset, self.store.cards(shipped)):
                    return card
        data = self.required()
        split = self.options.split or default_split(data)
        said: list[object] = [*data.notes, *data.stated, *(data.originals.size if data.originals else ())]
        are_trained = bool(self.models) and all(map(came_trained, self.models.values()))
        is_all_tested = are_trained and data.split is not None and bool((data.split == TEST).all())
        said += ["all tested"] if is_all_tested else []
        said += [data.copy_search] if data.copy_search else []
        key = digest([data.fingerprint, split, data.name, data.class_names, data.names, data.skipped, said])
        card = self.store.card(key)
        if card is None or card.audit.get("is_partial"):
            with waiting("Looking for duplicates and shortcuts"):
                card = make_card(data, split, is_all_tested)
            self.store.put_card(key, card)
        return card

    def required(self) -> Dataset:
        """The images that the card describes, or else an error that says how to get them."""
        if self.data is not None:
            return self.data
        name = self._read().name  # raises if there are none at all
        raise InputError(f"Your {name} isn't the copy that the book used. To train on it, leave out 'book:'.")

    def save(self, folder: Path) -> Json:
        """The options that open them again. They are saved as they were read, so that nothing resizes them twice."""
        is_embedded = not self.options.given("dataset", "classes") and not self._marks_unseen
        if self.book_name or is_embedded or self.data is None:
            return {"dataset": str(self.options.dataset)}
        save_dataset(self.data, folder / SAVED, with_originals=True)
        return {"dataset": SAVED, "size": None}

    @property
    def _models_shape(self) -> tuple[int, ...] | None:
        """The shape of a user's model, if all can share it: it has the study's size, or is small and has no rival."""
        objects = users_objects(self.models)
        shape = next(filter(None, map(own.input_shape, objects.values())), None)
        if shape is None or not self.options.size or max(shape[:2]) == self.options.size:
            return shape
        return shape if max(shape[:2]) <= LARGEST_SHARED and len(objects) == len(self.models) else None

    @property
    def _marks_unseen(self) -> bool:
        return self.options.unseen is not None or any(map(own.is_trained, users_objects(self.models).values()))

    def _read(self) -> Dataset:
        trained = [model for model in users_objects(self.models).values() if own.is_trained(model)]
        named = (getattr(model, "class_names", None) for model in trained)
        frozen = (self.options.setup or {}).get("classes")
        taught = (self.options.classes or next(filter(None, named), frozen)) if trained else None
        options = replace(self.options, classes=None) if taught else self.options
        read = partial(
            as_dataset, self.book_name or options.dataset, options=options, scale=scale_of(trained, options.setup)
        )
        data = read(self._models_shape or options.size)
        take_any_size = [own.stated_shape(model) and not own.input_shape(model) for model in trained]
        if sum(map(bool, take_any_size)) == len(self.models) > 0 and not (options.given("size") or data.originals):
            data = read(None)  # so that small images aren't enlarged
        data = of_taught_classes(data, taught, in_that_order=bool(self.options.classes or frozen)) if taught else data
        data = mark_unseen(data, self.options.unseen, trained) if self._marks_unseen else data
        known = NAMED.get(self.options.dataset) if isinstance(self.options.dataset, str) else None
        is_left_as_it_is = not known.is_small if known else self.book_name or data.credit
        return data if is_left_as_it_is else with_copies(data, joined=self.options.split != "image")

    def _stored_card(self, name: str, cards: Iterable[Card]) -> Card | None:
        """A named set's card. As with the images themselves, the split is by group unless another is asked for."""
        named = [card for card in cards if card.name == name]
        fits = [
            card
            for card in named
            if self.options.split in (None, card.split) and self.options.size in (None, max(card.shape[:2]))
        ]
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
