"""Routing: does accuracy peak at three iterations, and do more overfit (M3)? And does routing do anything here?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from capsnb.drawing import Panels, Where, captioned, class_ticks, colours, label, number_table, styled
from capsnb.evidence import Choice, Evidence, Probe, Run, Scored
from capsnb.metrics import Estimate, mean_interval
from capsnb.metrics.estimate import lowest
from capsnb.metrics.retrained import (
    accuracy_lost,
    difference_of_runs,
    mean_over_runs,
    probed_rows,
    repeats_to_borrow_from,
    share_of_rows,
    spec_of,
    training_gap,
    with_shared_seeds,
)
from capsnb.runtime.messages import each_in_words
from capsnb.selection import failure_warnings, left_out_notes, once, pick_model, require, require_models
from capsnb.specs import OwnModel
from capsnb.verdicts import Claim, Finding, judge

STUDY, FROM_SCORES = "routing", False
REPLACEMENTS = ("uniform", "random", "swapped")
DEAD = 0.05  # a capsule that never reaches this length
ByCount = dict[str, dict[int, Estimate]]  # for each model and number of iterations


def by_iterations(evidence: Evidence) -> dict[str, dict[int, list[Run]]]:
    """Each model's runs for each number of iterations."""
    models: dict[str, dict[int, list[Run]]] = {}
    for run in evidence.runs(STUDY):
        if isinstance(model := spec_of(run).model, OwnModel) and model.origin not in ("routed", "swept"):
            continue  # which was only probed
        models.setdefault(run.name, {}).setdefault(spec_of(run).model.routings, []).append(run)
    return models


def applies(study: Evidence) -> bool:
    return bool(by_iterations(study) or study.probes("routing", STUDY))


def answer(study: Evidence) -> str:
    """Accuracy with no routing and with the usual three iterations, in words."""
    if not by_iterations(study):
        changed = replacement_table(study)["predictions_changed"].xs("uniform", level="couplings")
        return f"With uniform couplings, the share of answers that change is {each_in_words(changed.items(), '.1%')}."
    accuracies = table(study)["accuracy"]
    none, usual = (each_in_words(accuracies.xs(count, level="iterations").items(), ".1%") for count in (1, 3))
    return f"With one iteration, which is no routing at all, accuracy is {none}. With three, it is {usual}."


def table(study: Evidence) -> pd.DataFrame:
    """Test accuracy, and training less validation accuracy, after retraining with each number of iterations."""
    accuracies, gaps = _retrained(study)
    rows = {
        (name, count): {"accuracy": accuracy, "training_gap": gaps[name][count]}
        for name in accuracies
        for count, accuracy in accuracies[name].items()
    }
    caption = "Each row is a number of routing iterations. The 95% intervals are for the choice of images."
    return number_table(rows, ["model", "iterations"], caption)


def replacement_table(study: Evidence) -> pd.DataFrame:
    """What changes when a trained network's couplings are made uniform, random or those of another image."""
    rows = {}
    for name, (seen, probe) in _opened(study).items():
        for kind in REPLACEMENTS:
            predicted = probe.arrays[kind]
            rows[name, kind] = {
                "images": len(seen.rows),
                "predictions_changed": share_of_rows(predicted != seen.predicted, seen),
                "accuracy_lost": accuracy_lost(seen.predicted, predicted, seen),
            }
    return number_table(
        rows,
        ["model", "couplings"],
        "With 95% intervals. If uniform or random couplings lose nothing, the votes alone carry the answer.",
        "If swapped ones lose more than uniform ones, the couplings carry something about their own image.",
        formats={"predictions_changed": ".1%", "accuracy_lost": ".1%"},
    )


def capsule_table(study: Evidence) -> pd.DataFrame:
    """Each layer's share of dead capsules, and the entropy and variation of the couplings into it."""
    rows: dict[tuple[str, str], dict] = {}
    for name, (seen, probe) in _opened(study).items():
        for layer in ("primary", *probe.info["layers"]):
            longest = probe.arrays.get(f"longest_{layer}")
            rows[name, layer] = {} if longest is None else {"capsules": len(longest), "dead": np.mean(longest < DEAD)}
        for place, layer in enumerate(probe.info["layers"]):
            rows[name, layer]["entropy"] = _mean(probe.arrays["entropy"][:, place, : _own_count(probe)][:, -1], seen)
            rows[name, layer]["variation"] = _mean(probe.arrays["variation"][:, place], seen)
    return number_table(
        rows,
        ["model", "layer"],
        "Entropy and variation are for the couplings into each layer, at the network's last iteration.",
        "Entropy near 1 and variation near 0 mean that the average child is hardly routed.",
        formats={"dead": ".1%"},
    )


