"""Convolution as one small matrix product for each frequency.

The Fourier transforms are real matrix products too, and a complex product takes three real ones:
(a + bi)(c + di) = (p - r) + (p + q)i, where p = (a + b)c, q = a(d - c) and r = b(c + d).
Down the height the frequencies lie halfway between the usual ones. They then come in conjugate pairs, so that
half of them carry everything. Only the outputs that wrap round the edge differ, and those are dropped.
"""

from math import ceil

import numpy as np
import tensorflow as tf


class Spectral:
    """A valid convolution of images of one size. A stride makes the image's phases into further channels."""

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        self.stride, self.channels, self.filters = stride, stride**2 * kernel[2], kernel[3]
        self.out_height, self.out_width = ((image[axis] - kernel[axis]) // stride + 1 for axis in (0, 1))
        self.k_height, self.k_width = (ceil(side / stride) for side in kernel[:2])
        self.height, self.width = self.out_height + self.k_height - 1, self.out_width + self.k_width - 1
        self.bins = ceil(self.height / 2)
        self.products = self.bins * 3 * self.width
        self.down = np.exp(-2j * np.pi * np.outer(np.arange(self.bins) + 0.5, np.arange(self.height)) / self.height)
        self.across = np.exp(-2j * np.pi * np.outer(np.arange(self.width), np.arange(self.width)) / self.width)

    def spectrum(self, kernel: tf.Tensor) -> tf.Tensor:
        """The kernel as (products, channels, filters)."""
        kernel = _fit(kernel, 0, (self.k_height * self.stride, self.k_width * self.stride))
        kernel = tf.transpose(tf.reshape(kernel, [self.k_height, self.stride, self.k_width, -1]), [0, 2, 1, 3])
        down, across = self.down[:, : self.k_height].conj(), self.across[:, : self.k_width].conj()
        spectrum = _transform(kernel, down, across, [[1, 0], [-1, 1], [1, 1]])
        return tf.reshape(spectrum, [self.products, self.channels, self.filters])

    def arranged(self, x: tf.Tensor) -> tf.Tensor:
        """Images as (height, width, batch, channels…)."""
        x = _fit(x, 1, (self.height * self.stride, self.width * self.stride))
        x = tf.reshape(x, [-1, self.height, self.stride, self.width, self.channels // self.stride])
        return tf.transpose(x, [1, 3, 0, 2, 4])

    def __call__(self, x: tf.Tensor, spectrum: tf.Tensor) -> tf.Tensor:
        """From arranged images to (batch, height, width, filters)."""
        height, width, bins = self.height, self.width, self.bins
        x = _transform(x, self.down, self.across, [[1, 1], [1, 0], [0, 1]])
        y = tf.matmul(tf.reshape(x, [self.products, -1, self.channels]), spectrum)  # (products, batch, filters)

        parts = np.kron([[1, 0, -1], [1, 1, 0]], np.eye(width))  # from p, q and r to real and imaginary parts
        across = _as_real(self.across.conj()[: self.out_width] / width) @ parts
        paired = np.where(2 * np.arange(bins) + 1 == height, 1, 2)
        down = (self.down.conj().T * paired)[: self.out_height] / height
        down = np.stack([down.real, -down.imag], 2).reshape(self.out_height, 2 * bins)
        y = _apply(across, tf.reshape(y, [bins, 3 * width, -1]))  # (bins, 2 × out_width, batch × filters)
        y = _apply(down, tf.reshape(y, [2 * bins, -1]))
        return tf.transpose(tf.reshape(y, [self.out_height, self.out_width, -1, self.filters]), [2, 0, 1, 3])


def _transform(t: tf.Tensor, down: np.ndarray, across: np.ndarray, mixes: list[list[int]]) -> tf.Tensor:
    """From (height, width, …) to (bins, 3 × frequencies, …): three mixes of each real and imaginary part."""
    bins, height = down.shape
    t = _apply(np.stack([down.real, down.imag], 1).reshape(2 * bins, height), tf.reshape(t, [height, -1]))
    mixed = np.kron(mixes, np.eye(len(across))) @ _as_real(across)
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
