"""Convolution as one small matrix product for each frequency.

The Fourier transforms are real matrix products too, and a complex product takes three real ones:
(a + bi)(c + di) = (p - r) + (p + q)i, where p = (a + b)c, q = a(d - c) and r = b(c + d).
Along the width the frequencies lie halfway between the usual ones. They then come in conjugate pairs, so that
half of them carry everything. Only the outputs that wrap round the edge differ, and those are dropped.
"""

from math import ceil

import numpy as np
import tensorflow as tf


def convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """The faster of the two convolutions for this shape and batch."""
    kernel = tf.convert_to_tensor(kernel)

    def plain() -> tf.Tensor:
        return tf.nn.conv2d(x, kernel, stride, padding.upper())

    def spectral() -> tf.Tensor:
        return spectral_conv(_pad_same(x, kernel, stride) if padding == "same" else x, kernel, stride)

    least = smallest_batch(x.shape[1:3], kernel.shape, stride, padding) if x.shape[1:].is_fully_defined() else None
    if least is None:
        return plain()
    if x.shape[0] is not None:
        return spectral() if x.shape[0] >= least else plain()
    return tf.cond(tf.shape(x)[0] >= least, spectral, plain)


def smallest_batch(image: tuple[int, ...], kernel: tuple[int, ...], stride: int, padding: str) -> int | None:
    return 16 if kernel[2] >= 16 else None


def spectral_conv(x: tf.Tensor, kernel: tf.Tensor, stride: int = 1) -> tf.Tensor:
    """A valid convolution of (batch, height, width, channels) images."""
    out_height, out_width = ((x.shape[axis + 1] - kernel.shape[axis]) // stride + 1 for axis in (0, 1))
    k_height, k_width = (ceil(side / stride) for side in kernel.shape[:2])
    height, width = out_height + k_height - 1, out_width + k_width - 1
    channels, filters = stride**2 * kernel.shape[2], kernel.shape[3]

    # A strided convolution is an ordinary one over the image's phases, taken as more channels.
    x = _fit(x, 1, (height * stride, width * stride))
    x = tf.reshape(x, [-1, height, stride, width, channels // stride])
    x = tf.transpose(x, [3, 1, 0, 2, 4])  # (width, height, batch, channels…)
    kernel = _fit(kernel, 0, (k_height * stride, k_width * stride))
    kernel = tf.transpose(tf.reshape(kernel, [k_height, stride, k_width, -1]), [2, 0, 1, 3])

    bins = ceil(width / 2)
    along_w = np.exp(-2j * np.pi * np.outer(np.arange(bins) + 0.5, np.arange(width)) / width)
    along_h = np.exp(-2j * np.pi * np.outer(np.arange(height), np.arange(height)) / height)
    left = _transform(x, along_w, along_h, [[1, 1], [1, 0], [0, 1]])
    right = _transform(kernel, along_w[:, :k_width].conj(), along_h[:, :k_height].conj(), [[1, 0], [-1, 1], [1, 1]])
    count = bins * 3 * height
    products = tf.matmul(tf.reshape(left, [count, -1, channels]), tf.reshape(right, [count, channels, filters]))

    back_h = np.kron([[1, 0, -1], [1, 1, 0]], np.eye(height))  # from p, q and r to real and imaginary parts
    back_h = _as_real(along_h.conj()[:out_height] / height) @ back_h
    paired = np.where(2 * np.arange(bins) + 1 == width, 1, 2)
    back_w = (along_w.conj().T * paired)[:out_width] / width
    back_w = np.stack([back_w.real, -back_w.imag], 2).reshape(out_width, 2 * bins)
    y = _apply(back_h, tf.reshape(products, [bins, 3 * height, -1]))  # (bins, 2 × out_height, batch × filters)
    y = _apply(back_w, tf.reshape(y, [2 * bins, -1]))
    return tf.transpose(tf.reshape(y, [out_width, out_height, -1, filters]), [2, 1, 0, 3])


def _transform(t: tf.Tensor, along_w: np.ndarray, along_h: np.ndarray, mixes: list[list[int]]) -> tf.Tensor:
    """From (width, height, …) to (bins, 3 × frequencies, …): three mixes of each real and imaginary part."""
    bins, width = along_w.shape
    t = _apply(np.stack([along_w.real, along_w.imag], 1).reshape(2 * bins, width), tf.reshape(t, [width, -1]))
    mixed = np.kron(mixes, np.eye(len(along_h))) @ _as_real(along_h)
    return _apply(mixed, tf.reshape(t, [bins, mixed.shape[1], -1]))


def _as_real(matrix: np.ndarray) -> np.ndarray:
    """The real matrix that acts on real parts stacked over imaginary parts."""
    return np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def _apply(matrix: np.ndarray, t: tf.Tensor) -> tf.Tensor:
    return tf.matmul(tf.constant(matrix, t.dtype), t)


def _fit(t: tf.Tensor, first: int, sides: tuple[int, int]) -> tf.Tensor:
    """Crop, or pad with zeros, two neighbouring axes to these sides."""
    extra = [0] * 4
    extra[first : first + 2] = np.subtract(sides, t.shape[first : first + 2])
    if min(extra) < 0:
        t = t[(slice(None),) * first + (slice(sides[0]), slice(sides[1]))]
    return tf.pad(t, [[0, max(0, n)] for n in extra]) if max(extra) > 0 else t


def _pad_same(x: tf.Tensor, kernel: tf.Tensor, stride: int) -> tf.Tensor:
    sides = zip(x.shape[1:3], kernel.shape[:2], strict=True)
    totals = [max(0, (ceil(side / stride) - 1) * stride + size - side) for side, size in sides]
    return tf.pad(x, [[0, 0], *([total // 2, total - total // 2] for total in totals), [0, 0]])
