"""Class imbalance: Ferrarini et al.'s claims F8 to F10, then our control and correction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from capsnb.drawing import Panels, Where, captioned, class_labels, draw_by_model, number_table, styled
from capsnb.drawing.robustness import run_table
from capsnb.evidence import Evidence, Run, Scored
from capsnb.metrics import Estimate
from capsnb.metrics.comparison import total
from capsnb.metrics.confusion import Counts, confusion_matrix, measure
from capsnb.metrics.priors import corrected, fit_correction
from capsnb.metrics.retrained import spec_of
from capsnb.selection import failure_warnings, left_out_notes, once, pick_model, require, require_models
from capsnb.training.sampling import IMBALANCE
from capsnb.verdicts import Claim, Finding, judge
from capsnb.verdicts.networks import capsules_win_claim, networks_claim

STUDY, FROM_SCORES = "imbalance", False
Sets = dict[str, list[Run]]  # one model's runs by training set
# Differences in MCC between two training sets
GAPS = {
    "Gap": ("balanced", "imbalanced"),
    "Its part from size": ("balanced", "control"),
    "Its part from skew": ("control", "imbalanced"),
    "Won by correcting": ("corrected", "imbalanced"),
}


def by_training_set(runs: Sequence[Run]) -> dict[str, Sets]:
    """The study's runs by model and training set. "corrected" holds the imbalanced ones, corrected."""
    models: dict[str, Sets] = {}
    for run in runs:
        models.setdefault(run.name, {}).setdefault(spec_of(run).data.sampling, []).append(run)
    return {name: sets | {"corrected": list(map(corrected, sets["imbalanced"]))} for name, sets in models.items()}


def models(study: Evidence) -> dict[str, Sets]:
    """The same for a study, which must have one model that could be retrained."""
    return require(_models(study), "The imbalance study needs a network to retrain", study.left_out(STUDY))


def over_represented(sets: Sets) -> np.ndarray:
    """The mask of the classes that the imbalanced set favours."""
    counts = np.array(sets["imbalanced"][0].info["train_counts"])
    return counts > counts.min()


def mcc_draws(runs: Sequence[Run]) -> np.ndarray:
    """Each seed's draws of the Matthews correlation coefficient."""
    return np.array([Counts.drawn(run.test).overall()["mcc"] for run in runs])


def share_predicted(runs: Sequence[Run], classes: np.ndarray) -> np.ndarray:
    """Each seed's draws of the share of its answers that name one of these classes."""
    called = np.array([Counts.drawn(run.test).called for run in runs])
    return called[..., classes].sum(-1) / called.sum(-1)


def applies(study: Evidence) -> bool:
    return bool(study.runs(STUDY))


def answer(study: Evidence) -> str:
    """The models' mean MCC on each training set, in words."""
    mcc = table(study).mean()
    return (
        f"On average, the networks have an MCC of {mcc['balanced']:.2f} after balanced training, and "
        f"{mcc['imbalanced']:.2f} after imbalanced. Corrected with no more training, they have {mcc['corrected']:.2f}."
    )


def table(study: Evidence) -> pd.DataFrame:
    """Each model's MCC after balanced, imbalanced and control training, and after the correction."""
    rows = {
        name: {how: total(draws, on=_test(sets)).within(-1, 1) for how, draws in _mcc(study)[name].items()}
        for name, sets in models(study).items()
    }
    return number_table(rows, "model", "MCC, with 95% intervals. The last column is the imbalanced model, corrected.")


def count_table(study: Evidence) -> pd.DataFrame:
    """The images of each class in each training set, and held out."""
    sets = next(iter(models(study).values()))
    skewed, classes = sets["imbalanced"][0], _classes(study, sets)
    assert skewed.validation is not None
    counts = {how: sets[how][0].info["train_counts"] for how in IMBALANCE}
    counts["validation, imbalanced"] = np.bincount(skewed.validation.labels, minlength=len(classes))
    counts["test"] = np.bincount(skewed.test.labels)
    rows = {name: {part: counts[part][place] for part in counts} for place, name in enumerate(classes)}
    rows["all classes"] = {part: sum(counts[part]) for part in counts}
    return number_table(rows, "class", "Images in each training set, and held out.")


def model_table(study: Evidence) -> pd.DataFrame:
    """Each model's size and schedule."""
    runs = [run for sets in models(study).values() for how in IMBALANCE for run in sets[how]]
    caption = f"The models, trained on {study.card.name}."
    return run_table(runs, caption, *left_out_notes(study.left_out(STUDY)), warnings=failure_warnings(runs))


