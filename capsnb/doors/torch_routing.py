"""Find a PyTorch module's routing by its softmaxes, and read or replace the couplings that they give.

A routing starts from couplings that no image has a say in, and one call of one part then works them out again.
"""

from __future__ import annotations  # the API page is built with a stand-in for PyTorch

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from capsnb.doors.door import RoutedLayer, Seen
from capsnb.doors.torch_passes import Pass, Softmax, as_it_was, unchanged

if TYPE_CHECKING:
    from capsnb.doors.torch_models import TorchModel

_COUNTS_ITERATIONS = re.compile("iter|routings?$")  # in the name of a part's attribute
Again = Callable[[Callable[[list[Softmax]], Tensor]], Pass]  # makes the first pass again, with its softmaxes changed


@dataclass(frozen=True)
class Layout:
    """Where the images, the children and the parents lie in one softmax."""

    parents: int
    is_over_parents: bool
    has_batch: bool
    batch_axis: int | None  # None if there is none, or if it is folded into another


@dataclass(frozen=True, eq=False)
class Routed:
    """One layer's routing."""

    name: str
    owner: str  # the part that does it
    first: int  # its first softmax, among all of a pass
    layouts: list[Layout]  # one for each iteration
    counter: str | None  # the owner's attribute that says how many iterations to make
    is_shared: bool  # among the images of a batch
    is_apart: bool  # whether the layouts truly tell the images apart. If not, it is read one image at a time.


def found(
    module: nn.Module,
    first: Pass,
    other: Pass,
    count: int,
    sizes: Mapping[str, Sequence[int]],
    classes: int,
    named: Sequence[str],
    again: Again,
) -> list[Routed]:
    """From two passes of `count` images, which differ only in the first. `sizes` are of each part's output."""
    if [one.given.shape for one in first.softmaxes] != [one.given.shape for one in other.softmaxes]:
        return []
    moved = [(one.given != two.given).cpu().numpy() for one, two in zip(first.softmaxes, other.softmaxes, strict=True)]
    runs = [run for run in _runs(first.softmaxes, moved) if _routes(first.softmaxes, moved, run, named)]
    layers: list[Routed] = []
    for run in runs:
        start, last = first.softmaxes[run[0]], first.softmaxes[run[-1]]
        made = sizes.get(start.owner, ())
        length, is_last = start.given.shape[start.axis], run is runs[-1]
        parents = classes if not made or (is_last and classes in made) else made[0]
        is_over_parents = _is_over_parents(first, run, again) if len(run) > 1 else length == parents
        if is_over_parents and not is_last:
            parents = length
        elif not is_over_parents and start.given.numel() % (length * parents):
            others = (size for at, size in enumerate(start.given.shape) if at != start.axis and size not in (1, count))
            parents = next(others, 0)
        if length == count or not parents or (is_over_parents and length != parents):
            continue  # it is over neither the parents nor the children
        layouts = [_layout(first.softmaxes[at], count, parents, is_over_parents) for at in run]
        part, change = module.get_submodule(start.owner), moved[run[-1]].ravel()
        counters = [key for key, value in vars(part).items() if type(value) is int and _COUNTS_ITERATIONS.search(key)]
        counter = next((key for key in counters if getattr(part, key) in (len(run), len(run) - 1)), None)
        is_repeated = not (last.given.unique(return_counts=True)[1] % count).any()  # once for each image
        is_shared = len(run) > 1 and ((change.mean() > 0.5 and is_repeated) or not layouts[-1].has_batch)
        is_apart = layouts[-1].has_batch and not change[_places(*_key(last, count, layouts[-1]))[1:]].any()
        name = start.owner or type(module).__name__
        name += f" ({len(layers) + 1})" if any(one.owner == start.owner for one in layers) else ""
        layers.append(Routed(name, start.owner, run[0], layouts, counter, bool(is_shared), bool(is_apart)))
    return layers


