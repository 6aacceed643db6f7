"""A methods paragraph for a paper, written from the evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version

import numpy as np

import capsnb
from capsnb.evidence import TEST, TRAIN, VALIDATION, Card, Evidence, Run
from capsnb.kinds import IN_WORDS
from capsnb.metrics.holdout import source
from capsnb.metrics.resampling import RESAMPLES
from capsnb.specs import TrainSpec

_NAMES = {"python": "Python", "tensorflow": "TensorFlow", "jax": "JAX", "keras": "Keras", "numpy": "NumPy"}


def methods_paragraph(evidence: Evidence, study: str = "core") -> str:
    """Plain text that states the data, split, models, training, statistics and software of one study."""
    models = evidence.core() if study == "core" else _first_variants(evidence.runs(study))
    if not (runs := [run for seeds in models.values() for run in seeds]):
        return f"The {study} study applies to none of these models."
    sentences = [*_data(evidence.card, runs), *_models(models), *_statistics(models), *_software(runs)]
    if study != "core":
        sentences.append(f"This describes the first runs of the {study} study, whose chapter gives the others.")
    if not evidence.assessed:
        sentences.append("These runs only test the software, and are too short to support a finding.")
    return " ".join(sentences)


def _first_variants(runs: list[Run]) -> dict[str, list[Run]]:
    """For each model, the seeds of its first run."""
    variants: dict[tuple, list[Run]] = defaultdict(list)
    for run in runs:
        variants[run.name, run.spec and replace(run.spec, seed=0)].append(run)
    return {name: next(seeds for key, seeds in variants.items() if key[0] == name) for name, _ in variants}


def _data(card: Card, runs: list[Run]) -> Iterator[str]:
    train, validation, test = (int(np.sum(card.parts == part)) for part in (TRAIN, VALIDATION, TEST))
    if not card.shape:
        also = f", with {validation:,} validation rows" if validation else ""
        yield f"We evaluated saved predictions for {test:,} test rows in {len(card.classes)} classes{also}."
        return
    height, width, channels = card.shape
    images = f"{len(card.labels):,} {'grey' if channels == 1 else 'colour'} images of {height}×{width} pixels"
    yield f"We used the {card.name} data set: {images} in {len(card.classes)} classes."
    spec, scored = runs[0].spec, len(runs[0].test.labels)
    whole = ", keeping each group's images together" if card.split == "group" else ""
    if not any(run.history for run in runs):
        yield f"The results are for {scored:,} of them, which served as the test set."
    elif spec and spec.data.folds:
        yield (
            f"We used stratified {spec.data.folds}-fold cross-validation{whole}, with validation images held out of "
            f"each fold's training part, and pooled the predictions for {scored:,} test images."
        )
    else:
        yield f"A fixed split gave {train:,} training, {validation:,} validation and {test:,} test images{whole}."
        if scored != test:
            yield f"The results are for {scored:,} test images."


def _models(models: dict[str, list[Run]]) -> Iterator[str]:
    alike: dict[tuple[TrainSpec, str], list[str]] = defaultdict(list)
    for name, runs in models.items():
        run, spec = runs[0], runs[0].spec
        if spec is None:
            yield f"The table for {name} was read as {IN_WORDS[run.kind]}."
        elif spec.model.own and not run.history:
            yield f"The model {name} was supplied already trained, and was evaluated as it was."
        else:
            facts = ["a supplied architecture" if spec.model.own else f"width {spec.model.width:g}"]
            if not spec.model.own and run.kind == "lengths":
                facts.append(f"{spec.model.routings} routing iteration{'s' * (spec.model.routings > 1)}")
            if count := run.info.get("parameters"):
                facts.append(f"{count:,} parameters")
            seeds = f"seed{'s' * (len(runs) > 1)} {_joined(str(run.spec.seed) for run in runs if run.spec)}"
            alike[spec.training, seeds].append(f"{name} ({', '.join(facts)})")
    for (training, seeds), names in alike.items():
        epoch = f" of {training.images:,} images" if training.images else ""
        yield (
            f"We trained {_joined(names)} with {seeds}, using Adam at a learning rate of {training.learning_rate:g} "
            f"(multiplied by {training.decay:g} after each epoch) and batches of {training.batch}, for up to "
            f"{training.epochs} epoch{'s' * (training.epochs > 1)}{epoch}, with a patience of {training.patience}."
        )
    if alike:
        yield "The weights of the epoch with the best validation accuracy were kept. The test images selected nothing."


def _statistics(models: dict[str, list[Run]]) -> Iterator[str]:
    firsts = [runs[0] for runs in models.values()]
    grouped = firsts[0].test.groups is not None
    yield (
        "Intervals are 95%, by Clopper and Pearson's method. For all but plain rates of independent rows, they use "
        "an effective sample size (after Korn and Graubard), with variances from "
        f"{RESAMPLES:,} bootstrap resamples{' of whole groups' if grouped else ', stratified by class'}."
    )
    if any(len(runs) > 1 for runs in models.values()):
        yield "Values are means over seeds, and claims about an architecture add the variance between seeds."
    if scored := [run for run in firsts if run.kind != "labels"]:
        yield "ROC area and PR area (average precision) are one-against-rest, and macro-averaged."
        yield f"Temperatures and thresholds were chosen on {' or '.join(dict.fromkeys(map(source, scored)))}."
    if len(models) > 1:
        exact = not grouped and all(len(runs) == 1 for runs in models.values())
        test = ", by McNemar's exact test" if exact else ""
        yield f"Comparisons are paired on the same test set{test}, with Holm's correction within each family of claims."


def _software(runs: list[Run]) -> Iterator[str]:
    used = dict.fromkeys(
        f"{_NAMES.get(name, name)} {number}" for run in runs for name, number in run.info.get("versions", {}).items()
    )
    if used:
        yield f"The runs used {_joined(used)}."
    libraries = (f"{name} {version(name)}" for name in ("NumPy", "SciPy"))
    yield f"The analysis used capsnb {capsnb.__version__}, {_joined(libraries)}."


def _joined(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last
