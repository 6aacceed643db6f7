"""Damage a trained network: replace the output of some of its layers, and don't retrain."""

import numpy as np

from capsnb.evidence import Probe
from capsnb.layouts import ablations
from capsnb.probes import NotApplicable, Subject
from capsnb.probes.sample import Sample

USUAL = 100  # images, whose mean output a layer is given


def probe(subject: Subject) -> Probe:
    """Store the class predicted for a sample of test `rows`, with one column for each of `info["without"]`.

    In `zero` the silenced layers give zeros. In `mean` they give their mean output on some training images, which
    says as little about the image but is closer to what the next layer has learned to expect. The layers are those
    that the ablation removes, or else each that has a kernel but the last.
    """
    door, spec, sample = subject.door, subject.run.spec, Sample.of(subject)
    if door.why_closed:
        raise NotApplicable(door.why_closed)
    usual = Sample.of(subject, USUAL, subject.rows.train if len(subject.rows.train) else None).images
    if spec is not None and spec.model.removable and not spec.model.is_fitted:
        names, left_out = list(spec.model.removable), ablations(spec.model)
    else:
        names = list(door.outputs_of(usual[:2], list(door.look(usual[:2]).layers)[:-1]))
        left_out = [(), *((name,) for name in names)]
    outputs = [door.outputs_of(usual[some], names) for some in door.batches(usual)]
    if not names or (unnamed := [name for name in names if name not in outputs[0]]):
        raise NotApplicable(f"it has no layer with the name {unnamed[0]!r} to silence" if names else "it has one layer")
    means = {name: np.sum([part[name].sum(0) for part in outputs], 0) / len(usual) for name in names}

    def predict(given: dict[str, np.ndarray]) -> np.ndarray:
        scores = [door.silenced(sample.images[some], given) for some in door.batches(sample.images)]
        return np.concatenate(scores).argmax(1).astype(np.int16)

    arrays = {"rows": sample.about["rows"]}
    for way, scale in (("zero", 0), ("mean", 1)):
        arrays[way] = np.stack([predict({name: scale * means[name] for name in without}) for without in left_out], 1)
    return Probe(arrays, {"without": [list(without) for without in left_out]})
