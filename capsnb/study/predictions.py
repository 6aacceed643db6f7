"""A model file's scores on some images, as a table."""

from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from capsnb import setups
from capsnb.data import Dataset, load_images
from capsnb.data.audit import PARTS
from capsnb.data.names import places, running_numbers
from capsnb.data.preparation import preparation_of, scale_of
from capsnb.data.scores import write_scores
from capsnb.data.tables.findings import as_lists
from capsnb.doors import door_of
from capsnb.evidence import TEST, TRAIN, Decision, Run, Scored
from capsnb.metrics.calibration import as_stated
from capsnb.metrics.decision import confidence, with_decision
from capsnb.metrics.mending import with_its_risks
from capsnb.options import Options
from capsnb.runtime.errors import InputError
from capsnb.runtime.messages import option, tell
from capsnb.study.findings import two_classes
from capsnb.training import adapt, batches, own
from capsnb.training.files import open_model


def write_predictions(file: Path, source: str, target: Path | TextIO, options: Options) -> None:
    options, name = setups.applied(options), file.stem
    setup, model = setups.of_model(options, name), open_model(file)
    if options.per == "group":
        raise InputError("This setup answers for whole groups. Write the scores without it, and give it to `evaluate`.")
    if not own.stated_shape(model):
        raise InputError(f"{file} doesn't take one input of (height, width, channels). Use capsnb.report.")
    size = options.size if options.given("size") else None
    shape_for = partial(adapt.image_shape, name, model, options)
    data = load_images(source, shape_for, options, size, scale_of([model], options.setup))
    shape, labels = shape_for(data.x.shape[1:]), None if data.class_names == [""] else _labels(data)
    stated = list(options.classes or getattr(model, "class_names", None) or (setup.classes if setup else ()))
    count = own.count_classes(model, shape, len(stated) or len(set(labels or ())))
    if stated and len(stated) != count:
        who, remedy = ("the setup", "Make a new one") if setup else (option("classes"), "Name each")
        raise InputError(f"{file} scores {count} classes, but {who} names {len(stated)}. {remedy}.")
    names = stated or _class_names(labels, count)
    truth = places(labels, names) if labels else np.full(len(data.y), -1)
    if setup and labels and not setup.has_several and truth.max() < 0:
        setup.check(natsorted(set(labels)))
    pixels = adapt.pixel_range(name, model, options, data, truth, count)
    tell(adapt.in_words(name, shape, pixels, data))
    adapted = adapt.adapted(model, pixels, tuple(shape))
    adapted = door_of(adapted, count)
    tried = data.x[batches.images_to_try(data.y)]
    if batches.examine(partial(own.one_batch, name, adapted, count), tried)["neighbours"]:
        tell(f"The scores of {name} depend on the other images in a batch, so each image is scored alone.")
        adapted.is_alone = True
    if setup:
        setup.check(names)
        setup.check_the_model(None, own.signature(name, adapted, count, shape))
    scores = own.predictor(name, adapted, count, setup.kind if setup else None)(data.x)
    if not stated:
        if labels and truth.min() >= 0:
            own.check_order(file.name, scores, truth, names)
        tell(f"The model doesn't name its classes, so its scores are taken to be for: {', '.join(names)}.")
    elif labels and (untaught := int(np.sum(truth < 0))):
        tell(f"{untaught:,} of the images are of classes that the model was never taught. They will be set aside.")
    mark = f"{data.fingerprint[:6]}-"  # so that no other set's patients get the same numbers
    others = {} if data.groups is None else {"group": np.char.add(mark, running_numbers(data.groups))}
    if (split := _split(data, model)) is not None:
        others["split"] = np.array(PARTS)[split]
    ids = data.names if data.names and len(set(data.names)) == len(data.y) else range(len(data.y))
    write_scores(
        target, scores, names, ids, labels, others | (_answers(setup, scores, names, options) if setup else {})
    )


def _answers(setup: setups.Setup, scores: np.ndarray, names: list[str], options: Options) -> dict[str, np.ndarray]:
    """Each row's answer, its risks, and under a limit on errors whether it goes to a person."""
    rows = np.arange(len(scores))
    run = Run(setup.name, setup.kind, Scored(rows, 0 * rows, scores))
    columns, marks = dict[str, np.ndarray](), dict[str, np.ndarray]()
    for index, name in enumerate(names) if setup.has_several else [(0, "")]:
        own, classes = (two_classes(run, index, 0 * rows), [f"no {name}", name]) if name else (run, names)
        own = with_decision(own, setup.decision(classes, Decision()))
        stated, marks[name] = with_its_risks(own), own.test.predicted
        risks = dict(zip(classes, as_stated(stated.test.scores, stated.kind).round(6).T, strict=True))
        columns |= {f"risk_{one}": risks[one] for one in ([name] if name else classes) if own.has_risks}
        if options.max_error:
            is_alone = confidence(own.test, own.kind).astype(np.float32) >= np.float32(own.decision.referral_threshold)
            columns[f"low_confidence {name}".strip()] = np.where(is_alone, "no", "yes")
    answers = as_lists(pd.DataFrame(marks)).to_numpy() if setup.has_several else np.array(names)[marks[""]]
    return {"predicted": answers} | columns


def _labels(data: Dataset) -> list[str]:
    if data.present is not None:
        return as_lists(pd.DataFrame(data.present, columns=data.scored)).tolist()
    return [data.class_names[label] for label in data.y]


def _split(data: Dataset, model: object) -> np.ndarray | None:
    """The data's own, in which any image that the model was trained on is no test image."""
    if not (preparation := preparation_of(model)) or not (is_seen := preparation.has_seen(data)).any():
        return data.split
    tell(f"The model was trained on {is_seen.sum():,} of these images, so they aren't marked as test images.")
    split = np.full(len(data.y), TEST) if data.split is None else data.split
    return np.where(is_seen & (split == TEST), TRAIN, split)


def _class_names(labels: list[str] | None, count: int) -> list[str]:
    """A model that doesn't know its classes' names is taken to follow the labels' order, as load_dataset does."""
    found = natsorted(set(labels or ()), alg=ns.IGNORECASE)
    return found if len(found) == count else [str(number) for number in range(count)]
