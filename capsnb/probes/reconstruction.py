"""Confidence on varied test images, and how well the decoder redraws them from the predicted class's capsule."""

import numpy as np
from skimage.metrics import structural_similarity

from capsnb.corruptions import VARIATIONS, vary
from capsnb.doors import Door
from capsnb.evidence import Probe
from capsnb.metrics.calibration import probabilities
from capsnb.probes import Subject
from capsnb.probes.sample import EXAMPLES, Sample, affordable, thumbnails

SHOWN = 3  # images whose reconstructions are stored under every variation
NUDGES = (-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3)


def probe(subject: Subject) -> Probe:
    """Each measure has a row for each variation. Only the first images are varied, and NaN fills the rest."""
    sample, door, kind = Sample.of(subject), subject.door, subject.run.kind
    images, decodes = sample.images, door.draws(sample.images[0])
    names = ["predicted", "confidence", *(["error", "ssim", "mean_error", "mean_ssim"] if decodes else [])]
    arrays: dict[str, np.ndarray] = {
        name: np.full((len(VARIATIONS), len(images)), np.nan, np.float32) for name in names
    }
    means, drawn, every_score = _class_means(subject) if decodes else None, [], []
    for place, variation in enumerate(VARIATIONS):
        varied = vary(images[: np.clip(affordable(subject) // 2, 100, 300)] if place else images, variation)
        if decodes:
            scores, capsules, redrawn = redraw(door, varied)
            drawn.append(redrawn[:SHOWN])
        else:
            scores = subject.predict(varied)
        predicted = scores.argmax(1)
        every_score.append(scores)
        found = [predicted, (probabilities(scores, kind) if kind == "logits" else scores).max(1)]
        if means is not None:
            found += [*likeness(varied, redrawn), *likeness(varied, means[predicted])]
        for name, values in zip(names, found, strict=True):
            arrays[name][place, : len(varied)] = values
        if decodes and not place:
            arrays["mistakes"] = np.flatnonzero(predicted != sample.about["labels"])[:EXAMPLES]
            arrays["redrawn_mistakes"] = thumbnails(redrawn[arrays["mistakes"]])
            swept = [sweep(door, images[at], capsules[at]) for at in range(min(3 // images.shape[3], len(images)))]
            arrays["sweeps"] = thumbnails(np.array(swept), 32)
    arrays["scores"] = np.array([scores[: len(every_score[-1])] for scores in every_score], np.float32)
    if decodes:
        arrays["redrawn"] = thumbnails(np.array(drawn))
    return Probe(sample.about | arrays, {"variations": VARIATIONS, "nudges": NUDGES})


def likeness(images: np.ndarray, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each copy's mean squared error and its SSIM, for pixels in 0..1."""
    window = min(7, (min(images.shape[1:3]) - 1) | 1)
    ssim = [
        structural_similarity(image, copy, win_size=window, data_range=1, channel_axis=2) if window > 2 else np.nan
        for image, copy in zip(images, copies, strict=True)
    ]
    return np.square(images - copies).mean((1, 2, 3)), np.array(ssim)


def redraw(door: Door, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scores, the class capsules, and the images redrawn from the longest capsule. No label is used."""
    parts = [(seen.scores, seen.capsules, seen.drawings) for seen in door.looks(images)]
    scores, capsules, drawings = map(np.concatenate, zip(*parts, strict=True))
    return scores, capsules, drawings


def sweep(door: Door, image: np.ndarray, capsules: np.ndarray) -> np.ndarray:
    """One image redrawn with each dimension of its longest capsule nudged: (dimensions, nudges, …image)."""
    dims, is_longest = capsules.shape[1], np.arange(len(capsules)) == np.linalg.norm(capsules, axis=1).argmax()
    moves = np.einsum("de,n->dne", np.eye(dims), NUDGES).reshape(-1, 1, dims).astype(np.float32)
    redrawn = door.draw(image, (capsules + moves) * is_longest[:, None])  # with the others at 0, it stays the longest
    return redrawn.reshape(dims, len(NUDGES), *redrawn.shape[1:])


def _class_means(subject: Subject) -> np.ndarray:
    """Each class's mean training image, or with none given its mean test image. A class may lack one."""
    data, train = subject.data, subject.rows.train if len(subject.rows.train) else subject.rows.test
    means = np.full((len(subject.rows.classes), *data.x.shape[1:]), np.nan, np.float32)
    for place, label in enumerate(subject.rows.classes):
        if len(members := train[data.y[train] == label]):
            means[place] = data.x[members].mean(0) / 255
    return means
