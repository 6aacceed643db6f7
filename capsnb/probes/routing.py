"""Change a trained network's routing, and watch its couplings."""

from collections import defaultdict

import numpy as np

from capsnb.doors import Routing, Seen
from capsnb.evidence import Probe
from capsnb.probes import NotApplicable, Subject
from capsnb.probes.sample import Sample

ITERATIONS = 9
EXAMPLES, CHILDREN = 6, 24  # whose couplings are kept
BATCH = 20  # the votes are large


def probe(subject: Subject) -> Probe:
    """Store, for each of a sample of test `rows`:

    `iterations` (n, 9): the class predicted with 1 to 9 iterations in every routed layer. A module that has no count of
    them to change stops at its own.
    `uniform`, `random`, `swapped`: the class predicted with such couplings. Swapped ones are another image's.
    `entropy` (n, layers, 9): of a child's couplings, where 1 is an even split. `variation` (n, layers): the share of a
    child's couplings that moves between this image and another.

    `longest_STAGE` is each capsule's greatest length. For a few `examples`, `couplings` (examples, 9, i, classes)
    follows the longest children of the class capsules, and `lengths` (examples, 9, classes) those capsules.
    """

    def opened(rows: np.ndarray) -> Routing:
        if (routing := subject.door.routing(subject.data.x[rows] / np.float32(255), ITERATIONS)) is None:
            raise NotApplicable(subject.door.why_unrouted)
        return routing

    rng, test = np.random.default_rng(0), subject.run.test
    # In random order, so that an image's neighbour in its batch is any other image.
    rows, found = rng.permutation(Sample.of(subject).about["rows"]), defaultdict(list)
    for batch in np.array_split(rows, -(-len(rows) // BATCH)):
        for key, value in _look(opened(batch), rng).items():
            found[key].append(value)
    arrays = {key: np.concatenate(parts) for key, parts in found.items()}
    arrays |= {key: value.max(0) for key, value in arrays.items() if key.startswith("longest_")}

    wrong = rows[np.isin(rows, test.rows[~test.correct])][: EXAMPLES // 3]
    examples = np.concatenate([rows[~np.isin(rows, wrong)][: EXAMPLES - len(wrong)], wrong])
    arrays |= _follow(routing := opened(examples))
    small = {key: value.astype(np.float16 if value.dtype.kind == "f" else np.int16) for key, value in arrays.items()}
    about = {"layers": [layer.name for layer in routing.layers], "iterations": routing.layers[-1].iterations}
    return Probe(small | {"rows": rows, "examples": examples}, about)


def _look(batch: Routing, rng: np.random.Generator) -> dict[str, np.ndarray]:
    lengths = {"primary": batch.layers[0].children} | {layer.name: layer.parents for layer in batch.layers}
    found = {f"longest_{name}": known for name, known in lengths.items() if known is not None}
    steps = min(ITERATIONS, *(layer.couplings.shape[1] for layer in batch.layers))
    entropy, variation, replaced = [], [], defaultdict[str, dict](dict)
    for layer in batch.layers:
        shares = _shares(layer.couplings[:, :steps])
        entropy.append(-(shares * np.log(shares + 1e-30)).sum(3).mean(2) / np.log(shares.shape[3]))
        own, own_shares = layer.own, _shares(layer.own)
        noise, whole = np.exp(rng.standard_normal(own.shape, np.float32)), own.sum(2, keepdims=True)
        replaced["uniform"][layer.name] = np.ones_like(own) * whole / own.shape[2]
        replaced["random"][layer.name] = noise * whole / noise.sum(2, keepdims=True)
        replaced["swapped"][layer.name] = np.roll(own, 1, axis=0)
        variation.append(np.abs(own_shares - np.roll(own_shares, 1, axis=0)).sum(2).mean(1) / 2)
    found |= {name: batch.with_couplings(couplings).scores.argmax(1) for name, couplings in replaced.items()}
    found["iterations"] = np.stack([batch.with_iterations(n + 1).scores.argmax(1) for n in range(steps)], 1)
    return found | {"entropy": np.stack(entropy, 1), "variation": np.stack(variation, 1)}


def _shares(couplings: np.ndarray) -> np.ndarray:
    """A rule of your own may not sum to 1 over the parents."""
    return couplings / np.maximum(couplings.sum(-1, keepdims=True), 1e-30)


def _follow(batch: Routing) -> dict[str, np.ndarray]:
    """Where the children's lengths can't be told, those whose couplings end most uneven stand in for the longest."""
    layer = batch.layers[-1]
    couplings, sizes = layer.couplings[:, :ITERATIONS], layer.own.std(2) if layer.children is None else layer.children
    longest = np.argsort(-sizes, axis=1, kind="stable")[:, None, :CHILDREN, None]
    steps = (batch.with_couplings({layer.name: step}) for step in couplings.swapaxes(0, 1))
    return {
        "couplings": np.take_along_axis(_shares(couplings), longest, axis=2),
        "lengths": np.stack(list(map(_lengths, steps)), 1),
    }


def _lengths(seen: Seen) -> np.ndarray:
    return seen.scores if seen.capsules is None else np.linalg.norm(seen.capsules, axis=2)
