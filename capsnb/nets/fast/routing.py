"""Dynamic routing that never builds the votes."""

from collections.abc import Callable

import tensorflow as tf


def route_without_votes(children, kernel, iterations, squash):
    parents, d, count, dims = kernel.shape
    u = tf.transpose(children, [0, 2, 1])
    w = tf.reshape(kernel, [parents, d * count, dims])
    v = total = squash(tf.matmul(tf.reshape(u, [1, -1, d * count]), w) / parents)
    for _ in range(iterations - 1):
        back = tf.reshape(tf.matmul(total, w, transpose_b=True), [parents, -1, d, count])
        logits = tf.reduce_sum(back * u, 2, keepdims=True)
        e = tf.exp(logits - tf.stop_gradient(tf.reduce_max(logits, 0)))
        v = squash(tf.matmul(tf.reshape(e / tf.reduce_sum(e, 0) * u, [parents, -1, d * count]), w))
        total += v
    return tf.transpose(v, [1, 0, 2])
