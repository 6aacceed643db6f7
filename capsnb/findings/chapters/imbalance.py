"""Class imbalance: Ferrarini et al.'s claims F8 to F10 and this part of F11, then our control and correction."""

from collections.abc import Callable

import numpy as np

from capsnb.evidence import Evidence
from capsnb.findings.bias import Models, among, lead_claim
from capsnb.findings.verdicts import Claim
from capsnb.metrics.effects import total
from capsnb.metrics.priors import conditions, mcc, over_represented, share_predicted

STUDY = "imbalance"


def claims(evidence: Evidence) -> list[Claim]:
    models = conditions(evidence.runs("imbalance"))
    scores = {name: {how: mcc(runs) for how, runs in sets.items()} for name, sets in models.items()}
    gap = {name: score["balanced"] - score["imbalanced"] for name, score in scores.items()}

    def trained(*hows: str) -> Models:
        return {name: [run for how in hows for run in sets[how]] for name, sets in models.items()}

    def favour(name: str, how: str) -> np.ndarray:
        return share_predicted(models[name][how], over_represented(models[name]))

    def on_average(
        id: str, text: str, first: str, second: str, measure: str, term: Callable = lambda name, how: scores[name][how]
    ) -> Claim:
        return among(
            id,
            text,
            trained(first, second),
            lambda names: total(*((term(name, first) - term(name, second)) / len(names) for name in names)),
            measure=f"averaged over networks, {measure}",
        )

    def extreme(id: str, name: str, word: str, sign: int) -> Claim:
        return among(
            id,
            f"{name} has the {word} gap in MCC between balanced and imbalanced training",
            trained("balanced", "imbalanced"),
            lambda others: {f"the comparison with {one}": total(sign * gap[name], -sign * gap[one]) for one in others},
            needs=[name],
            lacking="another network that learned",
            measure="its margin over the strongest rival for that place",
        )

    cases = {
        how: {name: (sets[how], scores[name][how]) for name, sets in models.items()}
        for how in ("balanced", "imbalanced")
    }
    return [
        on_average(
            "F8",
            "Over-represented classes are predicted more often",
            "imbalanced",
            "balanced",
            "the rise in their share of the answers",
            favour,
        ),
        extreme("F9", "vcapst", "smallest", -1),
        extreme("F10", "capsem", "largest", 1),
        lead_claim("F11-imbalance", "Capsule networks beat the CNN's MCC in most cases, balanced or not", cases),
        on_average(
            "skew-costs",
            "Skew costs more than the set's size explains",
            "control",
            "imbalanced",
            "the control's lead in MCC",
        ),
        on_average("correction-helps", "Correcting for class shares raises MCC", "corrected", "imbalanced", "the gain"),
    ]
