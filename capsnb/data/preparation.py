"""What a model that capsnb trained knows of its images, so that later ones get the same pixels."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from capsnb.data.dataset import Dataset, hashes_of
from capsnb.data.images.scale import UNSETTLED, Scale
from capsnb.runtime.errors import InputError
from capsnb.specs import Json

CHUNK = 1000  # images read at a time
SPLIT_TAKEN_ON_TRUST = (
    "The model doesn't record its training images. So they are taken to be those of capsnb's split, which may have "
    "changed since it was trained."
)


@dataclass(frozen=True, eq=False)
class Preparation:
    shape: tuple[int, ...]  # at which its images were hashed
    scale: Scale
    seen: np.ndarray  # the hashes of its training and validation images

    def has_seen(self, data: Dataset) -> np.ndarray:
        """A mask of the images that it was trained or tuned on."""
        if (images := data.at_size(self.shape).x) is data.x:
            return np.isin(data.hashes, self.seen)
        chunks = (hashes_of(images[start : start + CHUNK]) for start in range(0, len(images), CHUNK))
        return np.isin(np.concatenate(list(chunks)), self.seen)

    def to_arrays(self) -> dict[str, np.ndarray]:
        text = json.dumps({"shape": self.shape, "scale": self.scale})
        return {"preparation": np.frombuffer(text.encode(), np.uint8), "seen": self.seen}

    @classmethod
    def from_arrays(cls, preparation: np.ndarray, seen: np.ndarray) -> "Preparation":
        about = json.loads(preparation.tobytes())
        return cls(tuple(about["shape"]), Scale.from_json(about["scale"]), seen)


def preparation_of(model: object) -> Preparation | None:
    """None for a model from elsewhere, or from a release that didn't keep it."""
    found = getattr(model, "preparation", None)
    return found if isinstance(found, Preparation) else None


def scale_of(models: Iterable[object], setup: Json | None = None) -> Scale:
    """The one that these models were trained with or set up for, as far as that is known."""
    scales = [found.scale for found in map(preparation_of, models) if found]
    scales += [
        Scale.from_json(one["images"]["scale"]) for one in (setup or {}).get("models", {}).values() if one["images"]
    ]
    shared = reduce(Scale.completed_by, scales, UNSETTLED)
    if any(scale.completed_by(shared) != shared for scale in scales):
        raise InputError("These models were trained with different depths or windows. Test them apart.")
    return shared
