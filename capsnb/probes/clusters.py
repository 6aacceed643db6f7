"""How well pixels, a model's features and an untrained model's features separate the classes, and maps of each."""

import warnings
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from filelock import FileLock
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import pairwise_distances, silhouette_samples
from threadpoolctl import threadpool_limits

from capsnb.doors import Door
from capsnb.evidence import Probe
from capsnb.probes import NotApplicable, Subject
from capsnb.probes.sample import Sample
from capsnb.runtime.files import cache_folder
from capsnb.specs import digest

NEIGHBOURS = 15
MOST_MAPPED = 1000
FEWEST_FOR_UMAP = 50  # with fewer, each neighbourhood is much of the sample
_pixels: dict[tuple, dict[str, np.ndarray]] = {}  # the last sample's, which every model of a study shares


def probe(subject: Subject) -> Probe:
    """Arrays are named SPACE.MEASURE, where the spaces are pixels, trained and, for more than a function, untrained."""
    sample = Sample.of(subject)
    labels, groups = sample.about["labels"], sample.about.get("groups")
    if len(labels) < 10 or not 1 < len(np.unique(labels)) < len(labels):
        raise NotApplicable("clusters need ten test images, two classes, and a class with two images")
    key = (subject.data.fingerprint, sample.about["rows"].tobytes(), groups is None)
    if key not in _pixels:
        _pixels.clear()
        _pixels[key] = separation(sample.images, labels, groups)
    spaces = {"pixels": _pixels[key]}
    if subject.door.why_closed:
        what, spaces["trained"] = "scores", separation(subject.predict(sample.images), labels, groups)
    else:
        for space, door in (("untrained", subject.door.untrained()), ("trained", subject.door)):
            if door is not None:
                what, points = features(door, sample.images)
                spaces[space] = separation(points, labels, groups)
    arrays = {f"{space}.{name}": values for space, found in spaces.items() for name, values in found.items()}
    return Probe(sample.about | arrays, {"features": what})


def features(door: Door, images: np.ndarray) -> tuple[str, np.ndarray]:
    """A model's last description of each image before it is cut down to scores, and what that is."""
    parts = []
    for seen in door.looks(images):
        what, outputs, points = "scores", list(seen.layers.values()), seen.scores
        if seen.capsules is not None:
            what, points = "class capsules", seen.capsules
        elif len(outputs) > 1:
            what, points = "last hidden layer", outputs[-2]
        parts.append(points.reshape(len(points), -1))
    return what, np.concatenate(parts)


@threadpool_limits.wrap(1)  # threads gain little on so few points, and crawl on a busy machine
def separation(points: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Whether each image's nearest neighbour shares its class, its silhouette, and maps of the first images."""
    points = points.reshape(len(points), -1) - points.mean(0).ravel()
    # Distances get one scale, and a trace of noise breaks ties without regard to class.
    noise = np.random.default_rng(0).normal(0, 1e-4, (len(points), 2))
    points = np.hstack([points / max(np.linalg.norm(points, axis=1).mean(), 1e-30), noise])
    distances = pairwise_distances(points)
    own = np.arange(len(points)) if groups is None else groups  # another picture of the same leaf is no evidence
    found = {
        "neighbour": labels[np.where(own[:, None] == own, np.inf, distances).argmin(1)] == labels,
        "silhouette": silhouette_samples(distances, labels, metric="precomputed").astype(np.float32),
    }
    points, distances = points[:MOST_MAPPED], distances[:MOST_MAPPED, :MOST_MAPPED]
    start = PCA(2, random_state=0).fit_transform(points).astype(np.float32)
    start /= start[:, 0].std()
    perplexity = min(30, (len(points) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, metric="precomputed", init=1e-4 * start, max_iter=500, random_state=0)
    maps = {"tsne": tsne.fit_transform(distances)}
    if len(points) >= FEWEST_FOR_UMAP:
        maps["umap"] = _umap(start, distances)
    for name, places in maps.items():
        trust = trustworthiness(distances, places, n_neighbors=min(10, len(places) // 3), metric="precomputed")
        found |= {name: places.astype(np.float32), f"{name}_trust": np.array(trust)}
    return found


def compile_umap() -> None:
    """This takes a minute or two after an install, and a second or two from then on."""
    points = np.random.default_rng(0).random((FEWEST_FOR_UMAP, 2), np.float32)
    _umap(points, pairwise_distances(points))


def _umap(start: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Given exact neighbours and a start, UMAP reads no features, and compiles far less of itself."""
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :NEIGHBOURS]
    known = nearest, np.take_along_axis(distances, nearest, 1).astype(np.float32)
    # numba keeps what it compiles. While one process does that, the others wait for it.
    with FileLock(Path(gettempdir(), f"capsnb-umap-{digest(str(cache_folder()))}")), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it can't place new points later
        from umap import UMAP

        umap = UMAP(NEIGHBOURS, precomputed_knn=known, init=start, n_epochs=200, random_state=0, n_jobs=1)
        return umap.fit_transform(start)