def plot(study: Evidence, ax: Where = None) -> Figure:
    """Accuracy and overfitting against the number of iterations that each network was trained with."""
    accuracies, gaps = _retrained(study)
    return captioned(
        draw_sweeps({"Test accuracy, %": accuracies, "Training less validation, points": gaps}, ax),
        "Each dot is trained afresh, and leaves out a failed seed if another learned.",
        "Bands are 95% intervals for the choice of images.",
        "The dotted line marks the usual three iterations.",
        *left_out_notes(study.left_out(STUDY), of="some or all of this chapter"),
        title="Accuracy against routing iterations",
        warnings=failure_warnings(study.runs(STUDY)),
        of=study,
    )


def plot_rerouted(study: Evidence, ax: Where = None) -> Figure:
    """The trained network, run with other numbers of iterations than its own."""
    right: ByCount = defaultdict(dict)
    changed: ByCount = defaultdict(dict)
    entropy: ByCount = defaultdict(dict)
    for name, (seen, probe) in _opened(study).items():
        for place, predicted in enumerate(probe.arrays["iterations"].T):
            right[name][place + 1] = share_of_rows(predicted == seen.labels, seen)
            changed[name][place + 1] = share_of_rows(predicted != seen.predicted, seen)
            entropy[name][place + 1] = _mean(probe.arrays["entropy"][:, -1, place], seen)
    rates = {"Accuracy, %": right, "Predictions changed, %": changed, "Entropy, % of an even split": entropy}
    return captioned(
        draw_sweeps(rates, ax, {_own_count(probe) for _, probe in _opened(study).values()}),
        "The same weights throughout, and a dotted line at the network's own number of iterations.",
        "Entropy is that of the couplings to the class capsules.",
        "If it falls while few predictions change, routing is busy but decides little.",
        title="Accuracy with the routing changed",
        of=study,
    )


def plot_couplings(
    study: Evidence, ax: Where = None, *, model: str | None = None, example: int = 0, iteration: int = 3
) -> Figure:
    """One stored example's couplings and class lengths, at one iteration."""
    opened = _opened(study)
    _, probe = opened[pick_model(study, opened, model, "{model} has no dynamic routing that can be opened up.")]
    shares, lengths, row = (probe.arrays[key][example] for key in ("couplings", "lengths", "examples"))
    images = study.images([row])
    image = None if images is None else images[0]
    return captioned(
        draw_couplings(shares, lengths, min(iteration, len(shares)), study.titles, study.card.labels[row], image, ax),
        "Each row is one child, and sums to 1. White is an even split, purple is more and orange less.",
        "The true class is green.",
        title="Coupling coefficients",
        of=study,
    )


def examples(study: Evidence) -> dict[str, Choice]:
    """The choices of `plot_couplings`."""
    choices = {}
    for place in (0, -1, 1, -2, 2, 3):  # the last ones are mistakes, if the model made any
        for name, (_, probe) in _opened(study).items():
            if len(rows := probe.arrays["examples"]) > abs(place):
                choices[f"{name}, image {rows[place]}"] = Choice(model=name, example=place)
    return choices


@once
def findings(study: Evidence) -> list[Finding]:
    """M3, and whether each network does better with routing, in training and afterwards."""
    require_models(study, "The routing study")
    claims = []
    for name, sweep in by_iterations(study).items():
        claims += _retraining_claims(name, sweep, repeats_to_borrow_from(study, sweep.get(3, [])))
    for run, probe in study.probes("routing", STUDY):
        claims += _replacement_claims(run, probe)
    return judge(study, STUDY, claims)


@styled
def draw_sweeps(
    panels: Mapping[str, Mapping[str, Mapping[int, Estimate]]], ax: Where = None, marked: Iterable[int] = (3,)
) -> Figure:
    """A panel for each rate, with each model's estimates against the number of iterations."""
    drawn = Panels(ax, 1, len(panels), height=3.2)
    for panel, (title, models) in zip(drawn.axes, panels.items(), strict=True):
        tints = colours(models)
        for name, estimates in models.items():
            value, low, high = 100 * np.array([(e.value, e.low, e.high) for e in estimates.values()]).T
            panel.fill_between(list(estimates), low, high, color=tints[name], alpha=0.15, linewidth=0)
            panel.plot(list(estimates), value, "o-", color=tints[name], markersize=4, label=label(name))
        for count in marked:
            panel.axvline(count, color="#888888", linewidth=1, linestyle=":")
        panel.set(xlabel="Iterations", ylabel=title, xticks=sorted({n for counts in models.values() for n in counts}))
        panel.grid(True, axis="y")
    drawn.legend("outside upper right", ncols=4)
    return drawn.figure