def share_table(study: Evidence) -> pd.DataFrame:
    """The share of each model's answers that name an over-represented class, and its correction's strength."""
    rows = {}
    for name, sets in models(study).items():
        common, first = over_represented(sets), sets["imbalanced"][0]
        assert first.validation is not None
        _, strength = fit_correction(first.validation, first.kind, first.info["train_counts"])
        drawn = {how: share_predicted(runs, common) for how, runs in sets.items() if how != "control"}
        shares = {how: total(draws, on=_test(sets)).within(0, 1) for how, draws in drawn.items()}
        rows[name] = shares | {"fitted_strength": strength}
    return number_table(
        rows,
        "model",
        f"The share of answers that name an over-represented class. Their fair share is {common.mean():.3f}.",
        "The strength is the first seed's.",
        formats={"fitted_strength": ".1f"},
    )


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Each model's gap in MCC, its parts from size and from skew, and what the correction wins back."""
    mcc = _mcc(study)
    gaps = {
        name: {title: total(mcc[name][a] - mcc[name][b], on=_test(sets)) for title, (a, b) in GAPS.items()}
        for name, sets in models(study).items()
    }
    return captioned(
        draw_gaps(gaps, ax),
        "Differences in MCC, with 95% intervals. The part from size is balanced minus control, and from skew",
        "control minus imbalanced. They add up to the gap. An interval that crosses 0 leaves the sign open.",
        title="Loss to class imbalance",
        of=study,
    )


def plot_matrices(study: Evidence, ax: Where = None, *, model: str | None = None) -> Figure:
    """A model's confusion matrices after balanced and imbalanced training. The paper shows those of `vcapst`."""
    model, sets = _one_model(study, model or ("vcapst" if "vcapst" in models(study) else None))
    panels = {how: sets[how] for how in ("balanced", "imbalanced")}
    return captioned(
        draw_matrices(panels, _classes(study, sets), over_represented(sets), ax),
        f"Confusion matrices of {model}, in per cent of each true class, numbered from 2% up. Bars show how often",
        "each class is the answer, and the dotted line a fair share. The ▲ columns are",
        "the over-represented classes.",
        title=f"Confusion matrices under imbalance, for {model}",
        of=study,
    )


def plot_correction(study: Evidence, ax: Where = None, *, model: str | None = None, strength: float = 1) -> Figure:
    """An imbalanced model's confusion matrix, before and after a correction of this strength."""
    _, sets = _one_model(study, model)
    skewed = sets["imbalanced"]
    panels = {"imbalanced": skewed, f"at strength {strength:g}": [corrected(run, strength) for run in skewed]}
    return captioned(
        draw_matrices(panels, _classes(study, sets), over_represented(sets), ax),
        "The imbalanced model, before and after the correction. This is the test set, so the best strength that you",
        "find here flatters the model. The findings use the one fitted on validation images.",
        title="Correction for class shares",
        of=study,
    )


@once
def findings(study: Evidence) -> list[Finding]:
    """F8 to F10, and whether capsules win, skew costs more than size explains, and the correction helps."""
    found, mcc = _models(study), _mcc(study)

    def score(name: str, how: str) -> np.ndarray:
        return mcc[name][how]

    def favour(name: str, how: str) -> np.ndarray:
        return share_predicted(found[name][how], over_represented(found[name]))

    def on_average(
        id: str, text: str, sets: tuple[str, str], measure: str, term: Callable = score, **options: Any
    ) -> Claim:
        def effect(names: list[str]) -> Estimate:
            gaps = [(term(name, sets[0]) - term(name, sets[1])) / len(names) for name in names]
            return total(*gaps, on=_test(found[names[0]]))

        return networks_claim(
            id, text, _runs_on(found, sets), effect, measure=f"averaged over networks, {measure}", **options
        )

    cases = {how: {name: (found[name][how], mcc[name][how]) for name in found} for how in GAPS["Gap"]}
    capsules_win = "Capsule networks beat the CNN's MCC in most cases, balanced or not"
    claims = [
        on_average(
            "F8",
            "Over-represented classes are predicted more often",
            ("imbalanced", "balanced"),
            "the rise in their share of the answers",
            favour,
            paper=True,
        ),
        _extreme_gap_claim(study, "F9", "vcapst", "smallest"),
        _extreme_gap_claim(study, "F10", "capsem", "largest"),
        capsules_win_claim("F11-imbalance", capsules_win, cases, paper=True, rivals=True),
        on_average(
            "skew-costs",
            "Skew costs more than the set's size explains",
            ("control", "imbalanced"),
            "the control's lead in MCC",
        ),
        on_average(
            "correction-helps", "Correcting for class shares raises MCC", ("corrected", "imbalanced"), "the gain"
        ),
    ]
    return judge(study, STUDY, claims)


