"""Matrix capsules with EM routing (Hinton et al. 2018), with the safeguards of Gritzman 2019.

A capsule is 17 numbers: a 4×4 pose, then an activation.
"""

from math import sqrt
from typing import Any

import keras
import numpy as np
from keras import ops

from capsnb.nets.features import Conv, Normalise
from capsnb.nets.vectors import check_counts

Tensor = Any
VARIANCE_FLOOR = 1e-2
EPSILON = 1e-7


def em_route(
    votes: Tensor, activations: Tensor, windows: np.ndarray, beta_a: Tensor, beta_u: Tensor, iterations: int
) -> tuple[Tensor, Tensor]:
    """Fit one Gaussian to each parent's votes, and return the parents' poses and activations.

    `votes` is (batch, positions, slots, child types, parent types, 16) and `activations` is (batch, positions, slots,
    child types). `windows` is (positions, slots): the position of the children that each slot of a window sees.
    """
    _, _, slots, types, parents, _ = votes.shape
    owners = _owners(windows)
    seen = np.bincount(windows.ravel())[windows]  # by how many windows
    assigned = ops.convert_to_tensor(1 / (seen * parents), votes.dtype)[..., None, None]
    usual = len(np.unique(windows)) * types / (len(windows) * parents)  # what a parent gets if all share alike
    for step in range(iterations):
        # M-step: each parent's mean, variance and activation, from the votes assigned to it
        weights = assigned * ops.expand_dims(activations, -1)  # (batch, positions, slots, types, parents)
        amount = ops.sum(weights, (2, 3), keepdims=True)
        shares = ops.expand_dims(weights / (amount + EPSILON), -1)
        mean = ops.sum(shares * votes, (2, 3), keepdims=True)
        squares = ops.square(votes - mean)
        variance = ops.sum(shares * squares, (2, 3), keepdims=True) + VARIANCE_FLOOR
        log_spread = 0.5 * ops.sum(ops.log(variance), -1)
        cost = (16 * beta_u + log_spread) * amount * (DATA / usual)
        logit = 0.01 * (1 - 0.95 ** (step + 1)) * (BETA * beta_a - cost)
        if step == iterations - 1:
            break
        # E-step: each child shares itself among every parent that sees it, at whatever position
        fit = ops.log_sigmoid(logit) - log_spread - 0.5 * ops.sum(squares / variance, -1)
        by_slot = ops.reshape(ops.logsumexp(fit, -1), (-1, len(windows) * slots, types))
        by_slot = ops.pad(by_slot, [(0, 0), (0, 1), (0, 0)], constant_values=-1e30)
        by_child = ops.logsumexp(ops.take(by_slot, owners, axis=1), 2)  # (batch, child positions, types)
        assigned = ops.exp(fit - ops.expand_dims(ops.take(by_child, windows, axis=1), -1))
    return mean[:, :, 0, 0], ops.sigmoid(logit[:, :, 0, 0])


import os

DATA = float(os.environ.get("DATA", 100))
BETA = float(os.environ.get("BETA", 1000))


def _owners(windows: np.ndarray) -> np.ndarray:
    """For each child position, the slots that see it, padded with one past the last slot."""
    slots = [np.flatnonzero(windows == position) for position in range(windows.max() + 1)]
    most = max(map(len, slots))
    return np.array([np.pad(found, (0, most - len(found)), constant_values=windows.size) for found in slots])


def spread_loss(labels: Tensor, activations: Tensor, margin: Tensor) -> Tensor:
    """For each image: the true class should lead every other by the margin."""
    present = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), activations.shape[-1])
    lead = ops.sum(present * activations, -1, keepdims=True) - activations
    return ops.sum((1 - present) * ops.square(ops.relu(margin - lead)), -1)


@keras.saving.register_keras_serializable("capsnb")
class PrimaryPoses(keras.Layer):
    """A 1×1 convolution whose channels are read as matrix capsules."""

    def __init__(self, types: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_counts(types=types)
        self.types = types
        self.conv = Conv(types * 17, 1)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.conv.build(input_shape)

    def call(self, features: Tensor) -> Tensor:
        capsules = ops.reshape(self.conv(features), (-1, *features.shape[1:3], self.types, 17))
        return ops.concatenate([capsules[..., :16], ops.sigmoid(capsules[..., 16:])], -1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"types": self.types}


@keras.saving.register_keras_serializable("capsnb")
class MatrixCapsules(keras.Layer):
    """Convolutional capsules with EM routing, from and to (batch, height, width, types, 17).

    With `kernel_size=0` they are class capsules: one window sees every child, positions share their matrices, and
    each child's coordinates are added to its votes.
    """

    def __init__(self, types: int, kernel_size: int, strides: int = 1, routings: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_counts(types=types, kernel_size=kernel_size or 1, strides=strides, routings=routings)
        self.types, self.kernel_size, self.strides, self.routings = types, kernel_size, strides, routings

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, height, width, child_types, _ = input_shape
        window = (self.kernel_size or height, self.kernel_size or width)
        windows = np.lib.stride_tricks.sliding_window_view(np.arange(height * width).reshape(height, width), window)
        windows = windows[:: self.strides, :: self.strides]
        self.grid = windows.shape[:2]
        self.windows = windows.reshape(-1, window[0] * window[1])
        self.coordinates = np.zeros((height * width, 1, 1, 16), "float32")
        self.coordinates[:, 0, 0, 3] = np.repeat((np.arange(height) + 0.5) / height, width)
        self.coordinates[:, 0, 0, 7] = np.tile((np.arange(width) + 0.5) / width, height)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.kernel_size**2 or 1, child_types, self.types, 4, 4),
            initializer=keras.initializers.RandomNormal(stddev=float(os.environ.get("STD", 1))),
        )
        self.beta_a = self.add_weight(name="beta_a", shape=(self.types,), initializer="zeros")
        self.beta_u = self.add_weight(name="beta_u", shape=(self.types,), initializer="zeros")

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], *self.grid, self.types, 17

    def call(self, capsules: Tensor) -> Tensor:
        _, height, width, child_types, _ = capsules.shape
        positions, slots = self.windows.shape
        capsules = ops.reshape(capsules, (-1, height * width, child_types, 17))
        children = ops.take(capsules, self.windows, axis=1)  # (batch, positions, slots, child types, 17)
        poses = ops.reshape(children[..., :16], (-1, positions, slots, child_types, 4, 4))
        kernel = ops.broadcast_to(self.kernel, (slots, *self.kernel.shape[1:]))
        votes = ops.einsum("bpsixy,sijyz->bpsijxz", poses, kernel)
        votes = ops.reshape(votes, (-1, positions, slots, child_types, self.types, 16))
        if not self.kernel_size:
            votes = votes + self.coordinates
        pose, activation = em_route(votes, children[..., 16], self.windows, self.beta_a, self.beta_u, self.routings)
        return ops.reshape(
            ops.concatenate([pose, ops.expand_dims(activation, -1)], -1), (-1, *self.grid, self.types, 17)
        )

    def get_config(self) -> dict[str, Any]:
        names = ("types", "kernel_size", "strides", "routings")
        return super().get_config() | {name: getattr(self, name) for name in names}
