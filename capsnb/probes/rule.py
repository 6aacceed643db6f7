"""What a model's routing really does, for the check `routing-rule`. It is small, so it is kept with the run."""

import numpy as np
from scipy.special import softmax

from capsnb.doors import Door
from capsnb.specs import Json

IMAGES, LARGE_IMAGES, BATCH = 200, 40, 20


def facts(door: Door, images: np.ndarray) -> Json:
    """Whichever can be seen. `unread` says why the couplings can't.

    `longest` is the longest class capsule, and `softmax` whether the scores are a softmax of their lengths.
    `sums_over` is parents, children or neither. If it isn't parents, `total` is what a child gives them in all,
    and `changed` the answers that change when that is made 1. `shared` is whether a batch has its couplings in common.
    """
    seen = [] if door.why_closed else list(door.looks(images))
    capsules = [one.capsules for one in seen if one.capsules is not None and one.capsules.shape[2] != 17]  # no poses
    found: Json = {"images": len(images)}
    if capsules:
        lengths, scores = np.linalg.norm(np.concatenate(capsules), axis=2), np.concatenate([one.scores for one in seen])
        found |= {"longest": float(lengths.max()), "softmax": bool(np.allclose(scores, softmax(lengths, 1), atol=1e-5))}
        found["highest"] = float(scores.max())
    if (routing := door.routing(images[:BATCH])) is None:
        return found | {"unread": door.why_closed or door.why_unrouted}
    found |= {"shared": routing.is_shared, "sums_over": "parents", "layers": [one.name for one in routing.layers]}
    if odd := [layer for layer in routing.layers if not np.allclose(layer.own.sum(2), 1, atol=1e-2)]:
        is_over_children = np.allclose(odd[0].own.sum(1), 1, atol=1e-2)
        found |= {"sums_over": "children" if is_over_children else "neither", "layer": odd[0].name}
        changed = sum(_changed(door, images[some]) for some in door.batches(images, BATCH))
        found |= {"total": float(odd[0].own.sum(2).mean()), "changed": changed}
    return found


def _changed(door: Door, images: np.ndarray) -> int:
    routing = door.routing(images)
    assert routing is not None
    own = {layer.name: layer.own for layer in routing.layers}
    whole = {name: couplings / np.maximum(couplings.sum(2, keepdims=True), 1e-30) for name, couplings in own.items()}
    before, after = (routing.with_couplings(one).scores.argmax(1) for one in (own, whole))
    return int(np.sum(before != after))
