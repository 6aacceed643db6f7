"""The two sums of EM routing, each in one pass over the votes, with gradients that recompute the deviations.

Shapes are those of `matrices.em_route`. XLA fuses a sum with its terms only if it is written out as additions.
"""

from collections.abc import Callable

import tensorflow as tf

from capsnb.nets.fast.fusion import fused

MOST_TERMS = 36  # each one adds to the compiled code


@tf.custom_gradient
def moments(votes: tf.Tensor, shares: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable]:
    mean, variance = _moments(votes, shares)

    def gradient(d_mean: tf.Tensor, d_variance: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        d_mean -= 2 * d_variance * mean * (1 - tf.reduce_sum(shares, 0))  # the shares may sum to less than 1
        return _moments_gradient(votes, shares, mean, d_mean, d_variance)

    return (mean, variance), gradient


@tf.custom_gradient
def distances(votes: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    return _distances(votes, mean, variance), lambda d: _distances_gradient(votes, mean, variance, d)


@fused
def _moments(votes: tf.Tensor, shares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    mean = _over_children(lambda v, s: s * v, votes, shares)
    return mean, _over_children(lambda v, s: s * tf.square(v - mean), votes, shares)


@fused
def _moments_gradient(
    votes: tf.Tensor, shares: tf.Tensor, mean: tf.Tensor, d_mean: tf.Tensor, d_variance: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    d_shares = _over_pose(lambda v, m, dm, dv: v * dm + tf.square(v - m) * dv, votes, mean, d_mean, d_variance)
    return shares * (d_mean + 2 * d_variance * (votes - mean)), d_shares


@fused
def _distances(votes: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
    return _over_pose(lambda v, m, p: tf.square(v - m) * p, votes, mean, 1 / variance)


@fused
def _distances_gradient(votes: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor, d: tf.Tensor) -> tuple[tf.Tensor, ...]:
    precision = 1 / variance
    d_mean = -2 * precision * _over_children(lambda v, g: g * (v - mean), votes, d)
    d_variance = -tf.square(precision) * _over_children(lambda v, g: g * tf.square(v - mean), votes, d)
    return 2 * d * (votes - mean) * precision, d_mean, d_variance


def _over_children(term: Callable[..., tf.Tensor], *tensors: tf.Tensor) -> tf.Tensor:
    children = tensors[0].shape[0]
    terms = max(count for count in range(1, MOST_TERMS + 1) if children % count == 0)
    return tf.reduce_sum(tf.add_n(list(map(term, *(tf.split(tensor, terms) for tensor in tensors)))), 0)


def _over_pose(term: Callable[..., tf.Tensor], *tensors: tf.Tensor) -> tf.Tensor:
    return tf.add_n(list(map(term, *(tf.split(tensor, 16, -2) for tensor in tensors))))