def draw_gaps(models: Mapping[str, Mapping[str, Estimate]], ax: Where = None) -> Figure:
    """A panel for each of the models' differences, all on one scale."""
    titles = {title: title for title in next(iter(models.values()))}
    return draw_by_model(models, titles, one_scale=True, ax=ax, zero=True)


@styled
def draw_matrices(
    panels: Mapping[str, Sequence[Run]], classes: Sequence[str], common: np.ndarray, ax: Where = None
) -> Figure:
    """A matrix for each title, pooled over seeds, under its column totals. `common` masks the favoured classes."""
    names = [f"{name} ▲" if marked else name for name, marked in zip(class_labels(classes, 14), common, strict=True)]
    places, long = np.arange(len(classes)), max(map(len, names)) > 4
    layout = {"height": 5.6 if long else 4.6, "height_ratios": [1, 3], "sharex": True, "sharey": "row"}
    drawn = Panels(ax, 2, len(panels), main=2 * len(panels) - 1, **layout)
    for (above, below), (title, runs) in zip(drawn.grid.T, panels.items(), strict=True):
        counts = np.sum([confusion_matrix(run.test.labels, run.test.predicted, len(classes)) for run in runs], 0)
        above.bar(places, 100 * counts.sum(0) / counts.sum(), color=np.where(common, "#882255", "#aaaaaa"))
        above.axhline(100 / len(classes), color="#222222", linewidth=1, linestyle=":")
        score = np.mean([measure(run.test, "mcc") for run in runs])
        above.set_title(f"{title}\nMCC {'undefined' if np.isnan(score) else format(score, '.3f')}")
        _draw_shares(below, 100 * counts / counts.sum(1, keepdims=True))
        below.set_xticks(places, names, rotation=90 if long else 0, fontsize=8)
        below.set_yticks(places, names, fontsize=8)
        below.set_xlabel("Predicted class")
    drawn.grid[0, 0].set_ylabel("% of answers")
    drawn.grid[1, 0].set_ylabel("True class")
    return drawn.figure


def _draw_shares(ax: Axes, shares: np.ndarray) -> None:
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10, aspect="auto")
    for row, column in np.argwhere(shares >= 2):
        ink = "white" if shares[row, column] > 40 else "black"
        ax.text(column, row, f"{shares[row, column]:.0f}", color=ink, ha="center", va="center", size=7, in_layout=False)


@once
def _models(study: Evidence) -> dict[str, Sets]:
    require_models(study, "The imbalance study")
    return by_training_set(study.runs(STUDY))


@once
def _mcc(study: Evidence) -> dict[str, dict[str, np.ndarray]]:
    return {name: {how: mcc_draws(runs) for how, runs in sets.items()} for name, sets in _models(study).items()}


def _one_model(study: Evidence, model: str | None) -> tuple[str, Sets]:
    model = pick_model(study, models(study), model, "The imbalance study has no runs of {model}.")
    return model, models(study)[model]


def _classes(study: Evidence, sets: Sets) -> list[str]:
    """The study's classes that these runs tell apart."""
    return [study.classes[index] for index in sets["balanced"][0].info["classes"]]


def _test(sets: Sets) -> Scored:
    """The rows that every run of the study is tested on."""
    return sets["balanced"][0].test


def _runs_on(found: Mapping[str, Sets], training_sets: Sequence[str]) -> dict[str, list[Run]]:
    return {name: [run for how in training_sets for run in sets[how]] for name, sets in found.items()}


def _extreme_gap_claim(study: Evidence, id: str, name: str, extreme: str) -> Claim:
    """That one network has the "smallest" or the "largest" gap."""
    sign = 1 if extreme == "largest" else -1
    gap = {model: sign * (mcc["balanced"] - mcc["imbalanced"]) for model, mcc in _mcc(study).items()}

    def margin(other: str) -> Estimate:
        return total(gap[name], -gap[other], on=_test(_models(study)[name]))

    return networks_claim(
        id,
        f"{name} has the {extreme} gap in MCC between balanced and imbalanced training",
        _runs_on(_models(study), GAPS["Gap"]),
        lambda others: {f"the comparison with {other}": margin(other) for other in others},
        needs=[name],
        lacking="another network that learned",
        measure="its margin over the strongest rival for that place",
        paper=True,
        rivals=True,
    )
