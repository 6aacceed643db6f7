"""Learning curves and the accuracy paradox: did a model learn more than the class shares and its training images?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsnb import checks, results
from capsnb.checks.errors import at_which_threshold
from capsnb.drawing import Panels, Where, captioned, colours, draw_by_model, label, number_table, one_panel, styled
from capsnb.evidence import TEST, Card, Evidence, Run
from capsnb.metrics import Estimate, Measures
from capsnb.metrics.confusion import always
from capsnb.metrics.rates import Errors
from capsnb.metrics.resampling import average
from capsnb.results import unset
from capsnb.runtime.messages import each_in_words
from capsnb.selection import best_model, once, pick_class, require
from capsnb.verdicts import Finding

STUDY, FROM_SCORES = "core", True
MEASURES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro F1"}


def largest_class_run(card: Card, model: Run) -> Run:
    """The baseline that always answers the largest class outside the test set, or within it if that is all there is."""
    known = card.labels[card.parts != TEST]
    largest = int(np.bincount(known if len(known) else card.labels).argmax())
    return Run("largest class", "labels", always(largest, model.test))


def baseline(study: Evidence) -> Run:
    """That baseline, on the core study's test rows."""
    return largest_class_run(study.card, study.core()[study.models[0]][0])


def answer(study: Evidence) -> str:
    """The models' accuracy beside the baseline's, in a sentence."""
    *models, (_, trivial) = table(study)["accuracy"].items()
    return f"Always naming the largest class gets {trivial:.0%} right. Accuracy is {each_in_words(models, '.0%')}."


def table(study: Evidence) -> pd.DataFrame:
    """Each model's accuracy, balanced accuracy and macro F1, and those of always answering the largest class."""
    return number_table(_against_baseline(study), "model", "With 95% intervals.", headings=MEASURES)


def overfit_table(study: Evidence, model: str | None = None) -> pd.DataFrame:
    """The share of each class that a model finds among its training rows, and among its test rows."""
    runs = unset.compared(study)[model or best_model(study)].whole.runs
    trained = require([run.training for run in runs if run.training], "The answers on the training rows are unknown")
    parts = {"in training": Errors(trained), "in the test": Errors([run.test for run in runs])}
    rows = {
        name: {part: 1 - errors.missed(index).rate.value for part, errors in parts.items()}
        for index, name in enumerate(study.classes)
    }
    caption = f"The share of each class that {runs[0].name} finds."
    return number_table(
        rows, "class", caption, *at_which_threshold(study, runs[0]), formats=dict.fromkeys(parts, ".1%")
    )


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Each model beside the baseline: in accuracy, in balanced accuracy and in macro F1."""
    return captioned(
        draw_by_model(_against_baseline(study), MEASURES, ax=ax),
        f"The baseline always answers “{study.titles[baseline(study).test.predicted[0]]}”.",
        "Read each model from it, not from 0. A model whose accuracy is well above its balanced accuracy is",
        "leaning on the large classes. Lines are 95% intervals, and may be shorter than the dots.",
        title="Models beside the largest class",
        of=study,
    )


def plot_curves(study: Evidence, ax: Where = None) -> Figure:
    """The learning curves of the models that capsnb trained."""
    trained = _with_history(study)
    others = [name for name in study.models if name not in trained]
    return captioned(
        draw_curves(trained, ax),
        "One pair of lines for each seed. The large dot marks the weights that were kept. A widening gap between the",
        "lines is overfitting. If the validation loss is still falling at the end, longer training may help.",
        f"There is no training history for {', '.join(others)}." if others else "",
        title="Learning curves",
        of=study,
    )


def plot_mix(study: Evidence, ax: Where = None, *, common_class: str, share: float = 0.5) -> Figure:
    """Each model's accuracy if one class made up this share of the images."""
    index = pick_class(study.classes, common_class)
    return captioned(
        draw_mix(_sensitivities(study), index, study.titles[index], share, ax),
        "The other classes split the remaining images evenly. Where the dotted line passes a model's line,",
        "ignoring the image becomes more accurate than using that model.",
        title="Accuracy against class share",
        of=study,
    )


def hardest_classes(study: Evidence) -> list[str]:
    """The classes that have test images, starting with those that the models find least often."""
    found = np.sum(list(_sensitivities(study).values()), 0)
    return [study.classes[index] for index in np.argsort(found, kind="stable") if np.isfinite(found[index])]


@once
def findings(study: Evidence) -> list[Finding]:
    """The checks of whether each model beats a trivial answer, and has learned its training images by heart."""
    return checks.shown(study, "baseline", "overfit")


@styled
def draw_curves(models: Mapping[str, Sequence[Run]], ax: Where = None) -> Figure:
    """Accuracy and loss by epoch, with a row for each model, a line for each seed, and a dot on the kept epoch."""
    panels, tints = Panels(ax, len(models), 2, height=0.7 + 1.9 * len(models)), colours(models)
    for row, (name, runs) in zip(panels.grid, models.items(), strict=True):
        for panel, key in zip(row, ("accuracy", "loss"), strict=True):
            for run in runs:
                training, validation = run.history[key], run.history.get(f"val_{key}", [])
                kept = [run.info["best_epoch"]] if validation and "best_epoch" in run.info else []
                panel.plot(range(1, len(training) + 1), training, ".--", color=tints[name], alpha=0.6, markersize=3)
                panel.plot(range(1, len(validation) + 1), validation, "o-", color=tints[name], markevery=kept)
            panel.set(title=label(name), xlabel="Epoch", ylabel=key.capitalize())
            panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            panel.grid(True)
    panels.legend(
        "outside upper right", dict(zip(("training", "validation"), panels.axes[0].lines, strict=False)), ncols=2
    )
    return panels.figure


@styled
def draw_mix(sensitivities: Mapping[str, np.ndarray], index: int, name: str, share: float, ax: Where = None) -> Figure:
    """Each model's accuracy if one class made up `share` of the images, and the others split the rest evenly."""
    panels, panel = one_panel(ax, height=3.4)
    tints = colours(sensitivities)

    def line(title: str, others: float, own: float, color: str, style: str) -> None:
        accuracy = (1 - share) * others + share * own
        text = f"{title}: {accuracy:.1%}"
        panel.plot([0, share, 1], [others, accuracy, own], style, color=color, markevery=[1], label=text)

    for model, rates in sensitivities.items():
        line(label(model), float(average(np.delete(rates, index))), rates[index], tints[model], "o-")
    line("always this class", 0.0, 1.0, "black", "o:")
    panel.axvline(share, color="#bbbbbb", linewidth=1, zorder=0)
    panel.set(xlabel=f"Share of “{label(name)}” among the images", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1.03))
    panels.legend("outside right upper")
    return panels.figure


def _against_baseline(study: Evidence) -> dict[str, dict[str, Estimate]]:
    guesser = baseline(study)
    measured = results.measured(study) | {guesser.name: Measures([guesser])}
    return {name: measures.overall(*MEASURES) for name, measures in measured.items()}


def _with_history(study: Evidence) -> dict[str, list[Run]]:
    trained = {name: runs for name, runs in study.core().items() if all(run.history for run in runs)}
    return require(trained, f"Learning curves need a training history, and there is none for {', '.join(study.models)}")


def _sensitivities(study: Evidence) -> dict[str, np.ndarray]:
    return {
        name: np.array([rates["sensitivity"].value for rates in measures.by_class("sensitivity")])
        for name, measures in results.measured(study).items()
    }