class TorchRouting:
    def __init__(self, door: TorchModel, images: np.ndarray, iterations: int) -> None:
        self._door, self._images, self._routed = door, images, door.survey(images).routed
        self.is_shared = any(layer.is_shared for layer in self._routed)
        self._batches = list(door.batches(images, len(images) if all(one.is_apart for one in self._routed) else 1))
        can_go_on = all(layer.counter and len(layer.layouts) > 1 for layer in self._routed)
        self.layers = [self._read(layer, iterations if can_go_on else 0) for layer in self._routed]

    def with_couplings(self, couplings: Mapping[str, np.ndarray]) -> Seen:
        """Each is put in place of its layer's last softmax."""
        ends = {layer.first + len(layer.layouts) - 1: layer for layer in self._routed if layer.name in couplings}

        def changed(some: slice, count: int, softmaxes: list[Softmax]) -> Tensor:
            if (layer := ends.get(len(softmaxes) - 1)) is None:
                return softmaxes[-1].made
            own = self._in_its_order(layer, couplings[layer.name][some], np.argsort)
            return _written(own, softmaxes[-1], count, layer.layouts[-1])

        return self._again(changed)

    def with_iterations(self, iterations: int) -> Seen:
        """Where the module has no count to change, fewer iterations are had by ending on earlier couplings."""
        if all(layer.counter for layer in self._routed):
            with self._iterating(self._routed, iterations):
                return self._again(lambda _some, _count, softmaxes: softmaxes[-1].made)
        ends = {layer.first + len(layer.layouts) - 1: layer for layer in self._routed}

        def earlier(_some: slice, count: int, softmaxes: list[Softmax]) -> Tensor:
            if (layer := ends.get(len(softmaxes) - 1)) is None or iterations >= len(layer.layouts):
                return softmaxes[-1].made
            couplings = _couplings(softmaxes[layer.first + iterations - 1], count, layer.layouts[iterations - 1])
            return _written(couplings, softmaxes[-1], count, layer.layouts[-1])

        return self._again(earlier)

    @torch.no_grad()
    def _again(self, softmax: Callable[[slice, int, list[Softmax]], Tensor]) -> Seen:
        door, seen = self._door, []
        parts = dict.fromkeys(filter(None, [door.survey(self._images).capsules]), unchanged)
        for some in self._batches:
            images = self._images[some]
            heard = door.passed(images, parts, lambda so_far: softmax(some, door.size_of(images), so_far))  # noqa: B023
            seen.append(door.seen(heard, images))
        return Seen(np.concatenate([one.scores for one in seen]), capsules=_joined([one.capsules for one in seen]))

    @torch.no_grad()
    def _read(self, layer: Routed, iterations: int) -> RoutedLayer:
        door, own = self._door, len(layer.layouts)
        layouts = [*layer.layouts, *[layer.layouts[-1]] * (iterations - own)]
        couplings, children, parents = [], [], []
        for some in self._batches:
            images, listen = self._images[some], {layer.owner: unchanged}
            heard = longer = door.passed(images, listen, as_it_was)
            if iterations > own:
                with self._iterating([layer], iterations):
                    longer = door.passed(images, {}, as_it_was)
            count, calls = door.size_of(images), longer.softmaxes[layer.first :]
            steps = [_couplings(call, count, layout) for call, layout in zip(calls, layouts, strict=False)]
            couplings.append(np.stack(steps, 1)[: len(images)])
            children.append(_lengths(heard.given.get(layer.owner), count, steps[-1].shape[1], len(images)))
            parents.append(_lengths(heard.made.get(layer.owner), count, steps[-1].shape[2], len(images)))
        ordered = self._in_its_order(layer, np.concatenate(couplings), list)
        return RoutedLayer(layer.name, own, ordered, _joined(children), _joined(parents))

    def _in_its_order(self, layer: Routed, couplings: np.ndarray, turn: Callable) -> np.ndarray:
        """The class capsules are in the data's order outside the door."""
        order = self._door.order
        return couplings[..., turn(order)] if order and layer is self._routed[-1] else couplings

    @contextmanager
    def _iterating(self, layers: Sequence[Routed], iterations: int) -> Iterator[None]:
        parts = [(self._door.model.get_submodule(layer.owner), layer) for layer in layers]
        before = [getattr(part, str(layer.counter)) for part, layer in parts]
        try:
            for (part, layer), count in zip(parts, before, strict=True):
                setattr(part, str(layer.counter), count + iterations - len(layer.layouts))
            yield
        finally:
            for (part, layer), count in zip(parts, before, strict=True):
                setattr(part, str(layer.counter), count)


