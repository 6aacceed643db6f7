"""Is A better than B? Paired comparisons. For `di` against `dr`, this is M1 on tomato and M2 on CIFAR-10."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from capsnb import checks
from capsnb.checks.record import QUESTIONS
from capsnb.drawing import (
    Where,
    captioned,
    colours,
    draw_by_model,
    draw_estimates,
    label,
    number_table,
    one_panel,
    styled,
)
from capsnb.evidence import Evidence, Run
from capsnb.methods import confusion, learning
from capsnb.metrics import Estimate, difference
from capsnb.metrics.estimate import ALPHA
from capsnb.metrics.intervals import paired_counts
from capsnb.metrics.retrained import spec_of
from capsnb.results import measured
from capsnb.results.models import area_differences, fold_spread
from capsnb.runtime.errors import choose
from capsnb.runtime.messages import each_in_words, number_of, option
from capsnb.selection import once, repeats_in_words, require, row_names
from capsnb.verdicts import Claim, Finding, judge, pick

STUDY, FROM_SCORES = "core", True
IMAGINED = 40  # test sets
MEASURES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "macro_f1": "macro F1", "mcc": "MCC"}
Pair = tuple[str, str]


def applies(study: Evidence) -> bool:
    return len(study.models) > 1 or study.folds is not None


def answer(study: Evidence) -> str:
    """Each model's accuracy, in a sentence."""
    return f"Accuracy is {each_in_words(confusion.table(study)['accuracy'].items(), '.1%')}."


def table(study: Evidence) -> pd.DataFrame:
    """Each pair's difference in accuracy: for these trained models, and with any known variance between seeds."""
    rows = {
        pair: {"difference": alone, "with_seeds": widened} for pair, (alone, widened) in _differences(study).items()
    }
    return number_table(rows, ["first", "second"], "The first model's accuracy minus the second's, with 95% intervals.")


def area_table(study: Evidence) -> pd.DataFrame:
    """Each pair's difference in ROC area. Its variance is DeLong's, with that between any seeds."""
    rows = {pair: {"difference": gap} for pair, gap in area_differences(study).items()}
    require(rows, "Comparing ROC areas needs two models that have scores")
    return number_table(rows, ["first", "second"], "The first model's ROC area minus the second's, with 95% intervals.")


def fold_table(study: Evidence) -> pd.DataFrame:
    """How each model's accuracy varies from fold to fold. Every other figure pools the folds."""
    require(study.folds is not None, "These scores are not from a cross-validation")
    rows = {name: fold_spread(study, name) for name in study.models}
    return number_table(rows, "model", "Accuracy from fold to fold. Folds share training data, so this is no interval.")


def seed_table(study: Evidence) -> pd.DataFrame:
    """How each model's accuracy varies from seed to seed."""
    models = study.core()
    narrow = [runs for runs in study.repeats() if len(models[runs[0].name]) == 1]
    copies = {f"{runs[0].name}, width {spec_of(runs[0]).model.width:g}": runs for runs in narrow}
    rows = {}
    for name, runs in (models | copies).items():
        seen = pd.Series([run.test.correct.mean() for run in runs])
        rows[name] = {"seeds": len(seen), "lowest": seen.min(), "highest": seen.max(), "standard_deviation": seen.std()}
    return number_table(
        rows,
        "model",
        "Accuracy from seed to seed. A model with one seed has no spread to show, and borrows that of any narrow",
        f"copies listed here. Train more seeds with {option('seeds')}.",
    )


def changed_checks(study: Evidence, pair: Pair | None = None) -> pd.DataFrame:
    """The checks whose status differs between an old and a new model. If there are just two, the first is the old."""
    old, new = _old_and_new(study, pair)
    found = {(check.id, check.model): check for check in reversed(checks.run_checks(study))}  # the gravest of each
    rows = [
        (question, before.status, after.status, after.headline)
        for id, question in QUESTIONS.items()
        if (before := found.get((id, old))) and (after := found.get((id, new))) and before.status != after.status
    ]
    frame = pd.DataFrame(rows, columns=["check", "before", "after", "now"])
    frame.attrs["caption"] = f"{number_of(len(rows), 'check')} changed from {old} to {new}."
    return frame


