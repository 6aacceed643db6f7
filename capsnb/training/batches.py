"""Is an image's answer its own? Score a few images alone, among other neighbours, and twice."""

from collections.abc import Callable

import numpy as np

from capsnb.specs import Json

Scoring = Callable[[np.ndarray], np.ndarray]  # of some images, as one batch
WATCHED, NEIGHBOURS = 4, 4
REPEATS = 8  # of a model that answers differently each time
# As shares of the scores' spread. A batch of another size is worked out in another order, so it rounds further.
ROUNDING, ROUNDING_ALONE, STEADY = 1e-4, 2e-2, 2e-3
BEYOND_NOISE = 4  # times the variance that repeats leave


def images_to_try(labels: np.ndarray) -> np.ndarray:
    """Places among these rows: some to watch, and two sets of neighbours, from the first class and from the last."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    return np.concatenate(
        [np.resize(shuffled, WATCHED), *(np.resize(one, NEIGHBOURS) for one in (by_class, by_class[::-1]))]
    )


def examine(score: Scoring, images: np.ndarray) -> Json:
    """Whether the scores depend on the `neighbours`, and on `chance`. The images are those of `images_to_try`."""
    watched, *neighbours = np.split(images, [WATCHED, WATCHED + NEIGHBOURS])

    def among(place: int) -> np.ndarray:
        return score(np.concatenate([watched, neighbours[place]]))[:WATCHED].astype(float)

    def alone() -> np.ndarray:
        return np.concatenate([score(image[None]) for image in watched]).astype(float)

    first, again = among(0), among(0)
    spread = max(first.std(), 1e-3 * np.abs(first).max(), 1e-30)
    is_random = _size(first - again) > STEADY * spread
    repeats = REPEATS if is_random else 1
    # (repeats, settings, images, classes)
    scores = np.array([[among(0) if at else first, among(1), alone()] for at in range(repeats)])
    means = scores.mean(0)
    noise = 2 * scores.var(0, ddof=1).mean() / repeats if is_random else _size(first - again) ** 2
    moves = (_size(means[0] - means[1]), ROUNDING), (_size(means[2] - means[:2].mean(0)), ROUNDING_ALONE)
    is_moved = any(move > least * spread and move**2 > BEYOND_NOISE * noise for move, least in moves)
    return {"neighbours": bool(is_moved), "chance": bool(is_random)}


def _size(differences: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(differences))))
