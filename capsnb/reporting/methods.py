"""A methods paragraph for a paper, written from the evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from capsnb import layouts
from capsnb.data.kinds import IN_WORDS
from capsnb.evidence import TEST, TRAIN, VALIDATION, Card, Evidence, Run
from capsnb.methods import subgroups
from capsnb.metrics.resampling import RESAMPLES, has_validation, source
from capsnb.results.models import referrals
from capsnb.runtime.messages import joined, number_of, plural
from capsnb.runtime.settings import VERSION
from capsnb.selection import (
    any_finding,
    best_model,
    chooser_of_the_best,
    has_only_copies_as_groups,
    questions,
    rule_in_words,
)
from capsnb.specs import AnyModel, ModelSpec, RunSpec, TrainSpec
from capsnb.training.budget import AUGMENTED_COPIES
from capsnb.training.sampling import CAPTURE

_NAMES = {"python": "Python", "tensorflow": "TensorFlow", "jax": "JAX", "keras": "Keras", "numpy": "NumPy"}
_NAMES |= {"torch": "PyTorch"}


def methods_paragraph(evidence: Evidence, study: str = "core") -> str:
    """Plain text that states the data, split, models, training, statistics and software of one study."""
    whole, evidence = evidence, any_finding(evidence)
    models = evidence.core() if study == "core" else _first_variants(evidence.runs(study))
    if not (runs := [run for seeds in models.values() for run in seeds]):
        return f"The {study} study applies to none of these models."
    kinds = number_of(len(whole.by_finding()), "finding") if whole.by_finding() else f"{len(whole.classes)} classes"
    sentences = [*_data(whole.card, runs, kinds), *_left_out(whole.card)]
    if not whole.card.shape and whole.folds is not None:
        sentences.append(f"They were pooled from the {len(set(whole.folds) - {''})} folds of a cross-validation.")
    if (leaked := _leaked(whole.card)) and not whole.options.folds:
        sentences.append(f"Of the test cases, {leaked:,} shared a copy or a patient with another part of the split.")
    sentences += _models(models)
    if whole.by_finding():
        sentences.append(
            "Each finding was a question of two classes, under one Bonferroni correction for their number."
        )
    sentences += [
        *_statistics(models, bool(whole.by_finding())),
        *([*_checks(evidence), *_choices(whole)] if study == "core" else ()),
    ]
    sentences += _software(runs)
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


def _data(card: Card, runs: list[Run], kinds: str) -> Iterator[str]:
    train, validation, test = (int(np.sum(card.parts == part)) for part in (TRAIN, VALIDATION, TEST))
    if not card.shape:
        also = f", with {validation:,} validation rows" if validation else ""
        yield f"We evaluated saved predictions for {test:,} test rows in {kinds}{also}."
        return
    height, width, channels = card.shape
    images = f"{len(card.labels):,} {'grey' if channels == 1 else 'colour'} images of {height}×{width} pixels"
    yield f"We used the {card.name} data set: {images} in {kinds}."
    if original := card.audit.get("original_size"):
        yield f"They were shrunk to that size, by bilinear resampling, from a median of {original[0]}×{original[1]}."
    origin = ", read from the originals" if original else ""
    for run in {run.name: run for run in runs}.values():
        seen = tuple(run.info.get("image_shape", card.shape))
        if seen[:2] != (height, width) and run.spec and run.spec.data.sampling not in CAPTURE:
            yield f"{run.name} saw them at {seen[0]}×{seen[1]} instead{origin}."
    spec, scored = runs[0].spec, len(runs[0].test.labels)
    whole = ", keeping each group's images together" if card.split == "group" and not _leaked(card) else ""
    if not any(run.is_trained_here for run in runs):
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


def _leaked(card: Card) -> int:
    return 0 if card.leaked is None else len(card.leaked)


def _left_out(card: Card) -> Iterator[str]:
    if skipped := len(card.audit.get("skipped", ())):
        yield f"We left out {skipped:,} more {plural('file', skipped)} as unlabelled, unreadable or alone in a class."


def _design(model: AnyModel) -> str:
    if model.own:
        return "a supplied architecture"
    if backbone := layouts.backbone(model):
        head = "routed capsules" if layouts.has_capsules(model) else "a linear layer"
        return f"{head} on the frozen features of {layouts.BACKBONES[backbone].hub_name}"
    return f"width {model.width:g}"


def _losses(models: list[AnyModel]) -> Iterator[str]:
    by_loss: dict[str, list[str]] = defaultdict(list)
    for model in (model for model in models if isinstance(model, ModelSpec)):
        layout = layouts.stages(model, 2)
        loss = {"softmax": "cross-entropy", "em": "the spread loss"}.get(layout[-1].kind, "the margin loss")
        if layouts.has_decoder(layout):
            loss += ", plus 0.0005 times a decoder's squared error"
        by_loss[loss].append(model.name)
    for loss, names in by_loss.items():
        yield f"The loss of {joined(names)} was {loss}."
    if by_loss:
        yield "Their trained convolutions and dense layers started from Glorot's uniform weights."


def _steering(specs: list[RunSpec]) -> Iterator[str]:
    if narrow := sorted({spec.model.width for spec in specs if spec.model.width < 1}):
        yield (
            f"The networks of width {narrow[0]:g} are narrow: they have that share of the full "
            "numbers of filters and of any capsule types, so they may be less accurate than at full width."
        )
    if specs[0].training.augment:
        yield (
            "Training images were augmented at random: turned by up to 15°, enlarged by up to 30%, moved by up to 7%, "
            "and changed in brightness, contrast and colour by up to 30%."
        )
        if any(layouts.backbone(spec.model) for spec in specs):
            yield f"A frozen backbone saw {AUGMENTED_COPIES} such copies of each."
    elif shifted := [spec for spec in specs if spec.training.shift]:
        names, most = joined(spec.model.name for spec in shifted), shifted[0].training.shift
        yield f"The only augmentation was to move the images of {names} at random, by up to {most:.0%} of the side."
    else:
        yield "No augmentation was used."
    if specs[0].training.class_weights:
        yield "Class weights gave every class the same weight in the loss and in the validation accuracy."
    else:
        yield "No class weights were used."


def _checks(evidence: Evidence) -> Iterator[str]:
    if names := list(subgroups.columns(evidence)):
        chosen = "named beforehand" if evidence.options.by else "all that the table had"
        yield (
            f"Subgroups came from {joined(names)} ({chosen}). In each, every class's misses and false alarms "
            "were compared with those of the other test rows, with Bonferroni's correction for their number."
        )
    for name, external in evidence.external().items():
        rows = len(next(iter(external.models.values()))[0].test.labels)
        yield f"We also tested on {rows:,} cases from {name}, with classes matched by name and nothing refitted."
        yield from external.notes
    if (groups := next(iter(evidence.core().values()))[0].test.groups) is not None:
        units = "originals, with their copies" if has_only_copies_as_groups(evidence) else "patients or other groups"
        yield f"The test set held {len(np.unique(groups)):,} {units}."


def _choices(study: Evidence) -> Iterator[str]:
    """How scores became answers, and which rows chose what."""
    each, asked = questions(study), study.options
    firsts = [runs[0] for own in each for runs in own.core().values()]
    yield rule_in_words(study)
    if asked.threshold:
        given = (
            joined(finding for finding, own in study.by_finding().items() if own.options.threshold)
            if len(each) > 1
            else ""
        )
        yield (
            "The threshold was given beforehand."
            if len(each) == 1
            else f"Thresholds were given beforehand for {given}."
        )
    if any(run.is_unset for run in firsts):
        yield (
            "Where no threshold was chosen, the checks judged the ROC area, and compared subgroups and sources at the "
            "lower of two thresholds on the test rows: that which found 90%, and that of equal errors."
        )
    if asked.setup:
        yield "Thresholds and the map from scores to risks were frozen beforehand, on earlier rows."
    if any(run.decision.chosen_on for run in firsts):
        yield "A chosen threshold was the highest that reached its sensitivity, with one more case counted as missed."
    on_test = ["the threshold"] if any(run.is_tested_where_chosen for run in firsts) else []
    if on_test:
        yield "The test rows met that target by construction, and their intervals allow for the choice of threshold."
    if points := [point for own in each for point in referrals(own).values()]:
        limit = f"{100 * points[0].target:g}%"
        yield f"The referral threshold was the lowest that kept the errors, and one more, within {limit}."
        on_test += ["the referral threshold"] if any(point.chosen_on == "test" for point in points) else []
    if len(study.models) > 1:
        yield f"The best model, {best_model(study)}, was chosen on the {chooser_of_the_best(study)} rows."
        on_test += ["the best model"] if chooser_of_the_best(study) == "test" else []
    if on_test and on_test != ["the best model"]:
        yield f"So the test rows chose {joined(on_test)}."
    elif not on_test and all(map(has_validation, firsts)):
        yield f"The test rows chose nothing{' else' * any(run.is_unset for run in firsts)}."


def _models(models: dict[str, list[Run]]) -> Iterator[str]:
    alike: dict[tuple[TrainSpec, str], list[str]] = defaultdict(list)
    for name, runs in models.items():
        run, spec = runs[0], runs[0].spec
        if spec is None:
            trained = f", from {len(runs)} training seeds" if len(runs) > 1 else ""
            yield f"The table for {name} was read as {IN_WORDS[run.kind]}{trained}."
        elif spec.model.is_fitted:
            size = f", and has {run.info['parameters']:,} parameters" if "parameters" in run.info else ""
            yield f"The model {name} was trained by our own code with {number_of(len(runs), 'seed')}{size}."
        elif spec.model.pretrained:
            yield f"The model {name} was supplied already trained, and was evaluated as it was."
        else:
            facts = [_design(spec.model)]
            if not spec.model.own and layouts.routing(name):
                facts.append(number_of(spec.model.routings, "routing iteration"))
            if count := run.info.get("parameters"):
                facts.append(f"{count:,} parameters")
            seeds = f"{plural('seed', len(runs))} {joined(str(run.spec.seed) for run in runs if run.spec)}"
            alike[spec.training, seeds].append(f"{name} ({', '.join(facts)})")
    for (training, seeds), names in alike.items():
        yield (
            f"We trained {joined(names)} with {seeds}, using Adam at a learning rate of {training.learning_rate:g} "
            f"(multiplied by {training.decay:g} after each epoch) and batches of {training.batch}."
        )
        if training.weight_decay:
            yield f"Matrices and kernels had a decoupled weight decay (as in AdamW) of {training.weight_decay:g}."
        yield _length(training)
    if alike:
        yield from _steering([runs[0].spec for runs in models.values() if runs[0].spec and runs[0].history])
        yield from _losses([runs[0].spec.model for runs in models.values() if runs[0].spec and runs[0].history])


def _length(training: TrainSpec) -> str:
    epochs = number_of(training.epochs, "epoch") + (f" of {training.images:,} images" if training.images else "")
    if training.keeps_last:
        return f"Training ran for {epochs}, and the last epoch's weights were kept."
    length = f"up to {epochs}, with a patience of {training.patience}"
    length = length if training.epochs > training.patience + 1 else epochs  # a shorter run can't stop early
    return f"Training ran for {length}, and the weights of the epoch with the best validation accuracy were kept."


def _statistics(models: dict[str, list[Run]], has_findings: bool) -> Iterator[str]:
    firsts = [runs[0] for runs in models.values()]
    grouped = firsts[0].test.groups is not None
    yield (
        "Intervals are 95%, by Clopper and Pearson's method. For all but plain rates of independent rows, they use "
        "an effective sample size (after Korn and Graubard). Where no formula gives a variance, as for MCC, it "
        f"comes from {RESAMPLES:,} bootstrap resamples of "
        f"{'whole groups' if grouped else 'the test rows'}."
    )
    if any(len(runs) > 1 for runs in models.values()):
        yield "Values are means over seeds, and claims about an architecture add the variance between seeds."
    if scored := [run for run in firsts if run.kind != "labels"]:
        name = scored[0].decision.name if scored[0].test.scores.shape[1] == 2 else None
        averaged = "ROC area and PR area (average precision) are one-against-rest, and macro-averaged."
        yield (
            f"The PR area is the average precision of {'each finding' if has_findings else f'“{name}”'}."
            if name
            else averaged
        )
        yield "The variance of a ROC area is DeLong's."
    if scaled := [run for run in firsts if run.has_risks]:
        yield f"Temperatures were fitted on {' or '.join(dict.fromkeys(map(source, scaled)))}."
    if len(models) > 1:
        exact = not (grouped or has_findings) and all(len(runs) == 1 for runs in models.values())
        test = ", by McNemar's exact test" if exact else ""
        yield f"Comparisons are paired on the same test set{test}, with Holm's correction within each family of claims."


def _software(runs: list[Run]) -> Iterator[str]:
    used = dict.fromkeys(
        f"{_NAMES.get(name, name)} {number}" for run in runs for name, number in run.info.get("versions", {}).items()
    )
    if used:
        yield f"The runs used {joined(used)}."
    libraries = (f"{name} {version(name)}" for name in ("NumPy", "SciPy"))
    yield f"The analysis used capsnb {VERSION}, {joined(libraries)}."