def _runs(softmaxes: Sequence[Softmax], moved: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """The places of softmaxes that follow each other in one call, over axes of one length. Fixed ones start anew."""
    starts = np.cumsum([at > 0 and moved[at - 1].any() and not moved[at].any() for at in range(len(moved))])

    def key(at: int) -> tuple[int, ...]:
        return softmaxes[at].call, softmaxes[at].given.shape[softmaxes[at].axis], starts[at]

    return (list(run) for _, run in groupby(range(len(softmaxes)), key))


def _routes(softmaxes: Sequence[Softmax], moved: Sequence[np.ndarray], run: list[int], named: Sequence[str]) -> bool:
    start = softmaxes[run[0]]
    if named:
        return any(f"{start.owner}.".startswith(f"{name}.") for name in named)
    return not moved[run[0]].any() and start.given.ndim > 1 and (len(run) > 1 or not start.given.any())


def _is_over_parents(first: Pass, run: list[int], again: Again) -> bool:
    """Sizes can't tell, so the couplings at the first place along the softmax's axis are cut.

    If that place is a parent, it agrees with nothing and the others are untouched. If it is a child, all are moved.
    """

    def cut(softmaxes: list[Softmax]) -> Tensor:
        couplings = softmaxes[-1].made.clone()
        if len(softmaxes) == run[0] + 1:
            couplings.select(softmaxes[-1].axis, 0).zero_()
        return couplings

    usual, changed = (one.given.movedim(one.axis, 0) for one in (first.softmaxes[run[1]], again(cut).softmaxes[run[1]]))
    return torch.equal(usual[1:], changed[1:]) or not changed[0].any()


def _layout(softmax: Softmax, count: int, parents: int, is_over_parents: bool) -> Layout:
    shape = tuple(softmax.given.shape)
    batch_axis = shape.index(count) if count in shape else None
    return Layout(parents, is_over_parents, prod(shape) % count == 0, batch_axis)


def _key(softmax: Softmax, count: int, layout: Layout) -> tuple[tuple[int, ...], int, int, Layout]:
    return tuple(softmax.given.shape), softmax.axis, count if layout.has_batch else 1, layout


@lru_cache(maxsize=8)
def _places(shape: tuple[int, ...], axis: int, images: int, layout: Layout) -> np.ndarray:
    """Each coupling's place in the flat softmax: (images, children, parents, and any copies of it)."""
    front = [] if layout.batch_axis is None else [layout.batch_axis]
    places, length = np.arange(prod(shape)).reshape(shape), shape[axis]
    if layout.is_over_parents:
        return np.moveaxis(places, [*front, axis], [0, -1][-len(front) - 1 :]).reshape(images, -1, length, 1)
    others = [at for at, size in enumerate(shape) if size == layout.parents and at not in (*front, axis)]
    if not others:  # the parents are folded in too, ahead of the images
        return np.moveaxis(places, axis, -1).reshape(layout.parents, images, -1, length).transpose(1, 3, 0, 2)
    moved = np.moveaxis(places, [*front, others[0], axis], [0, -2, -1][-len(front) - 2 :])
    return moved.reshape(images, -1, layout.parents, length).transpose(0, 3, 2, 1)


def _couplings(softmax: Softmax, count: int, layout: Layout) -> np.ndarray:
    own = softmax.made.float().cpu().numpy().ravel()[_places(*_key(softmax, count, layout))[..., 0]]
    return np.broadcast_to(own, (count, *own.shape[1:]))


def _written(couplings: np.ndarray, softmax: Softmax, count: int, layout: Layout) -> Tensor:
    places, flat = _places(*_key(softmax, count, layout)), np.empty(softmax.made.numel(), np.float32)
    flat[places] = couplings[: len(places), ..., None]
    return torch.from_numpy(flat).reshape(softmax.made.shape).to(softmax.made)


def _lengths(capsules: Tensor | None, count: int, number: int, kept: int) -> np.ndarray | None:
    """Of `number` capsules for each of `count` images, on whichever axes have those sizes."""
    if capsules is None or count not in capsules.shape:
        return None
    rows = capsules.movedim(list(capsules.shape).index(count), 0)[:kept]
    if number not in rows.shape[1:]:
        return None
    by_capsule = rows.movedim(list(rows.shape).index(number, 1), 1).reshape(kept, number, -1)
    return by_capsule.float().norm(dim=2).cpu().numpy()


def _joined(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if len(known) == len(parts) else None