@styled
def draw_couplings(
    shares: np.ndarray,
    lengths: np.ndarray,
    step: int,
    classes: Sequence[str],
    truth: int,
    image: np.ndarray | None,
    ax: Where = None,
) -> Figure:
    """One image's couplings (iterations, children, classes) and class lengths (iterations, classes), at `step`."""
    panels = Panels(ax, 2, 2, main=3, height=4.8, sharex="col", width_ratios=(1, 4), height_ratios=(1, 2))
    picture, bars, key, grid = panels.axes
    picture.set_axis_off()
    if image is not None:
        picture.imshow(image.squeeze(), cmap="gray", vmin=0, vmax=255)

    now = lengths[step - 1]
    bars.bar(range(len(classes)), now, color=np.where(np.arange(len(classes)) == truth, "#009e73", "#999999"))
    answer, true = label(classes[now.argmax()], 18), label(classes[truth], 18)
    bars.set(ylabel="Length", ylim=(0, 1), title=f"Predicted: {answer}\nTrue: {true}")

    # One logarithmic scale for all iterations, on which an even split is white
    logs = np.log(np.maximum(shares.astype(float), 1e-3 / len(classes)))
    even = -np.log(len(classes))
    ticks = [min(logs.min(), even - 0.05), even, max(logs.max(), even + 0.05)]
    cells = grid.imshow(logs[step - 1], aspect="auto", cmap="PuOr", norm=TwoSlopeNorm(even, ticks[0], ticks[2]))
    grid.set(ylabel=f"The {shares.shape[1]} longest children", xlabel="Class capsule", yticks=[])
    class_ticks(grid, classes)
    key.set_axis_off()
    scale = grid.figure.colorbar(cells, key.inset_axes((0.6, 0, 0.12, 1)), label="Coupling", ticklocation="left")
    scale.set_ticks(ticks, labels=[f"{share:.2f}" for share in np.exp(ticks)])
    panels.title(f"Iteration {step}")
    return panels.figure


def _retrained(study: Evidence) -> tuple[ByCount, ByCount]:
    """Accuracies and training gaps. A failed seed is left out if another learned."""
    require_models(study, "The routing study")
    sweeps = require(by_iterations(study), "This needs a routed network to retrain", study.left_out(STUDY))
    accuracies: ByCount = defaultdict(dict)
    gaps: ByCount = defaultdict(dict)
    for name, sweep in sweeps.items():
        for count, runs in sweep.items():
            learned = [run for run in runs if not run.flag] or runs
            accuracies[name][count] = mean_over_runs(learned)
            gaps[name][count] = mean_over_runs(learned, training_gap)
    return accuracies, gaps


@once
def _opened(study: Evidence) -> dict[str, tuple[Scored, Probe]]:
    """Each model's own scores on the rows that its probe looked at, and that probe."""
    opened = {run.name: (probed_rows(run, probe), probe) for run, probe in study.probes("routing", STUDY)}
    return require(opened, "No model here has dynamic routing that can be opened up")


def _own_count(probe: Probe) -> int:
    return probe.info.get("iterations", 3)


def _mean(values: np.ndarray, seen: Scored) -> Estimate:
    return mean_interval(values, groups=seen.groups)


def _retraining_claims(name: str, sweep: dict[int, list[Run]], borrowed: list[list[Run]]) -> list[Claim]:
    def having(words: str, *counts: int) -> dict[str, list[Run]]:
        return {f"{name} with {words}": with_shared_seeds([run for count in counts for run in sweep.get(count, [])])}

    def peak(top: Sequence[Run], *sides: Sequence[Run]) -> Estimate:
        """A peak needs a lead on both sides, so each end of the interval is the lower of the two."""
        return lowest([difference_of_runs(top, side, borrowed=borrowed) for side in sides])

    three = having("3 iterations", 3)
    more = having("more than 3 iterations", *(count for count in sweep if count > 3))
    return [
        Claim(
            f"M3-peak-{name}",
            f"The accuracy of {name} peaks at three routing iterations",
            three | having("fewer than 3 iterations", 1, 2) | more,
            peak,
            measure="the lead of three over the mean of fewer, or of more if that lead is smaller,",
            paper=True,
        ),
        Claim(
            f"M3-overfit-{name}",
            f"{name} overfits more with more than three iterations",
            more | three,
            partial(difference_of_runs, measure=training_gap, borrowed=borrowed),
            measure="the mean growth of the gap between training and validation accuracy",
            paper=True,
        ),
        Claim(
            f"routing-helps-{name}",
            f"{name} is more accurate when trained with three iterations than with one, which is no routing at all",
            three | having("1 iteration", 1),
            partial(difference_of_runs, borrowed=borrowed),
        ),
    ]


def _replacement_claims(run: Run, probe: Probe) -> list[Claim]:
    scored, uniform = probed_rows(run, probe), probe.arrays["uniform"]
    share = share_of_rows(uniform != scored.predicted, scored)
    return [
        Claim(
            f"routing-changes-{run.name}",
            f"Routing decides more than 1 in 100 of the trained {run.name}’s predictions",
            {run.name: [run]},
            share.scaled(100),
            measure="the share that uniform couplings change",
            unit="in 100",
            bound=1,
            limits=(0, 100),
            architecture=False,
        ),
        Claim(
            f"routing-needed-{run.name}",
            f"The trained {run.name} loses accuracy when its couplings are made uniform",
            {run.name: [run]},
            accuracy_lost(scored.predicted, uniform, scored),
            measure="the loss",
            architecture=False,
        ),
    ]