def changed_cases(study: Evidence, pair: Pair | None = None) -> pd.DataFrame:
    """The test rows that the new model broke, and then those that it mended. With seeds, most must agree."""
    old, new = (study.core()[name] for name in _old_and_new(study, pair))
    test, classes = old[0].test, np.array(study.classes, object)
    was, now = (np.mean([run.test.correct for run in runs], 0) for runs in (old, new))
    broken, mended = np.flatnonzero((was > 0.5) & (now < 0.5)), np.flatnonzero((was < 0.5) & (now > 0.5))
    at = np.r_[broken, mended]
    frame = pd.DataFrame({"change": ["broken"] * len(broken) + ["mended"] * len(mended)})
    frame["id"], frame["label"] = row_names(study, test.rows[at]), classes[test.labels[at]]
    frame["before"], frame["after"] = (classes[_usual_answers(runs, at)] for runs in (old, new))
    gained, lost = (f"{np.sum(one):,.1f}".removesuffix(".0") for one in ((1 - was) * now, was * (1 - now)))
    caption = (
        f"Going from {old[0].name} to {new[0].name} mends {gained} of the {len(was):,} test cases, and breaks {lost}."
    )
    if len(old) + len(new) > 2:
        caption += (
            f" That is the mean over seeds. Most seeds agree on {len(mended):,} and {len(broken):,}, which are listed."
        )
    frame.attrs["caption"] = caption
    return frame


def plot(study: Evidence, ax: Where = None, *, measure: str = "accuracy") -> Figure:
    """Each pair's difference in a `measure`. A model that stands alone is paired with the largest class."""
    return captioned(
        draw_differences(_differences(study, choose("measure", measure, MEASURES)), ax, MEASURES[measure]),
        "Paired 95% intervals, each taken alone. One that crosses 0 leaves the order open.",
        "There is only one model, so its rival always answers the largest class." if len(study.models) == 1 else "",
        title=f"Paired differences in {MEASURES[measure]}",
        of=study,
    )


def plot_models(study: Evidence, ax: Where = None) -> Figure:
    """Each model's accuracy, balanced accuracy and MCC."""
    titles = {key: confusion.MEASURES[key] for key in ("accuracy", "balanced_accuracy", "mcc")}
    overall = {name: measures.overall(*titles) for name, measures in measured(study).items()}
    return captioned(
        draw_by_model(overall, titles, ax=ax),
        "The mean over seeds, with a 95% interval for the choice of test images.",
        title="Accuracy, balanced accuracy and MCC",
        of=study,
    )


def plot_repeats(study: Evidence, ax: Where = None, *, pair: Pair | None = None, images: int = 1000) -> Figure:
    """What other test sets of this size might have shown about a pair of models, or else about the first pair."""
    rivals = _rivals(study)
    first, second = (rivals[choose("model", name, rivals)][0] for name in pair or list(rivals)[:2])
    return captioned(
        draw_repeats(first, second, images, ax),
        "Each line is one experiment's paired interval, and grey ones touch 0. The dotted line is the true difference.",
        "Four times the images halve the interval.",
        title="Imagined test sets",
        of=study,
    )


def pairs(study: Evidence) -> dict[str, Pair]:
    """The choices of `plot_repeats`."""
    return {f"{first} minus {second}": (first, second) for first, second in combinations(_rivals(study), 2)}


@once
def findings(study: Evidence) -> list[Finding]:
    """For each pair of models, whether the first is the more accurate."""
    models = study.core()
    # The order of the names sets each claim's direction, so it never depends on the results.
    ordered = list(combinations(sorted(models, key=lambda name: name != "di"), 2))
    if ("di" in models) != ("dr" in models):
        ordered.insert(0, ("di", "dr"))
    effect = partial(difference, borrowed=study.repeats())
    claims = [
        Claim(
            f"{a}-beats-{b}",
            f"{a} is more accurate than {b}",
            pick(models, a, b),
            effect,
            otherwise=f"{a} is less accurate than {b}",
            borrowed=repeats_in_words(study),
            paper=(a, b) == ("di", "dr") and bool(study.card.shape),
        )
        for a, b in ordered
    ]
    return judge(study, STUDY, claims)


