"""Dynamic routing for `fit`, as compiled passes that TensorFlow calls through Python.

It is about twice as fast as `routing`, but a graph that holds it can't be exported or given to XLA.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
import tensorflow as tf
from numba.extending import is_jitted

from capsnb.nets.fast import routing_passes as passes
from capsnb.nets.fast.lanes import LANES, ROWS, zeros

Array = np.ndarray
FEWEST_CHILDREN = 100  # for a thread


def suits(kernel: tf.Tensor) -> bool:
    """A child must fit in the lanes, and numba mustn't be switched off."""
    return kernel.shape[1] <= LANES and is_jitted(passes.couple)


def route_compiled(children: tf.Tensor, kernel: tf.Tensor, iterations: int) -> tf.Tensor:
    """`children` is (batch, count, d), `kernel` is (parents, d, count, dims), and the result (batch, parents, dims)."""
    (parents, d, count, dims), batch = kernel.shape, tf.shape(children)[0]
    more_d, more_dims = -d % ROWS, -dims % ROWS  # zeros, which change nothing
    u = tf.pad(children, [[0, -batch % LANES], [0, 0], [0, more_d]])
    u = tf.transpose(tf.reshape(u, [-1, LANES, count, d + more_d]), [0, 2, 3, 1])
    w = tf.transpose(tf.pad(kernel, [[0, 0], [0, more_d], [0, 0], [0, more_dims]]), [2, 1, 0, 3])

    routing = _Routing(iterations)

    @tf.custom_gradient
    def routed(u: tf.Tensor, w: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        outputs = tf.numpy_function(routing.forward, [u, w], tf.float32)

        def gradient(d_outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            du, dw = tf.numpy_function(routing.backward, [d_outputs], [tf.float32] * 2)
            return tf.ensure_shape(du, u.shape), tf.ensure_shape(dw, w.shape)

        return tf.ensure_shape(outputs, [u.shape[0], *w.shape[2:], LANES]), gradient

    outputs = tf.reshape(tf.transpose(routed(u, w), [0, 3, 1, 2]), [-1, *w.shape[2:]])
    return tf.ensure_shape(outputs[:batch, :, :dims], [children.shape[0], parents, dims])


class _Routing:
    """Keeps the last `forward`'s arrays for `backward`, since TensorFlow would copy them out and in again.

    The votes reach the loss through each iteration's inputs and, but for the first, through its logits. For each of
    those, `vote_gradient` needs a share and a pull, so both have room for all of them.
    """

    def __init__(self, iterations: int) -> None:
        self.iterations = iterations
        # The large arrays are used again at each step, since fresh memory is slow to touch.
        self.room = lru_cache(maxsize=3)(lambda _name, shape: zeros(shape))

    def forward(self, u: Array, w: Array) -> Array:
        (groups, count, d, _), (parents, dims), terms = u.shape, w.shape[2:], 2 * self.iterations - 1
        self.u, self.w = u, w.reshape(count, d, -1)
        self.shares = self.room("shares", (terms, groups, count, parents, LANES))  # the couplings come first
        self.inputs = zeros((self.iterations, groups, parents, dims, LANES))
        self.totals = zeros(self.inputs.shape)  # of the outputs before each iteration
        for n in range(self.iterations):
            self.inputs[n] = sum(self._run(passes.couple, self.totals[n], self.shares[n]))
            outputs = _squash(self.inputs[n])
            self.totals[n + 1 :] += outputs
        return outputs

    def backward(self, d_outputs: Array) -> tuple[Array, Array]:
        couplings, d_logits = np.split(self.shares, [self.iterations])
        pulls, d_total = zeros((len(self.shares), *d_outputs.shape)), np.zeros_like(d_outputs)
        pulls[self.iterations :] = self.totals[1:]
        d_inputs = pulls[: self.iterations]  # a view, filled below
        d_inputs[-1] = _squash_gradient(self.inputs[-1], d_outputs)
        for n in range(self.iterations - 1, 0, -1):
            d_total += sum(self._run(passes.couple_gradient, d_inputs[n], couplings[n], d_logits[n - 1]))
            d_inputs[n - 1] = _squash_gradient(self.inputs[n - 1], d_total)
        du, dw = self.room("du", self.u.shape), self.room("dw", self.w.shape)
        self._run(passes.vote_gradient, self.shares, pulls, du, dw)
        return du, dw.reshape(*dw.shape[:2], *d_outputs.shape[1:3])

    def _run(self, work: Callable, *arrays: Array) -> list[Any]:
        """A pass's results for each thread's part of the children. This thread takes the first."""
        count = len(self.w)
        parts = min(_threads(), count // FEWEST_CHILDREN + 1)
        first, *rest = pairwise(count * part // parts for part in range(parts + 1))
        others = [_pool().submit(work, *span, self.u, self.w, *arrays) for span in rest]
        return [work(*first, self.u, self.w, *arrays), *(other.result() for other in others)]


def _squash(s: Array) -> Array:
    """`vectors.squash` in NumPy, along axis 2."""
    squared = np.square(s).sum(2, keepdims=True) + 1e-14
    return s * (np.sqrt(squared) / (1 + squared))


def _squash_gradient(s: Array, d: Array) -> Array:
    squared = np.square(s).sum(2, keepdims=True) + 1e-14
    along = (s * d).sum(2, keepdims=True) * (1 - squared) / (squared * (1 + squared))
    return (d + s * along) * (np.sqrt(squared) / (1 + squared))


@cache
def _threads() -> int:
    """As many as TensorFlow has."""
    stated = tf.config.threading.get_intra_op_parallelism_threads() or int(os.getenv("TF_NUM_INTRAOP_THREADS") or 0)
    return stated or joblib.cpu_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_threads())
