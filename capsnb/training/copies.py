"""Find the copies in a data set, so that they stay on one side of the split and count as one case.

Comparing every pair's keypoints would take too long, so each image meets only its neighbours in `resnet18` features.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from capsnb.data import Dataset
from capsnb.data.duplicates import EVERY_KIND, near_sets, same_sets
from capsnb.data.splits import split_rows
from capsnb.data.weights import find_weights
from capsnb.doors.door import BATCH
from capsnb.layouts import PRETRAINED_SHAPE, SEARCHES_FOR_COPIES
from capsnb.runtime.errors import InputError
from capsnb.runtime.files import cache_folder, write_whole
from capsnb.runtime.progress import waiting
from capsnb.specs import Json, digest
from capsnb.training.own import as_floats

NEIGHBOURS = 20
SMALLEST = 96  # pixels. A thumbnail has too few keypoints.
MANY = 5  # images. What so many have in the same place, and differ beside, is a frame or a background.
METHOD = 2  # raise it when the search would find something else


def with_copies(data: Dataset, joined: bool = True) -> Dataset:
    """With its sets of changed copies named. If `joined`, each set of copies of any kind lies within one group."""
    if data.copy_search is not None:
        return data
    data = replace(data, copy_search=(search := _search(data)))
    sets = [*same_sets(data.hashes), *near_sets(data.x, data.hashes), *search["sets"]] if joined else []
    given = np.arange(len(data.y)) if data.groups is None else data.groups
    groups = DisjointSet(given.tolist())
    merges = [groups.merge(int(given[rows[0]]), int(given[row])) for rows in sets for row in rows[1:]]
    if not any(merges):
        return data
    codes = np.unique([groups[group] for group in given.tolist()], return_inverse=True)[1]
    search = search | {"groups": None if data.groups is None else data.groups.tolist()}
    stated = [*data.stated, "Copies of an image count as one case, and capsnb's own split keeps them together."]
    grouped = replace(data, groups=codes, group_names=None, copy_search=search, stated=stated)
    try:
        split_rows(grouped, "group")
    except InputError:  # nearly all are copies of a few, which the check for leaks then reports
        return data
    return grouped


def _search(data: Dataset) -> Json:
    if max(data.original_shape[:2]) < SMALLEST:
        return {"looked_for": "thumbnails", "sets": []}
    file = cache_folder() / "copies" / f"{digest([METHOD, data.hashes.tolist(), data.original_shape])}.npy"
    try:
        codes = np.load(file, allow_pickle=False)
    except (OSError, ValueError, EOFError):
        try:
            find_weights(SEARCHES_FOR_COPIES)
        except InputError as error:
            return {"looked_for": "no weights", "reason": str(error), "sets": []}
        codes = changed_copies(data)
        with suppress(OSError):  # a full disk costs only time
            write_whole(file, lambda path: np.save(path, codes), ".npy")
    return {"looked_for": EVERY_KIND, "sets": [rows.tolist() for rows in same_sets(codes)]}


def changed_copies(data: Dataset) -> np.ndarray:
    """A code for each image, which its copies share. The features are those that a model on this backbone uses."""
    from threadpoolctl import threadpool_limits

    from capsnb.data.keypoints import Keypoints, Likeness
    from capsnb.nets.pretrained import features

    images, count = data.at_size(PRETRAINED_SHAPE).x, len(data.y)
    described, points = [], list[Keypoints]()
    with waiting("Looking at each image, to find copies", count) as wait, ThreadPoolExecutor(2) as pool:
        for start in range(0, count, BATCH):
            batch = images[start : start + BATCH]
            described.append(features(SEARCHES_FOR_COPIES, as_floats(batch)).reshape(len(batch), -1))
            points += pool.map(Keypoints.of, batch)
            wait.update(len(points))

    pairs, sets, partly = _likely_pairs(np.concatenate(described)), DisjointSet(range(count)), []
    with waiting("Comparing images that look alike", len(pairs)) as wait, threadpool_limits(1):  # each is tiny
        for done, (first, second) in enumerate(pairs):
            likeness = Likeness.NONE if sets.connected(first, second) else points[first].likeness(points[second])
            if likeness == Likeness.COPY:
                sets.merge(first, second)
            elif likeness == Likeness.PARTLY:
                partly.append((first, second))
            wait.update(done)
    for first, second in _among_few(partly, sets):
        sets.merge(first, second)
    return np.array([sets[row] for row in range(count)])


def _among_few(pairs: list[tuple[int, int]], copies: DisjointSet) -> list[tuple[int, int]]:
    """Those that link only a few different images. What many share is no evidence of a copy."""
    linked = DisjointSet(copies[row] for pair in pairs for row in pair)
    for first, second in pairs:
        linked.merge(copies[first], copies[second])
    return [pair for pair in pairs if linked.subset_size(copies[pair[0]]) < MANY]


def _likely_pairs(features: np.ndarray) -> list[tuple[int, int]]:
    """Each image with each of its neighbours, the nearest first."""
    from sklearn.neighbors import NearestNeighbors

    features = features - features.mean(0)
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
    nearest = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(features) - 1)).fit(features).kneighbors()[1]
    pairs = ((row, int(other)) for column in nearest.T for row, other in enumerate(column))
    return list(dict.fromkeys((min(pair), max(pair)) for pair in pairs))
