"""Vector capsules (Sabour et al. 2017): the squash, primary capsules, dynamic routing, margin loss and decoder."""

from collections.abc import Callable
from math import prod, sqrt

import keras
from keras import ops
from keras.initializers import GlorotUniform, RandomNormal

from capsnb.nets import fast
from capsnb.nets.backend import Tensor
from capsnb.nets.features import Conv, Normalise
from capsnb.nets.seeding import UNSEEDED, Seeds
from capsnb.runtime.errors import check_counts
from capsnb.specs import Json

Squashing = Callable[[Tensor], Tensor]


def length(capsules: Tensor) -> Tensor:
    """Each capsule's length. The small constant keeps the gradient finite at zero."""
    return ops.sqrt(ops.sum(ops.square(capsules), axis=-1) + 1e-14)


def squash(s: Tensor) -> Tensor:
    """Keep each vector's direction, and take its length r to r² / (1 + r²)."""
    r = ops.expand_dims(length(s), -1)
    return s * (r / (1 + ops.square(r)))


def route(votes: Tensor, iterations: int, squash: Squashing = squash) -> tuple[Tensor, list[Tensor]]:
    """Dynamic routing, for votes of shape (batch, child i, parent j, dimension k).

    Returns the parent capsules, and the couplings that each iteration used.
    """
    logits = ops.zeros_like(votes[..., 0])  # (batch, i, j)
    couplings = []
    for _ in range(iterations):
        couplings.append(ops.softmax(logits, axis=2))  # each child shares itself among the parents
        parents = squash(ops.einsum("bij,bijk->bjk", couplings[-1], votes))  # (batch, j, k)
        logits = logits + ops.einsum("bjk,bijk->bij", parents, votes)  # agreement
    return parents, couplings


def marks(labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """What is present and what is absent: from a class for each image, or a row of 1, 0 and -1 for unknown."""
    labels = ops.convert_to_tensor(labels)
    if len(labels.shape) == 2 and labels.shape[1] == classes:
        return ops.cast(ops.equal(labels, 1), "float32"), ops.cast(ops.equal(labels, 0), "float32")
    present = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), classes)
    return present, 1 - present


def findings_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """Cross-entropy for each finding on its own."""
    present, absent = marks(labels, logits.shape[-1])
    return ops.sum(present * ops.softplus(-logits) + absent * ops.softplus(logits), axis=-1)


def margin_loss(labels: Tensor, lengths: Tensor) -> Tensor:
    """For each image: the true class should be longer than 0.9, and the others shorter than 0.1."""
    present, absent = marks(labels, lengths.shape[-1])  # (batch, classes)
    too_short, too_long = ops.relu(0.9 - lengths), ops.relu(lengths - 0.1)
    return ops.sum(present * ops.square(too_short) + 0.5 * absent * ops.square(too_long), axis=-1)


def _saved(function: Squashing) -> Json:
    return {} if function is squash else {"squash": keras.saving.serialize_keras_object(function)}


def _loaded(given: Squashing | Json) -> Squashing:
    return given if callable(given) else keras.saving.deserialize_keras_object(given)


