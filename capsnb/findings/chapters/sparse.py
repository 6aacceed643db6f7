"""Sparse sampling: Ferrarini et al.'s claims F5 to F7. Its parts of F4 and F11 span both samplings."""

from itertools import permutations

from capsnb.evidence import Evidence
from capsnb.findings.bias import POINT, among, depth_claim, lead_claim, runs_of, shear_claim
from capsnb.findings.verdicts import Claim
from capsnb.metrics import Estimate
from capsnb.metrics.effects import total
from capsnb.metrics.robustness import curves

STUDY = "capture"


def claims(evidence: Evidence) -> list[Claim]:
    probed = evidence.probes("curves", "capture")
    both = {"uniform": curves(probed), "sparse": curves(probed, sparse=True)}
    rotation, scale, shear, moved = (both["sparse"][name] for name in ("rotation", "scale", "shear", "translation"))
    every_shear = {f"{name}, {how}": curve for how, found in both.items() for name, curve in found["shear"].items()}
    cases = {
        f"{how} {transformation}": {name: (curve.runs, curve.mean()) for name, curve in models.items()}
        for how, found in both.items()
        for transformation, models in found.items()
    }

    def gaps(names: list[str]) -> dict[str, Estimate]:
        return {f"{a} against {b}": total(rotation[a].mean(), -rotation[b].mean()) for a, b in permutations(names, 2)}

    def only_capsem(others: list[str]) -> dict[str, Estimate]:
        dip = {name: curve.dips()[..., list(curve.magnitudes).index(0)] - POINT for name, curve in moved.items()}
        return {"capsem": total(-dip["capsem"])} | {name: total(dip[name]) for name in others}

    return [
        shear_claim("F4-sparse", "sparse", shear),
        shear_claim("F4", "either", every_shear),
        among(
            "F5",
            "Under sparse rotation the networks are alike, to within a point",
            runs_of(rotation),
            gaps,
            fewest=2,
            lacking="two networks that learned from sparse rotations",
            expect="below",
            bound=POINT,
            measure="the widest gap in mean accuracy",
        ),
        depth_claim(
            "F6", "Under sparse scale, deeper vector networks do better at unseen scales", scale, lambda c: ~c.trained
        ),
        among(
            "F7",
            "Under sparse translation, capsem is the only network that dips by less than a point in the middle",
            runs_of(moved),
            only_capsem,
            needs=["capsem"],
            lacking="another network that learned",
            measure="the margin of the network that fits this worst",
        ),
        lead_claim("F11-capture", "Capsule networks beat the CNN on most curves, under both samplings", cases),
    ]
