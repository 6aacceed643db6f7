"""The study that neither paper made: train on leaves photographed in a lab, and test on photographs from fields."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from capsnb import layouts
from capsnb.data import Dataset, load_dataset, split_rows
from capsnb.data.duplicates import near_sets, same_sets
from capsnb.data.external import read_external
from capsnb.data.images.originals import Originals
from capsnb.data.load import Source
from capsnb.data.named import NAMED
from capsnb.evidence import TRAIN, Run
from capsnb.study import Study
from capsnb.study.external import OtherSource
from capsnb.study.images import BOOK
from capsnb.training.plans import EXTERNAL

LAB, LAB_AND_FIELD, FIELD = "leaves-lab", "leaves-lab+field", "leaves-field"
FIELD_CREDIT = "PlantDoc, by Singh, Jain, Jain, Kayal, Kumawat and Batra 2020; CC BY 4.0"
SHIPPED_FIELD = OtherSource(FIELD, "external-b9f92026bf3a8a45")  # the book's copy of the field test
THUMBNAIL = ("di", "dr", "efficient", "cnnwp")
PRETRAINED = ("resnet18", "resnet18-caps", "dinov2", "dinov2-caps")
EPOCHS = 25
LENT = 6  # field images of each class that one variant trains on. No variant is tested on them.
CHAPTERS = ("corruption",)  # which show this study in the book
SETTING = (
    f"Measured on a sample of the tomato leaves, split by group, with three seeds of {EPOCHS} epochs. "
    "The networks that learn from nothing have a quarter of their width. "
    f"The data: {NAMED['tomato'].credit}; and {FIELD_CREDIT}."
)


@dataclass(frozen=True)
class Variant:
    data: str
    models: tuple[str, ...]
    augment: bool = False

    def study(self, data: Source, external: Source | OtherSource, store: str | Path | None = None) -> Study:
        options: dict[str, Any] = {"seeds": 3, "epochs": EPOCHS, "augment": self.augment}
        return Study(data, "plain", store, models=self.models, external=external, **options)


PLAIN = "as it is"
VARIANTS = {
    PLAIN: Variant(LAB, (*THUMBNAIL, *PRETRAINED)),
    "augmented": Variant(LAB, PRETRAINED[:2], augment=True),
    "with field images": Variant(LAB_AND_FIELD, PRETRAINED),
}


@cache
def book_study(variant: str = PLAIN) -> Study:
    """The evidence that ships with the book."""
    return VARIANTS[variant].study(BOOK + VARIANTS[variant].data, SHIPPED_FIELD)


def both_tests(study: Study) -> tuple[dict[str, list[Run]], dict[str, list[Run]]]:
    """Each model's runs in the lab, and in the field."""
    return study.core(), study.external()[FIELD].models


def train(lab_folder: str | Path, field_folder: str | Path, store: str | Path | None = None) -> dict[str, Study]:
    """Make every variant's evidence from these two folders of class folders, and return the studies."""
    data, field = data_sets(lab_folder, field_folder)
    studies = {name: variant.study(data[variant.data], field, store) for name, variant in VARIANTS.items()}
    for name, study in studies.items():
        study.gather("corruption" if name == PLAIN else EXTERNAL)
    return studies


def data_sets(lab_folder: str | Path, field_folder: str | Path) -> tuple[dict[str, Dataset], Dataset]:
    """The two sets to train on, and the field images to test on."""
    lab = replace(load_dataset(lab_folder), name=LAB, credit=NAMED["tomato"].credit)
    field = replace(read_external(field_folder, lab), name=FIELD, credit=FIELD_CREDIT)
    lent = _lent_rows(field)
    tested = field.take(np.setdiff1d(np.arange(len(field.y)), lent))
    return {LAB: lab, LAB_AND_FIELD: _joined(lab, field.take(lent))}, tested


def _lent_rows(field: Dataset) -> np.ndarray:
    """A few of each class at random, but none that has a duplicate, which would leak into the test."""
    copied = [row for rows in (*same_sets(field.hashes), *near_sets(field.x, field.hashes)) for row in rows]
    rows = np.random.RandomState(2020).permutation(np.setdiff1d(np.arange(len(field.y)), copied))
    return np.concatenate([rows[field.y[rows] == label][:LENT] for label in np.unique(field.y)])


def _joined(lab: Dataset, extra: Dataset) -> Dataset:
    """The lab's split is kept, and each extra image is a group of its own in the training part."""
    assert lab.groups is not None, "the lab's photographs come in runs of one leaf"
    large = np.concatenate([data.at_size(layouts.PRETRAINED_SHAPE).x[:] for data in (lab, extra)])
    return Dataset(
        LAB_AND_FIELD,
        np.concatenate([lab.x, extra.x]),
        np.r_[lab.y, extra.y],
        lab.class_names,
        groups=np.r_[lab.groups, lab.groups.max() + 1 + np.arange(len(extra.y))],
        split=np.r_[split_rows(lab), [TRAIN] * len(extra.y)].astype(np.int8),
        credit=f"{lab.credit}; and {FIELD_CREDIT}",
        originals=Originals(large.shape[1:3], array=large),
    )