@styled
def draw_differences(
    pairs: Mapping[Pair, tuple[Estimate, Estimate]], ax: Where = None, measure: str = "accuracy"
) -> Figure:
    """Each pair's difference: for the trained models, and with the variance between seeds if known."""
    panels, panel = one_panel(ax, height=1.4 + 0.45 * len(pairs))
    rows = np.arange(len(pairs))
    trained, widened = zip(*pairs.values(), strict=True)
    draw_estimates(panel, rows, trained, "#222222", "these trained models")
    if any(estimate.across_seeds for estimate in widened):
        draw_estimates(panel, rows + 0.25, widened, "#882255", "with the variance between seeds")
    panel.axvline(0, color="#888888", linewidth=1)
    panel.set_yticks(rows, [f"{label(a, 18)} − {label(b, 18)}" for a, b in pairs])
    panel.locator_params("x", nbins=8)
    panel.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}")
    panel.set(xlabel=f"Difference in {measure}, in points", ylim=(len(pairs) - 0.4, -0.5))
    panels.legend("outside upper right", ncols=2)
    return panels.figure


@styled
def draw_repeats(first: Run, second: Run, images: int, ax: Where = None) -> Figure:
    """The paired interval in imagined test sets of this size, each drawn from the real one."""
    gaps = first.test.correct.astype(int) - second.test.correct
    chances = np.bincount(gaps + 1, minlength=3) / len(gaps)
    losses, _, wins = np.random.default_rng(0).multinomial(images, chances, IMAGINED).T
    mean = 100 * (wins - losses) / images
    low, high = 100 * np.transpose([paired_counts(*split, images, ALPHA) for split in zip(wins, losses, strict=True)])
    ahead, behind = low > 0, high < 0
    tints = colours([first.name, second.name])
    shades = np.select([ahead, behind], [tints[first.name], tints[second.name]], "#c4c4c4")

    panels, panel = one_panel(ax, height=3.2)
    panel.vlines(range(1, IMAGINED + 1), low, high, colors=list(shades))
    panel.scatter(range(1, IMAGINED + 1), mean, s=12, c=shades)
    panel.axhline(0, color="#222222", linewidth=1)
    panel.axhline(100 * gaps.mean(), color="#222222", linewidth=1, linestyle=":")
    tally = f"{label(first.name, 16)} wins {ahead.sum()} times, {label(second.name, 16)} {behind.sum()}"
    panel.set_title(f"{tally}; {IMAGINED - (ahead | behind).sum()} are inconclusive")
    panel.set(xlabel=f"Imagined test sets of {images:,} images", ylabel="Difference in accuracy, in points")
    return panels.figure


def _old_and_new(study: Evidence, pair: Pair | None) -> Pair:
    require(pair or len(study.models) == 2, "This is for two models, or for a `pair` that you name")
    old, new = (choose("model", name, study.models) for name in pair or study.models)
    return old, new


def _usual_answers(runs: list[Run], places: np.ndarray) -> list[np.integer]:
    """The label where most seeds are right, and otherwise their commonest mistake."""
    said, labels = np.array([run.test.predicted[places] for run in runs]).T, runs[0].test.labels[places]
    wrong = (own[own != label] for own, label in zip(said, labels, strict=True))
    return [
        np.bincount(own).argmax() if 2 * len(own) > len(runs) else label
        for own, label in zip(wrong, labels, strict=True)
    ]


def _rivals(study: Evidence) -> dict[str, list[Run]]:
    if len(study.models) > 1:
        return study.core()
    guesser = learning.baseline(study)
    return study.core() | {guesser.name: [guesser]}


def _differences(study: Evidence, measure: str = "accuracy") -> dict[Pair, tuple[Estimate, Estimate]]:
    rivals, gap = _rivals(study), partial(difference, name=measure, borrowed=study.repeats())
    return {
        (a, b): (gap(rivals[a], rivals[b], seeds=False), gap(rivals[a], rivals[b])) for a, b in combinations(rivals, 2)
    }
