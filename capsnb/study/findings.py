"""Where a trained model scores several findings in one image, the evidence of two classes for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from capsnb.data.tables.findings import UNKNOWN
from capsnb.evidence import External, Given, Run, Scored


def each_finding(given: Given, runs: Sequence[Run], elsewhere: Mapping[str, External]) -> dict[str, Given]:
    card, found = given.card, {}
    assert card.present is not None, "the card is of several findings"
    audit = {key: value for key, value in card.audit.items() if key not in ("findings", "shortcut")}
    for index, name in enumerate(card.audit["findings"]):
        marks = card.present[:, index]
        own = replace(card, classes=(f"no {name}", name), labels=1 * (marks == 1), audit=audit, present=None)
        scores = {str(place): two_classes(run, index, marks) for place, run in enumerate(runs)}
        others = {
            source: _elsewhere(external, index)
            for source, external in elsewhere.items()
            if external.present is not None and np.any(external.present[:, index] != UNKNOWN)
        }
        if len(np.unique(scores["0"].test.labels)) > 1:
            found[name] = replace(given, card=own, scores=scores, elsewhere=others)
    return found


def _elsewhere(external: External, index: int) -> External:
    assert external.present is not None
    marks = external.present[:, index]
    models = {
        name: [two_classes(replace(run, validation=None, training=None), index, marks) for run in runs]
        for name, runs in external.models.items()
    }
    return replace(external, models=models, present=None)


def two_classes(run: Run, index: int, marks: np.ndarray) -> Run:
    def part(scored: Scored) -> Scored:
        own = scored.scores[:, index]
        scores = np.column_stack([np.zeros_like(own) if run.kind == "logits" else 1 - own, own])
        return replace(scored, labels=1 * (marks[scored.rows] == 1), scores=scores).where(marks[scored.rows] != UNKNOWN)

    validation, training = (scored and part(scored) for scored in (run.validation, run.training))
    kind = run.kind if run.kind in ("logits", "labels") else "probabilities"
    return replace(run, kind=kind, test=part(run.test), validation=validation, training=training)
