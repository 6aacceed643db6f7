"""Damage a trained `di`: replace the output of some of its convolutions, and don't retrain."""

import numpy as np

from capsnb import nets
from capsnb.evidence import Probe
from capsnb.layouts import ABLATIONS, DI_LAYERS
from capsnb.probes import NotApplicable, Subject
from capsnb.probes.sample import Sample

BATCH = 100


def probe(subject: Subject) -> Probe:
    """Store the class predicted for a sample of test `rows`, with one column for each of `info["without"]`.

    In `zero` the silenced layers give zeros. In `mean` they give their mean output on some training images, which
    says as little about the image but is closer to what the next layer has learned to expect.
    """
    model = subject.model
    if not isinstance(model, nets.Network) or model.spec.name != "di" or model.spec.without:
        raise NotApplicable("only the whole di has its layers silenced")
    sample, usual = Sample.of(subject), model.trace(Sample.of(subject, BATCH, subject.rows.train).images)
    means = {name: np.mean(usual[name], axis=0) for name in DI_LAYERS}

    def predict(images: np.ndarray, outputs: dict[str, np.ndarray]) -> np.ndarray:
        given = {name: np.repeat(output[None], len(images), 0) for name, output in outputs.items()}
        return np.argmax(model.scores(model.trace(images, given=given)["classes"]), 1).astype(np.int16)

    batches = np.split(sample.images, range(BATCH, len(sample.images), BATCH))
    arrays = {"rows": sample.about["rows"]}
    for way, scale in (("zero", 0), ("mean", 1)):
        columns = [
            [predict(x, {name: scale * means[name] for name in without}) for x in batches] for without in ABLATIONS
        ]
        arrays[way] = np.stack([np.concatenate(parts) for parts in columns], 1)
    return Probe(arrays, {"without": [list(without) for without in ABLATIONS]})
