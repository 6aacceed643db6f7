"""For each layer: some feature maps, the share of dead units, and how well a linear probe reads the class from it."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeClassifierCV
from threadpoolctl import threadpool_limits

from capsnb.doors import Door
from capsnb.evidence import Probe
from capsnb.probes import NotApplicable, Subject
from capsnb.probes.sample import EXAMPLES, Sample, stretched

MOST_IMAGES = 600
FEATURES = 512
MAPS = 8
DEAD = 0.01  # of the layer's strongest response


def probe(subject: Subject) -> Probe:
    """`trained` and `untrained` say which images the probe of each layer got right, and `pixels` is their control."""
    if (door := subject.door).why_closed:
        raise NotApplicable(door.why_closed)
    if door.is_frozen:
        raise NotApplicable("its backbone is frozen, so its layers learned nothing from these images")
    test, train = subject.rows.test, subject.rows.train
    if not len(train):  # it came trained, so half of the images that it never saw teach the probes
        groups = subject.run.test.groups
        half = np.unique(test if groups is None else groups, return_inverse=True)[1] % 2 == 1
        test, train = test[~half], test[half]
    if len(np.unique(subject.data.y[train])) < 2:
        raise NotApplicable("a linear probe needs images of two classes to learn from")
    taught, tested = (Sample.of(subject, MOST_IMAGES, rows) for rows in (train, test))
    images = np.concatenate([taught.images, tested.images])

    def read(features: np.ndarray) -> np.ndarray:
        return linear_probe(features, taught.about["labels"]) == tested.about["labels"]

    first = list(door.looks(Sample.of(subject, EXAMPLES).images))
    examples = {name: np.concatenate([seen.layers[name] for seen in first]) for name in first[0].layers}
    if not examples:
        raise NotApplicable("it has no layers with kernels")
    features, peaks = _survey(door, images)
    arrays = {"pixels": read(sketch(images)), "trained": np.array(list(map(read, features)))}
    arrays["dead"] = np.array([np.mean(peak <= DEAD * peak.max()) for peak in peaks])
    if (control := door.untrained()) is not None:
        arrays["untrained"] = np.array(list(map(read, _survey(control, images)[0])))
    for place, output in enumerate(examples.values()):
        if (maps := activity(output)).ndim == 4:
            busiest = np.argsort(-maps.std((0, 1, 2)), kind="stable")[:MAPS]
            arrays[f"maps.{place}"] = stretched(np.moveaxis(maps[..., busiest], 3, 1))
    return Probe(tested.about | arrays, {"layers": list(examples), "units": [len(peak) for peak in peaks]})


def activity(output: np.ndarray) -> np.ndarray:
    """How strongly each unit responds, with units on the last axis: a size, or a capsule's length or activation."""
    if output.ndim in (2, 4):
        return np.abs(output)
    return output[..., 16] if output.shape[-1] == 17 else np.sqrt(np.einsum("...d,...d->...", output, output))


def sketch(output: np.ndarray) -> np.ndarray:
    """At most `FEATURES` random sums of each image's values, so that a layer gains nothing by being large."""
    flat = output.reshape(len(output), -1)
    return flat if flat.shape[1] <= FEATURES else flat @ _sums(flat.shape[1])


@threadpool_limits.wrap(1)
def linear_probe(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit a ridge classifier to the first rows, which have these labels, and predict the others."""
    known = len(labels)
    features = features.astype(float) - features[:known].mean(0)
    features /= max(np.linalg.norm(features[:known], axis=1).mean(), 1e-30)
    return RidgeClassifierCV(np.logspace(-3, 2, 6)).fit(features[:known], labels).predict(features[known:])


def _survey(door: Door, images: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each layer's sketch of every image, and each of its units' strongest response."""
    sketches, peaks = defaultdict(list), defaultdict(list)
    for seen in door.looks(images):
        for name, output in seen.layers.items():
            sketches[name].append(sketch(output))
            response = activity(output)
            peaks[name].append(response.reshape(-1, response.shape[-1]).max(0))
    return [np.concatenate(parts) for parts in sketches.values()], [np.max(parts, 0) for parts in peaks.values()]


@lru_cache(maxsize=16)
def _sums(size: int) -> sparse.csr_array:
    random = np.random.default_rng(0)
    signs = random.choice(np.array([-1, 1], np.float32), size)
    return sparse.csr_array((signs, random.permutation(size) % FEATURES, np.arange(size + 1)), (size, FEATURES))
