"""Claims about several networks at once, as the chapters on biased data make them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from capsnb import layouts
from capsnb.evidence import Run
from capsnb.metrics import Estimate
from capsnb.metrics.effects import least, total
from capsnb.metrics.robustness import AccuracyCurve
from capsnb.verdicts.rules import Claim, Effect, pick

CNN = "cnnwp"
DEPTHS = ("vcapss", "vcapsd", "vcapst")
CAPSULES = tuple(filter(layouts.routing, layouts.NETWORKS))
POINT = 0.01  # a smaller loss is no loss
MUCH = 0.05  # our reading of "not by much"
Models = Mapping[str, Sequence[Run]]


def networks_claim(
    id: str,
    text: str,
    models: Models,
    effect: Callable[[list[str]], Effect],
    needs: Sequence[str] = (),
    fewest: int = 1,
    lacking: str = "a network that learned",
    **options: Any,
) -> Claim:
    """A claim that rests on `needs`, and on those of the other models that learned. `effect` gets the others' names."""
    failed = [name for name, runs in models.items() if name not in needs and any(run.flag for run in runs)]
    others = [name for name in models if name not in (*needs, *failed)]
    runs = pick(models, *needs, *others)
    if len(others) < fewest and all(runs.values()):
        runs[lacking] = []
    note = f"Left out, because a run failed to learn: {'; '.join(failed)}." if failed else ""
    return Claim(id, text, runs, lambda *_: effect(others), note=note, **options)


def runs_of(curves: Mapping[str, AccuracyCurve]) -> Models:
    return {name: curve.runs for name, curve in curves.items()}


def depth_claim(
    id: str, text: str, curves: Mapping[str, AccuracyCurve], where: Callable[[AccuracyCurve], np.ndarray], sign: int = 1
) -> Claim:
    """Each added routed layer raises the mean accuracy at some magnitudes, or with a `sign` of -1 lowers it."""

    def effect(*_: Sequence[Run]) -> Estimate:
        means = [sign * curves[name].mean(where(curves[name])) for name in DEPTHS]
        return least(total(deeper, -shallower) for shallower, deeper in pairwise(means))

    measure = f"the smaller of the two {'gains' if sign > 0 else 'losses'} from vcapss to vcapsd to vcapst"
    return Claim(id, text, pick(runs_of(curves), *DEPTHS), effect, measure=measure)


def shear_claim(id: str, sampling: str, curves: Mapping[str, AccuracyCurve]) -> Claim:
    """No network loses a point, on average, between the trained shears or beyond them."""
    curves = {name: c for name, c in curves.items() if not (c.runs[0].spec and c.runs[0].spec.model.pretrained)}

    def losses(names: list[str]) -> dict[str, Estimate]:
        return {
            f"{name}, {where} the trained shears": total(c.mean(c.trained) - c.mean(mask))
            for name, c in curves.items()
            for where, mask in (("between", c.between), ("beyond", c.beyond))
            if name in names and mask.any()
        }

    text = f"Under {sampling} sampling, shear hardly matters: unseen shears cost no network more than a point"
    lacking = "a network that learned from sheared images"
    return networks_claim(
        id, text, runs_of(curves), losses, lacking=lacking, expect="below", bound=POINT, measure="the largest loss"
    )


def capsules_win_claim(
    id: str, text: str, cases: Mapping[str, Mapping[str, tuple[Sequence[Run], np.ndarray]]]
) -> Claim:
    """Capsule networks win most cases, by a little: their median lead over the CNN lies between 0 and `MUCH`.

    Each case holds every model's runs and term.
    """
    runs, leads = {}, {}
    for case, models in cases.items():
        for name in (name for name in models if name in CAPSULES and CNN in models):
            runs[key := f"{name} against {CNN}, {case}"] = [*models[name][0], *models[CNN][0]]
            leads[key] = models[name][1] - models[CNN][1]
    return networks_claim(
        id,
        f"{text}, though by less than {100 * MUCH:g} points",
        runs,
        lambda keys: total(np.median([leads[key] for key in keys], 0)),
        lacking=f"both {CNN} and a capsule network that learned",
        expect="same",
        bound=MUCH / 2,
        margin=MUCH / 2 - 1e-9,  # a tie is no win
        measure="their median lead",
    )
