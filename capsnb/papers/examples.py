"""The book's worked examples: our own runs on real data, each with a flaw that a chapter is about.

They ship as scores, with no image and no file name. `make` trains one again from your copy of the data.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capsnb.data import Dataset, load_dataset
from capsnb.data.names import running_numbers
from capsnb.evidence import Given
from capsnb.methods import subgroups
from capsnb.runtime.errors import choose
from capsnb.study import Study, given, saved
from capsnb.study.images import BOOK
from capsnb.training.plans import EXTERNAL

UNTAUGHT = ("Early_blight", "Leaf_Mold", "Target_Spot")  # chosen beforehand: every third of the diseases, by name
TAUGHT_IMAGES, UNTAUGHT_IMAGES = 4000, 1000
NETWORKS = "The models di and dr are capsule networks, and cnnwp is an ordinary one."
_BRAINS = "2,065 brain MRI slices (Chakrabarty's Kaggle set, augmented by Habib 2019; Apache-2.0)"
_HEAD = "The model is a linear layer on a frozen ResNet-18"


@dataclass(frozen=True)
class Example:
    setting: str
    options: dict[str, Any] = field(default_factory=dict)  # with which it is opened
    trained_with: dict[str, Any] = field(default_factory=dict)


EXAMPLES = {
    "brains-by-image": Example(
        f"Measured on {_BRAINS}, split by image. {_HEAD}, with three seeds.",
        {},
        {"models": "resnet18", "split": "image"},
    ),
    "brains-by-copy": Example(
        f"Measured on {_BRAINS}, with copies kept together. {_HEAD}, with three seeds.", {}, {"models": "resnet18"}
    ),
    "xray": Example(
        "Measured on chest X-rays of pneumonia, from COVID-19 or not (the COVID-19 Image Data Collection, by "
        "Cohen and others 2020). Each model is a linear layer on a large pretrained network, ResNet-18 or DINOv2, "
        "cross-validated in five folds by patient. The set is small and was gathered from publications, so nothing "
        "here is fit for clinical use.",
        {"sensitivity": "COVID-19=0.9"},
        {"models": "resnet18,dinov2", "folds": 5, "seeds": 1},
    ),
    "exposure": Example(
        "Measured on chest X-rays (the COVID-19 Radiography Database, by Chowdhury and others 2020 and Rahman and "
        "others 2021), with the capsule network di at full width. Nothing here is fit for clinical use.",
        {},
        {"models": "di", "profile": "reference"},
    ),
    "untaught": Example(
        "Measured on tomato leaves (PlantVillage, by Hughes and Salathé 2015; CC BY-SA 3.0), with three classes "
        f"held out. {NETWORKS} They have a quarter of their width, and three seeds.",
        {},
        {"models": "di,dr,cnnwp", "seeds": 3},
    ),
}
# The example that each of these chapters shows, with any options
_SCREENING = {"sensitivity": "COVID=0.9", "max_error": 0.05}
CHAPTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "subgroups": ("exposure", {}),
    "operating": ("exposure", _SCREENING),
    "unknown": ("untaught", {}),
}


@cache
def study(name: str, **options: Any) -> Study:
    """The evidence that ships with the book."""
    return Study(scores=BOOK + choose("example", name, EXAMPLES), **EXAMPLES[name].options | options)


def make(name: str, source: str | Path, store: str | Path | None = None) -> None:
    """Train an example from the folder or the named set that its setting describes, and put it in the book."""
    data, options = _data(name, source)
    trained = Study(data, store=store, **{"profile": "plain"} | EXAMPLES[name].trained_with, **options)
    for job in trained.jobs("core"):
        trained.gather("core" if job.spec.data.fold else EXTERNAL, only=job.spec.key)
    copies = {kind: found | {"examples": []} for kind, found in trained.card.audit["duplicates"].items()}
    audit = trained.card.audit | {"duplicates": copies, "skipped": [], "warnings": [], "notes": []}
    columns = {column: np.asarray(values) for column, values in subgroups.columns(trained).items()}
    runs = {str(place): replace(run, training=None) for place, run in enumerate(trained.runs("core"))}
    evidence = Given(
        replace(trained.card, audit=audit, hashes=None, means=None),
        runs,
        groups=None if trained.groups is None else running_numbers(trained.groups),
        metadata=pd.DataFrame(columns) if columns else None,
        elsewhere=trained.unknown(),
        folds=trained.folds,
    )
    saved.put_scores(evidence, given.example_folder(name))


def _data(name: str, source: str | Path) -> tuple[Dataset | str | Path, dict[str, Any]]:
    if name == "xray":
        data = load_dataset(source, label="finding", group="patientid", multilabel="no")
        found = np.array(data.class_names)[data.y]
        assert data.metadata is not None, "its table has the view and the sex"
        two = replace(data, y=1 * (np.char.find(found, "COVID") >= 0), class_names=["other pneumonia", "COVID-19"])
        two = replace(two, metadata=data.metadata[["view", "sex"]])
        return two.take(np.flatnonzero(~np.isin(found, ("No Finding", "ARDS")))), {}
    if name == "exposure":
        data = load_dataset(source)
        quarters = pd.qcut(data.x.mean((1, 2, 3)), 4, labels=["darkest", "dark", "bright", "brightest"])
        return replace(data, metadata=pd.DataFrame({"exposure": quarters.astype(str)})), {}
    if name == "untaught":
        data = load_dataset(source)
        order = np.random.RandomState(0).permutation(len(data.y))
        is_untaught = np.array([one.endswith(UNTAUGHT) for one in data.class_names])[data.y[order]]
        taught, strange = (
            data.take(np.sort(order[~is_untaught][:TAUGHT_IMAGES])),
            data.take(order[is_untaught][:UNTAUGHT_IMAGES]),
        )
        kept, labels = np.unique(taught.y, return_inverse=True)
        names = [data.class_names[label].removeprefix("Tomato___").replace("_", " ") for label in kept]
        return replace(taught, y=labels, class_names=names), {"unknown": {"three other diseases": strange}}
    return source, {}
