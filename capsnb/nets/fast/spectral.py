"""Convolution as one small matrix product for each frequency.

The Fourier transforms are real matrix products too, and a complex product takes three real ones:
(a + bi)(c + di) = (p - r) + (p + q)i, where p = (a + b)c, q = a(d - c) and r = b(c + d).
Down the height the frequencies lie halfway between the usual ones. They then come in conjugate pairs, so that
half of them carry everything. Only the outputs that wrap round the edge differ, and those are dropped.
"""

from math import ceil

import numpy as np
import tensorflow as tf

from capsnb.nets.fast.phases import Form, apply


class Spectral(Form):
    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        super().__init__(image, kernel, stride)
        self.bins = ceil(self.height / 2)
        self.down = np.exp(-2j * np.pi * np.outer(np.arange(self.bins) + 0.5, np.arange(self.height)) / self.height)
        self.across = np.exp(-2j * np.pi * np.outer(np.arange(self.width), np.arange(self.width)) / self.width)

    @property
    def products(self) -> int:
        return self.bins * 3 * self.width

    @property
    def operations(self) -> int:
        return 4 * self.width + self.height

    def spectrum(self, kernel: tf.Tensor) -> tf.Tensor:
        down, across = self.down[:, : self.k_height].conj(), self.across[:, : self.k_width].conj()
        spectrum = _transform(self.arranged_kernel(kernel), down, across, [[1, 0], [-1, 1], [1, 1]])
        return tf.reshape(spectrum, [self.products, self.channels, self.filters])

    def __call__(self, x: tf.Tensor, spectrum: tf.Tensor) -> tf.Tensor:
        height, width, bins = self.height, self.width, self.bins
        x = _transform(x, self.down, self.across, [[1, 1], [1, 0], [0, 1]])
        y = tf.matmul(tf.reshape(x, [self.products, -1, self.channels]), spectrum)  # (products, batch, filters)

        parts = np.kron([[1, 0, -1], [1, 1, 0]], np.eye(width))  # from p, q and r to real and imaginary parts
        across = _as_real(self.across.conj()[: self.out_width] / width) @ parts
        paired = np.where(2 * np.arange(bins) + 1 == height, 1, 2)
        down = (self.down.conj().T * paired)[: self.out_height] / height
        down = np.stack([down.real, -down.imag], 2).reshape(self.out_height, 2 * bins)
        y = apply(across, tf.reshape(y, [bins, 3 * width, -1]))  # (bins, 2 × out_width, batch × filters)
        return self.batch_first(apply(down, tf.reshape(y, [2 * bins, -1])))


def _transform(t: tf.Tensor, down: np.ndarray, across: np.ndarray, mixes: list[list[int]]) -> tf.Tensor:
    """From (height, width, …) to (bins, 3 × frequencies, …): three mixes of each real and imaginary part."""
    bins, height = down.shape
    t = apply(np.stack([down.real, down.imag], 1).reshape(2 * bins, height), tf.reshape(t, [height, -1]))
    mixed = np.kron(mixes, np.eye(len(across))) @ _as_real(across)
    return apply(mixed, tf.reshape(t, [bins, mixed.shape[1], -1]))


def _as_real(matrix: np.ndarray) -> np.ndarray:
    """The real matrix that acts on real parts stacked over imaginary parts."""
    return np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
