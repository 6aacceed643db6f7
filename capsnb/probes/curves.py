"""A model's answers on the whole test set, at each magnitude of each transformation.

For each transformation NAME, `NAME` holds the predicted classes (magnitudes, test rows), and `NAME.scores` the scores
(magnitudes, examples, classes) of the test rows at the positions in `examples`.
"""

from functools import cache

import numpy as np

from capsnb.evidence import Probe
from capsnb.probes import Subject
from capsnb.transforms import TRANSFORMATIONS, transform

EXAMPLES = 10
CHUNK = 100  # images transformed at a time
LARGEST_SCORE = 6e4  # about the most that float16 holds


def probe(subject: Subject) -> Probe:
    assert subject.run.spec is not None
    sampling, rows = subject.run.spec.data.sampling, subject.rows.test
    # A model that came trained takes its own image size, so its canvas is that frame.
    canvas = subject.data.x.shape[1:] if sampling == "plain" else None
    examples = np.unique(subject.data.y[rows], return_index=True)[1][:EXAMPLES]

    @cache  # the untransformed images lie on every curve
    def answers(**change: float) -> tuple[np.ndarray, np.ndarray]:
        chunks = (subject.data.x[rows[start : start + CHUNK]] for start in range(0, len(rows), CHUNK))
        moved = (transform(chunk, **change, canvas=canvas) for chunk in chunks)
        scores = np.concatenate([subject.predict(chunk.astype(np.float32) / 255) for chunk in moved])
        predicted = scores.argmax(1).astype(np.min_scalar_type(scores.shape[1]))
        return predicted, scores[examples].clip(-LARGEST_SCORE, LARGEST_SCORE).astype(np.float16)

    arrays = {"examples": examples}
    for name, kind in TRANSFORMATIONS.items():
        if sampling in ("plain", "uniform", f"sparse-{name}"):
            found = [answers() if size == kind.identity else answers(**{name: size}) for size in kind.grid]
            arrays[name], arrays[f"{name}.scores"] = map(np.stack, zip(*found, strict=True))
    return Probe(arrays)