@keras.saving.register_keras_serializable("capsnb")
class Squash(keras.Layer):
    def __init__(self, squash: Squashing = squash, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.function = squash

    def call(self, s: Tensor) -> Tensor:
        return self.function(s)


@keras.saving.register_keras_serializable("capsnb")
class Lengths(keras.Layer):
    """From class capsules to scores."""

    def call(self, capsules: Tensor) -> Tensor:
        return length(capsules)


@keras.saving.register_keras_serializable("capsnb")
class PrimaryCapsules(keras.Layer):
    """A convolution whose channels are read as capsules. A `gain` adds batch normalisation before the squash."""

    def __init__(
        self,
        types: int,
        dims: int,
        kernel_size: int,
        strides: int,
        gain: float = 0.0,
        seed: int | None = None,
        squash: Squashing | Json = squash,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        check_counts(types=types, dims=dims, kernel_size=kernel_size, strides=strides)
        self.types, self.dims, self.kernel_size, self.strides, self.gain = types, dims, kernel_size, strides, gain
        self.conv = Conv(types * dims, kernel_size, strides, kernel_initializer=GlorotUniform(seed))
        self.normalise = Normalise(gamma_initializer=keras.initializers.Constant(gain)) if gain else None
        self.squash = Squash(_loaded(squash))

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.conv.build(input_shape)
        if self.normalise is not None:
            self.normalise.build(self.compute_output_shape(input_shape))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], prod(self.conv.compute_output_shape(input_shape)[1:]) // self.dims, self.dims

    def call(self, features: Tensor, training: bool = False) -> Tensor:
        return self.capsules(self.conv(features, training=training), training)

    def capsules(self, grid: Tensor, training: bool) -> Tensor:
        """From the convolution's (batch, height, width, types × dims)."""
        capsules = ops.reshape(grid, (-1, prod(grid.shape[1:]) // self.dims, self.dims))  # (batch, capsules, dims)
        if self.normalise is not None:
            capsules = self.normalise(capsules, training=training)
        return self.squash(capsules)

    def get_config(self) -> Json:
        names = ("types", "dims", "kernel_size", "strides", "gain")
        return super().get_config() | {name: getattr(self, name) for name in names} | _saved(self.squash.function)


@keras.saving.register_keras_serializable("capsnb")
class RoutedCapsules(keras.Layer):
    """Capsules that the layer below votes for, with dynamic routing and no bias.

    The weights start with deviation gain × capsules / √(children × dims), which gives the first lengths the same
    size whatever the counts, so that stacked layers neither vanish nor saturate. A gain of 0 gives deviation 0.01.
    `squash` is any function of vectors along the last axis, here and in `PrimaryCapsules`.
    """

    def __init__(
        self,
        capsules: int,
        dims: int,
        routings: int = 3,
        gain: float = 0.75,
        seed: int | None = None,
        squash: Squashing | Json = squash,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        check_counts(capsules=capsules, dims=dims, routings=routings)
        self.capsules, self.dims, self.routings, self.gain = capsules, dims, routings, gain
        self.seed, self.squash = seed, _loaded(squash)

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, children, child_dims = input_shape
        deviation = self.gain * self.capsules / sqrt(children * self.dims) or 0.01
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.capsules, child_dims, children, self.dims),
            initializer=RandomNormal(stddev=deviation, seed=self.seed),
        )

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.capsules, self.dims

    def votes(self, children: Tensor) -> Tensor:
        """Each child's prediction of each parent."""
        return ops.einsum("bid,jdik->bijk", children, self.kernel)

    def couplings(self, votes: Tensor, iterations: int) -> list[Tensor]:
        """How much of each vote reaches its parent, at each iteration. A new routing rule overrides this."""
        return route(votes, iterations, self.squash)[1]

    def combine(self, votes: Tensor, couplings: Tensor) -> Tensor:
        """The parents, from their votes."""
        return self.squash(ops.einsum("bij,bijk->bjk", couplings, votes))

    def call(self, children: Tensor) -> Tensor:
        if not fast.enabled() or type(self) is not RoutedCapsules:  # the fast forms know only this rule
            votes = self.votes(children)
            return self.combine(votes, self.couplings(votes, self.routings)[-1])
        from capsnb.nets.fast.routing import route_without_votes

        return route_without_votes(children, self.kernel, self.routings, self.squash)

    def get_config(self) -> Json:
        names = ("capsules", "dims", "routings", "gain")
        return super().get_config() | {name: getattr(self, name) for name in names} | _saved(self.squash)


@keras.saving.register_keras_serializable("capsnb")
class Decoder(keras.Layer):
    """Redraw the image from one class capsule: that of `labels` if given, and otherwise the longest."""

    redraws = True

    def __init__(
        self,
        image_shape: tuple[int, ...],
        units: tuple[int, ...] = (512, 1024),
        seeds: Seeds = UNSEEDED,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.image_shape, self.units = tuple(image_shape), tuple(units)
        layers = [*((size, "relu") for size in units), (prod(image_shape), "sigmoid")]
        self.dense = [keras.layers.Dense(*layer, kernel_initializer=GlorotUniform(next(seeds))) for layer in layers]

    def build(self, input_shape: tuple[int, ...]) -> None:
        for layer, size in zip(self.dense, (prod(input_shape[1:]), *self.units), strict=True):
            layer.build((None, size))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], *self.image_shape

    def call(self, capsules: Tensor, labels: Tensor = None) -> Tensor:
        _, classes, dims = capsules.shape
        chosen, _ = marks(ops.argmax(length(capsules), -1) if labels is None else labels, classes)
        x = ops.reshape(capsules * ops.expand_dims(ops.cast(chosen, capsules.dtype), -1), (-1, classes * dims))
        for layer in self.dense:
            x = layer(x)
        return ops.reshape(x, (-1, *self.image_shape))

    def get_config(self) -> Json:
        return super().get_config() | {"image_shape": self.image_shape, "units": self.units}
