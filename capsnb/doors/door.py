"""What a probe may ask of a model. A plain function answers only the first question, which is for its scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from capsnb.runtime.settings import processor
from capsnb.specs import Json

BATCH = 100
MOST_LAYERS = 8
Slope = Callable[[np.ndarray], np.ndarray]  # from scores, to how much each counts in what a gradient is taken of


@dataclass(frozen=True, eq=False)
class Seen:
    """One pass through a model. Every array has a row for each image, and any channels come last."""

    scores: np.ndarray
    layers: dict[str, np.ndarray] = field(default_factory=dict)  # the outputs of those that have a kernel
    capsules: np.ndarray | None = None  # (images, classes, dimensions)
    drawings: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Gradients:
    pixels: np.ndarray | None = None
    convolution: tuple[np.ndarray, np.ndarray] | None = None  # the last one's output, and the gradient there


@dataclass(frozen=True, eq=False)
class RoutedLayer:
    name: str
    iterations: int  # that it makes by itself
    couplings: np.ndarray  # (images, iterations, children, parents)
    children: np.ndarray | None  # their lengths, where those can be told
    parents: np.ndarray | None

    @property
    def own(self) -> np.ndarray:
        """The couplings that it ends with."""
        return self.couplings[:, self.iterations - 1]


class Routing(Protocol):
    """One batch's pass through a model, which can be made again with other routing."""

    layers: list[RoutedLayer]

    @property
    def is_shared(self) -> bool:
        """Whether the images of a batch have a say in each other's couplings."""

    def with_couplings(self, couplings: Mapping[str, np.ndarray]) -> Seen: ...
    def with_iterations(self, iterations: int) -> Seen: ...


class Door:
    """Images are floats from 0 to 1, with their channels last."""

    why_closed = "it is a function, whose layers can't be seen"  # or nothing, if they can
    why_unrouted = "it has no routing"
    has_capsules = False
    is_frozen = False  # whether all but its head is a backbone that wasn't trained here
    libraries: tuple[str, ...] = ()

    def __init__(self, model: Any) -> None:
        self.model, self.classes = model, 0
        self.is_alone = False  # whether each image must have a batch to itself
        self.takes_one = True  # image as a batch. If not, it is given that image twice.

    def __call__(self, images: np.ndarray) -> Any:
        """Whatever the model returns for these images, as one batch."""
        return self.model(images)

    def many(self, images: np.ndarray) -> Any:
        """The same, in the way that is quickest for one batch after another."""
        return self(images)

    def batch(self, shape: Sequence[int]) -> int:
        """The most images of this shape to give it at once."""
        return 1 if self.is_alone else BATCH

    def batches(self, images: np.ndarray, most: int = BATCH) -> Iterator[slice]:
        size = min(self.batch(images.shape[1:]), most)
        return (slice(start, start + size) for start in range(0, len(images), size))

    def look(self, images: np.ndarray) -> Seen:
        """Only where it isn't closed."""
        raise NotImplementedError

    def looks(self, images: np.ndarray) -> Iterator[Seen]:
        return (self.look(images[some]) for some in self.batches(images))

    def draws(self, image: np.ndarray) -> bool:
        """Whether it redraws what it sees."""
        return not self.why_closed and self.look(image[None]).drawings is not None

    def draw(self, image: np.ndarray, capsules: np.ndarray) -> np.ndarray:
        """Only where it `draws`: what it does from each of these sets of class capsules, in place of this image's."""
        raise NotImplementedError

    def silenced(self, images: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Only where it isn't closed: its scores, if these layers give these outputs for every image."""
        raise NotImplementedError

    def outputs_of(self, images: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        """Of those of these layers that it has, in the form that `silenced` takes."""
        return {name: output for name, output in self.look(images).layers.items() if name in layers}

    def gradients(self, images: np.ndarray, slope: Slope) -> Gradients:
        return Gradients()

    def on_the_image(self, heat: np.ndarray, height: int, width: int) -> tuple[np.ndarray, int]:
        """Maps on the last convolution's grid, as they lie over the image, and their stride."""
        return heat, max(1, min(height // heat.shape[1], width // heat.shape[2]))  # a guess

    def routing(self, images: np.ndarray, iterations: int = 0) -> Routing | None:
        """With couplings for at least so many iterations, if it can make them."""
        return None

    def untrained(self) -> "Door | None":
        """The same architecture with fresh random weights."""
        return None

    def counts(self, shape: Sequence[int]) -> Json:
        """Whichever are known of its `parameters`, and the `operations` that score one image."""
        return {}

    def timed(self, images: np.ndarray, timer: Callable[[Callable[[], object]], np.ndarray]) -> tuple[np.ndarray, Json]:
        """The timer's seconds for this batch, and the bytes of any `weights` and `working` memory."""
        images = images if len(images) > 1 or self.takes_one else np.repeat(images, 2, 0)
        self(images)  # the first call is often slower
        return timer(lambda: self(images)), {}

    @property
    def device(self) -> str:
        return processor()


def some_layers(names: Sequence[str]) -> list[str]:
    """The last two, and others spread evenly."""
    if len(names) <= MOST_LAYERS:
        return list(names)
    return [*(names[at] for at in np.linspace(0, len(names) - 3, MOST_LAYERS - 2, dtype=int)), *names[-2:]]
