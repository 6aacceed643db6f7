"""What it takes to contradict someone's paper: several seeds, rivals that trained well, and an effect that matters."""

from collections import Counter
from dataclasses import replace

import numpy as np

from capsnb.metrics import Estimate
from capsnb.verdicts.records import POINT, Claim


def seed_counts(claim: Claim) -> list[int]:
    """How many seeds each trained setting behind a claim has."""
    runs = {run.spec or run: run for side in claim.runs.values() for run in side}.values()
    return list(Counter(replace(run.spec, seed=0) if run.spec else run.name for run in runs).values())


def shortfalls(claim: Claim, effect: Estimate) -> list[str]:
    """Why an effect that goes against a paper's claim doesn't contradict it. There may be no reason."""
    reasons = []
    if claim.architecture and (min(seed_counts(claim)) < 2 or not effect.across_seeds):
        reasons.append("another seed could give another result")
    if weak_rival(claim):
        reasons.append("the rivals did not train equally well")
    low, high = claim.claimed
    if max(low - effect.value, effect.value - high) < claim.matters:
        reasons.append("it goes the other way by too little to matter")
    return reasons


def weak_rival(claim: Claim) -> str:
    """A sentence on the network that is furthest behind the others on its own validation images, if by over a point."""
    if not claim.rivals:
        return ""
    reached: dict[str, dict[str, list[float]]] = {}
    for run in (run for side in claim.runs.values() for run in side):
        if run.spec and run.validation:
            reached.setdefault(run.spec.data.sampling, {}).setdefault(run.name, []).append(
                run.validation.correct.mean()
            )
    worst, sentence = POINT, ""
    for networks in (networks for networks in reached.values() if len(networks) > 1):
        means = {name: float(np.mean(seeds)) for name, seeds in networks.items()}
        for name, own in means.items():
            others = float(np.median([mean for other, mean in means.items() if other != name]))
            if others - own > worst:
                worst = others - own
                sentence = f"On validation images our {name} reaches {own:.1%}, where its rivals reach {others:.1%}."
    return sentence
