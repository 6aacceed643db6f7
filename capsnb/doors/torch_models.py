"""The door into a PyTorch module. Nothing in the module is changed, and it is left in the mode that it came in."""

from __future__ import annotations  # the API page is built with a stand-in for PyTorch

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from capsnb.doors import torch_routing
from capsnb.doors.door import BATCH, Door, Gradients, Routing, Seen, Slope, some_layers
from capsnb.doors.torch_passes import Change, Pass, Softmax, as_it_was, run, tensors_in, unchanged
from capsnb.runtime.errors import InputError, check_counts, choose
from capsnb.specs import Json

MOST_VALUES = 2**21  # of pixels in a batch
ODD_BATCHES = (11, 13)  # which no other axis is likely to have
SEED = 2022


@dataclass(frozen=True, eq=False)
class Survey:
    """What a first few passes showed of a module."""

    batch_axes: dict[str, int]  # of each part's output, since some put the classes first
    layers: list[str]
    capsules: str | None  # the part that gives the class capsules
    routed: list[torch_routing.Routed]
    takes_one: bool  # image, as a batch


class TorchModel(Door):
    """A `torch.nn.Module` can be given as it is. Wrap it in this only to name what capsnb couldn't find.

    Args:
        module: It is called with one batch of images, channels first.
        scores: A function from whatever the module returns to its scores, or to its class capsules.
        routing: The names of the parts that route, as in `module.named_modules()`. Their softmaxes give the couplings.
        batch: The most images to give it at once.
    """

    why_closed = ""
    why_unrouted = (
        'no softmax in it starts from fixed couplings. Name the part that routes: TorchModel(module, routing="…")'
    )
    libraries = ("torch",)

    def __init__(
        self,
        module: nn.Module,
        scores: Callable[[Any], Tensor] | None = None,
        routing: str | Sequence[str] = (),
        batch: int | None = None,
    ) -> None:
        super().__init__(module)
        parts = dict(module.named_modules())
        self._named = [choose("part", name, parts) for name in ([routing] if isinstance(routing, str) else routing)]
        check_counts(batch=1 if batch is None else batch)
        self._pick, self._batch, self._surveys = scores, batch, dict[tuple[int, ...], Survey]()
        first = next((part for part in parts.values() if isinstance(part, nn.Conv2d)), None)
        channels = first.in_channels if first is not None and first.in_channels in (1, 3) else None
        self.image_shape: tuple[int | None, ...] = getattr(module, "image_shape", (None, None, channels))
        self.class_names = getattr(module, "class_names", None)
        self.pixels: tuple[Any, Any, bool] = (1.0, 0.0, False)  # times, plus, and whether blue comes first
        self.order: list[int] | None = None  # of its scores, for each class

    def __call__(self, images: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return _array(self._scores(self.passed(images).output, images))[: len(images)]

    def batch(self, shape: Sequence[int]) -> int:
        return 1 if self.is_alone else self._batch or int(np.clip(MOST_VALUES // prod(shape), 2, BATCH))

    @torch.no_grad()
    def look(self, images: np.ndarray) -> Seen:
        survey = self.survey(images)
        heard = self.passed(images, dict.fromkeys(filter(None, [*survey.layers, survey.capsules]), unchanged))
        return self.seen(heard, images)

    @torch.no_grad()
    def draw(self, image: np.ndarray, capsules: np.ndarray) -> np.ndarray:
        own = capsules[:, np.argsort(self.order)] if self.order else capsules
        images, drawn = np.repeat(image[None], len(capsules), 0), []
        name = self.survey(images).capsules
        assert name is not None, "a module draws only from class capsules"
        for some in self.batches(images):
            heard = self.passed(images[some], {name: partial(self._in_its_place, name, images, own[some])})
            drawn.append(self._drawings(heard.output, images[some]))
        return np.concatenate([one for one in drawn if one is not None])

    @torch.no_grad()
    def silenced(self, images: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        changes = {name: partial(self._in_its_place, name, images, one[None]) for name, one in outputs.items()}
        return _array(self._scores(self.passed(images, changes).output, images))[: len(images)]

    @torch.enable_grad()
    def gradients(self, images: np.ndarray, slope: Slope) -> Gradients:
        x = self._tensor(self._enough(images)).requires_grad_()
        heard = self._run(x, dict.fromkeys(self.survey(images).layers, unchanged))
        scores = self._scores(heard.output, images, two_columns=True)
        if not scores.requires_grad:
            return Gradients()
        grids = [name for name, made in heard.made.items() if self._rows(name, images, made).ndim == 4][-1:]
        weights = torch.zeros_like(scores)
        weights[: len(images)] = torch.as_tensor(slope(_array(scores)[: len(images)])).to(scores)
        wanted = [x, *(heard.made[name] for name in grids)]
        pixels, *layer = torch.autograd.grad(scores, wanted, weights, allow_unused=True)
        pairs = [(name, gradient) for name, gradient in zip(grids, layer, strict=True) if gradient is not None]
        convolution = [
            (self._rows(name, images, heard.made[name]), self._rows(name, images, one)) for name, one in pairs
        ]
        return Gradients(None if pixels is None else _array(pixels)[: len(images)], next(iter(convolution), None))

    def routing(self, images: np.ndarray, iterations: int = 0) -> Routing | None:
        return torch_routing.TorchRouting(self, images, iterations) if self.survey(images).routed else None

    def untrained(self) -> Door | None:
        """A weight that no layer knows how to start gets random values of its own spread."""
        try:
            module = copy.deepcopy(self.model)
        except (TypeError, RuntimeError):
            return None
        with _seeded(), torch.no_grad():
            for part in module.modules():
                if hasattr(part, "reset_parameters"):
                    part.reset_parameters()
                    continue
                for weight in (weight for weight in part.parameters(recurse=False) if weight.ndim > 1):
                    weight.normal_(0, float(weight.std()))
        fresh = copy.copy(self)
        fresh.model = module
        return fresh

    @torch.no_grad()
    def counts(self, shape: Sequence[int]) -> Json:
        """A decoder's operations aren't counted, since the scores don't need them."""
        images, counter = np.full((2, *shape), 0.5, np.float32), FlopCounterMode(display=False)
        last, so_far = self.survey(images).capsules if self.draws(images[0]) else None, list[int]()

        def noted(capsules: Tensor) -> Tensor:
            so_far.append(counter.get_total_flops())
            return capsules

        with counter:
            self.passed(images, {last: noted} if last else {})
        operations = next(iter(so_far), counter.get_total_flops()) // len(images)
        return {"parameters": sum(weight.numel() for weight in self.model.parameters()), "operations": operations}

    def timed(self, images: np.ndarray, timer: Callable[[Callable[[], object]], np.ndarray]) -> tuple[np.ndarray, Json]:
        size = self._batch or int(np.clip(MOST_VALUES // images[0].size, 2, BATCH))
        parts = np.split(images, range(size, len(images), size))
        self(parts[0])
        weights = sum(weight.numel() * weight.element_size() for weight in self.model.state_dict().values())
        return timer(lambda: list(map(self, parts))), {"weights": weights}

    @property
    def device(self) -> str:
        weight = self._like
        return torch.cuda.get_device_name(weight.device) if weight.is_cuda else super().device

    @property
    def has_capsules(self) -> bool:  # type: ignore[override]
        return any(survey.routed or survey.capsules for survey in self._surveys.values())

    def passed(
        self,
        images: np.ndarray,
        parts: Mapping[str, Change] | None = None,
        softmax: Callable[[list[Softmax]], Tensor] | None = None,
    ) -> Pass:
        """As `torch_passes.run`. An image is given twice if the module can't take a batch of one."""
        return self._run(self._tensor(self._enough(images)), parts, softmax)

    def seen(self, heard: Pass, images: np.ndarray) -> Seen:
        survey = self.survey(images)
        made = {name: self._rows(name, images, output) for name, output in heard.made.items()}
        capsules = made.get(survey.capsules or "")
        capsules = capsules[:, self.order] if capsules is not None and self.order else capsules
        scores = _array(self._scores(heard.output, images, two_columns=True))[: len(images)]
        drawings = None if capsules is None else self._drawings(heard.output, images)
        return Seen(scores, {name: made[name] for name in survey.layers if name in made}, capsules, drawings)

    def size_of(self, images: np.ndarray) -> int:
        """Of the batch in which they are passed."""
        return 2 if len(images) == 1 and not self.survey(images).takes_one else len(images)

    def survey(self, images: np.ndarray) -> Survey:
        if (key := (*images.shape[1:], self.classes)) not in self._surveys:
            self._surveys[key] = self._surveyed(images.shape[1:])
        return self._surveys[key]

    @torch.no_grad()
    def _surveyed(self, shape: tuple[int, ...]) -> Survey:
        count = next(size for size in ODD_BATCHES if size != self.classes)
        images = np.random.default_rng(0).random((count + 1, *shape), np.float32)
        names = [name for name, _ in self.model.named_modules() if name]
        shapes: dict[str, tuple[int, ...]] = {}

        def measured(name: str, made: Tensor) -> Tensor:
            shapes[name] = tuple(made.shape)
            return made

        def again(softmax: Any, these: np.ndarray = images[:-1], parts: Mapping[str, Change] | None = None) -> Pass:
            with _seeded():  # so that a module which draws at random differs only by what is changed
                return self._run(self._tensor(these), parts, softmax)

        first = again(as_it_was, parts={name: partial(measured, name) for name in names})
        other = again(as_it_was, np.concatenate([images[-1:], images[1:-1]]))
        axes = {name: sizes.index(count) for name, sizes in shapes.items() if count in sizes}
        own = {name: [size for at, size in enumerate(shapes[name]) if at != axes[name] and size > 1] for name in axes}
        capsules = [name for name, sizes in own.items() if len(sizes) == 2 and sizes[0] == self.classes]
        layers = [name for name in own if name in set(_layers(self.model)) and own[name]]
        if capsules and self._drawn(first.output, images[:-1]) is not None:
            layers = [name for name in layers if list(own).index(name) <= list(own).index(capsules[-1])]
        routed = torch_routing.found(self.model, first, other, count, own, self.classes, self._named, again)
        return Survey(axes, some_layers(layers), capsules[-1] if capsules else None, routed, self._takes(images[:1]))

    def _takes(self, image: np.ndarray) -> bool:
        try:
            return all(len(one.shape) and len(one) == 1 for one in tensors_in(self._run(self._tensor(image)).output))
        except InputError:
            return False

    def _run(self, x: Tensor, parts: Mapping[str, Change] | None = None, softmax: Any = None) -> Pass:
        times, plus, is_turned = self.pixels
        scaled = (x.flip(-1) if is_turned else x) * x.new_tensor(times) + x.new_tensor(plus)
        # With one channel, `contiguous` would keep strides that make a convolution's output unfit for `view`.
        batch = scaled.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)
        try:
            with warnings.catch_warnings(action="ignore"):  # of old calls in the module, which aren't ours to mend
                return run(self.model, batch, parts, softmax)
        except (RuntimeError, IndexError, TypeError, ValueError, AssertionError) as error:
            raise InputError(
                f"{type(self.model).__name__} fails on a batch of shape {tuple(batch.shape)}: "
                f"{error}. It must take images alone, in a batch of any length. If it was trained at another size, "
                "give `size=`."
            ) from error

    def _enough(self, images: np.ndarray) -> np.ndarray:
        return images if len(images) > 1 else np.repeat(images, self.size_of(images), 0)

    def _tensor(self, images: np.ndarray) -> Tensor:
        return torch.tensor(images, dtype=self._like.dtype, device=self._like.device)

    @property
    def _like(self) -> Tensor:
        return next((weight for weight in self.model.parameters() if weight.is_floating_point()), torch.zeros(0))

    def _scores(self, output: Any, images: np.ndarray, two_columns: bool = False) -> Tensor:
        """A row of numbers for each class, or else the class capsules' lengths. A decoder's one-hot mask comes last."""
        count, candidates = self.size_of(images), []
        for one in tensors_in(self._pick(output) if self._pick else output):
            sizes = [size for size in one.shape[1:] if size > 1]
            if one.ndim and len(one) == count and sizes == [self.classes]:
                candidates.append((2 if ((one == 0) | (one == 1)).all() else 0, one.reshape(count, -1)))
            elif one.ndim and len(one) == count and len(sizes) == 2 and sizes[0] == self.classes:
                candidates.append((1, one.reshape(count, *sizes).norm(dim=2)))
            elif one.ndim and len(one) == count and not sizes and self.classes == 2:
                lone = one.reshape(count, 1)
                candidates.append((3, torch.cat([1 - lone, lone], 1) if two_columns else lone))
        if not candidates:
            raise InputError(
                f"{type(self.model).__name__} returns shapes {[tuple(one.shape) for one in tensors_in(output)]} for "
                f"{count} images, and none has a score or a capsule for each of {self.classes} classes. "
                "Name its classes with `classes=`, or its scores with TorchModel(module, scores=lambda output: …)."
            )
        scores = min(candidates, key=lambda candidate: candidate[0])[1].float()
        return scores[:, self.order] if self.order else scores

    def _drawn(self, output: Any, images: np.ndarray) -> Tensor | None:
        alike = (one for one in tensors_in(output) if one.ndim > 1 and one[0].numel() == images[0].size)
        return next(alike, None)

    def _drawings(self, output: Any, images: np.ndarray) -> np.ndarray | None:
        """One that goes outside 0 to 1 is taken to be in the module's own pixels."""
        if (drawn := self._drawn(output, images)) is None:
            return None
        height, width, channels = images.shape[1:]
        pictures = _array(drawn).reshape(-1, channels, height, width).transpose(0, 2, 3, 1)[: len(images)]
        is_scaled = pictures.min() < 0 or pictures.max() > 1
        return ((pictures - self.pixels[1]) / self.pixels[0]).astype(np.float32) if is_scaled else pictures

    def _rows(self, name: str, images: np.ndarray, made: Tensor) -> np.ndarray:
        """A part's output, with the images first, any channels last, and no axis of one."""
        rows = np.moveaxis(_array(made), self.survey(images).batch_axes[name], 0)[: len(images)]
        is_a_grid = rows.ndim == 4 and min(rows.shape[2:]) > 1
        return np.moveaxis(rows, 1, -1) if is_a_grid else rows.reshape(len(rows), *(n for n in rows.shape[1:] if n > 1))

    def _in_its_place(self, name: str, images: np.ndarray, rows: np.ndarray, made: Tensor) -> Tensor:
        """What `_rows` would turn into these."""
        axis = self.survey(images).batch_axes[name]
        shape = made.movedim(axis, 0).shape
        own = np.moveaxis(rows, -1, 1) if rows.ndim == 4 and len(shape) == 4 else rows
        return torch.tensor(own.reshape(-1, *shape[1:])).to(made).expand(shape).movedim(0, axis).contiguous()


def _layers(module: nn.Module, prefix: str = "") -> Iterator[str]:
    """Its parts that have kernels, with containers and wrappers opened up."""
    parts = {name: part for name, part in module.named_children() if any(one.ndim > 1 for one in part.parameters())}
    for name, part in parts.items():
        is_a_wrapper = len(parts) == 1 and not any(one.ndim > 1 for one in part.parameters(recurse=False))
        if is_a_wrapper or isinstance(part, nn.Sequential | nn.ModuleList | nn.ModuleDict):
            yield from _layers(part, f"{prefix}{name}.")
        else:
            yield prefix + name


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


@contextmanager
def _seeded() -> Iterator[None]:
    """The user's own stream of random numbers goes on afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(SEED)
        yield
