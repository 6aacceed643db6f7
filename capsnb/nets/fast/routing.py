"""Dynamic routing that never builds the votes.

Child i's logit for parent j is u_i · (W_ijᵀ t_j), where t_j is the sum of the parent's earlier outputs, and the
parent's input is the sum over i of W_ij (c_ij u_i). Both are matrix products. They are taken a few parents at a time,
and the gradient recomputes what it needs, so that the large tensors stay in the processor's cache.
"""

from collections.abc import Callable
from math import ceil

import tensorflow as tf

from capsnb.nets.fast.fusion import fused

BLOCK_FLOATS = 1_500_000
MOST_BLOCKS = 16  # each one adds to the graph


def route_without_votes(
    children: tf.Tensor, kernel: tf.Tensor, iterations: int, squash: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    """`children` is (batch, count, d), `kernel` is (parents, d, count, dims), and the result (batch, parents, dims)."""
    parents, d, count, dims = kernel.shape
    u = tf.transpose(children, [0, 2, 1])  # (batch, d, count), so that sums over d run along whole rows
    w = tf.reshape(kernel, [parents, d * count, dims])
    side_by_side = tf.reshape(tf.transpose(w, [1, 0, 2]), [d * count, parents * dims])
    s = tf.reshape(tf.matmul(tf.reshape(u, [-1, d * count]), side_by_side), [-1, parents, dims]) / parents
    v = total = squash(tf.transpose(s, [1, 0, 2]))  # (parents, batch, dims)
    for _ in range(iterations - 1):
        v = squash(_iterate(total, u, w))
        total += v
    return tf.transpose(v, [1, 0, 2])


@tf.custom_gradient
def _iterate(total: tf.Tensor, u: tf.Tensor, w: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """The parents' next input, from the sum of their outputs so far."""
    (batch, d, count), parents = u.shape, w.shape[0]
    size = max(BLOCK_FLOATS // ((batch or 32) * d * count), ceil(parents / MOST_BLOCKS))
    sizes = [min(size, parents - start) for start in range(0, parents, size)]

    def blocks(*tensors: tf.Tensor) -> zip:
        return zip(*(tf.split(tensor, sizes) for tensor in tensors), strict=True)

    def down(z: tf.Tensor, w: tf.Tensor) -> tf.Tensor:  # (block, batch, dims) to (block, batch, d, count)
        return tf.reshape(tf.matmul(z, w, transpose_b=True), [w.shape[0], -1, d, count])

    def agreement(back: tf.Tensor) -> tf.Tensor:  # to (block, batch, 1, count)
        return _fused_agreement(back, u) if len(sizes) > 2 else tf.reduce_sum(back * u, 2, keepdims=True)

    def weighted(shares: tf.Tensor) -> tf.Tensor:  # to (block, batch, d × count)
        return tf.reshape(shares * u, [shares.shape[0], -1, d * count])

    logits = tf.concat([agreement(down(*block)) for block in blocks(total, w)], 0)
    odds = tf.exp(logits - tf.reduce_max(logits, 0))
    c = odds * tf.math.reciprocal(tf.reduce_sum(odds, 0))

    def gradient(ds: tf.Tensor) -> tuple[tf.Tensor, ...]:
        agreements, du, dw, dt = [], [], [], []
        for ds_j, w_j, c_j in blocks(ds, w, c):
            back = down(ds_j, w_j)
            agreements.append(agreement(back))
            du.append(_over_parents(c_j * back))
        dc = tf.concat(agreements, 0)
        dl = c * (dc - tf.reduce_sum(c * dc, 0))
        for ds_j, w_j, c_j, dl_j, t_j in blocks(ds, w, c, dl, total):
            pull = weighted(dl_j)
            dt.append(tf.matmul(pull, w_j))
            dw.append(tf.matmul(ds_j, weighted(c_j), transpose_a=True) + tf.matmul(t_j, pull, transpose_a=True))
            du.append(_over_parents(dl_j * down(t_j, w_j)))
        return tf.concat(dt, 0), tf.add_n(du), tf.transpose(tf.concat(dw, 0), [0, 2, 1])

    return tf.concat([tf.matmul(weighted(c_j), w_j) for c_j, w_j in blocks(c, w)], 0), gradient


@fused
def _fused_agreement(back: tf.Tensor, u: tf.Tensor) -> tf.Tensor:
    """One pass, which pays on large layers. XLA is several times slower if this is written as a reduction."""
    d = u.shape[1]
    return tf.add_n([a * b for a, b in zip(tf.split(back, d, 2), tf.split(u, d, 1), strict=True)])


def _over_parents(t: tf.Tensor) -> tf.Tensor:
    return t[0] if t.shape[0] == 1 else tf.reduce_sum(t, 0)
