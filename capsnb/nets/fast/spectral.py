"""Convolution as one small matrix product for each frequency.

The Fourier transforms are real matrix products too, and a complex product takes three real ones:
(a + bi)(c + di) = (p - r) + (p + q)i, where p = (a + b)c, q = a(d - c) and r = b(c + d).
Down the height the frequencies lie halfway between the usual ones. They then come in conjugate pairs, so that
half of them carry everything. Only the outputs that wrap round the edge differ, and those are dropped.
"""

from math import ceil

import numpy as np
import tensorflow as tf

from capsnb.nets.fast.form import Form, apply


class Spectral(Form):
    """A stride makes the phases of the image and of the kernel into further channels.

    At a stride of 1, `rim` zeros may lie all round the image. They are never made, and since the transform wraps round,
    those on one side serve the other too.
    """

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int, rim: int = 0) -> None:
        super().__init__((image[0] + 2 * rim, image[1] + 2 * rim), kernel, stride)
        self.k_height, self.k_width = (ceil(side / stride) for side in kernel[:2])
        self.rows = self.out_height + self.k_height - 1 - 2 * rim  # of the image, in each phase
        self.columns = self.out_width + self.k_width - 1 - 2 * rim
        self.height, self.width = max(self.rows + rim, self.k_height), max(self.columns + rim, self.k_width)
        self.rim = rim
        self.down = fourier_down(self.height)
        self.across = np.exp(-2j * np.pi * np.outer(np.arange(self.width), np.arange(self.width)) / self.width)
        self.shapes = [(len(self.down) * 3 * self.width, stride**2 * kernel[2], kernel[3])]
        self.operations, self.passes = 4 * self.width + self.height, 2

    def spectra(self, kernel: tf.Tensor) -> list[tf.Tensor]:
        kernel = _fit(kernel, 0, (self.k_height * self.stride, self.k_width * self.stride))
        kernel = tf.transpose(tf.reshape(kernel, [self.k_height, self.stride, self.k_width, -1]), [0, 2, 1, 3])
        down, across = self.down[:, : self.k_height].conj(), self.across[:, : self.k_width].conj()
        return [tf.reshape(_transform(kernel, down, across, [[1, 0], [-1, 1], [1, 1]]), self.shapes[0])]

    def __call__(self, x: tf.Tensor, spectra: list[tf.Tensor], batch_third: bool = False) -> tf.Tensor:
        (products, channels, _), width, bins = self.shapes[0], self.width, len(self.down)
        inside = self.down[:, self.rim :][:, : self.rows], self.across[:, self.rim :][:, : self.columns]
        x = _transform(self._arranged(x, batch_third), *inside, [[1, 1], [1, 0], [0, 1]])
        y = tf.matmul(tf.reshape(x, [products, -1, channels]), spectra[0])  # (products, batch, filters)

        parts = np.kron([[1, 0, -1], [1, 1, 0]], np.eye(width))  # from p, q and r to real and imaginary parts
        across = _as_real(self.across.conj()[: self.out_width] / width) @ parts
        y = apply(across, tf.reshape(y, [bins, 3 * width, -1]))  # (bins, 2 × out_width, batch × filters)
        return self.batch_first(apply(inverse_down(self.down)[: self.out_height], tf.reshape(y, [2 * bins, -1])))

    def _arranged(self, x: tf.Tensor, batch_third: bool) -> tf.Tensor:
        """Images as (height, width, batch, phases and channels…)."""
        x = _fit(x, 0 if batch_third else 1, (self.rows * self.stride, self.columns * self.stride))
        phases = [self.rows, self.stride, self.columns, self.stride]
        if batch_third:
            return tf.transpose(tf.reshape(x, [*phases, -1, x.shape[3]]), [0, 2, 4, 1, 3, 5]) if self.stride > 1 else x
        return tf.transpose(tf.reshape(x, [-1, *phases[:3], self.stride * x.shape[3]]), [1, 3, 0, 2, 4])


def fourier_down(height: int) -> np.ndarray:
    """(bins, height), for one of each conjugate pair of frequencies."""
    return np.exp(-2j * np.pi * np.outer(np.arange(ceil(height / 2)) + 0.5, np.arange(height)) / height)


def inverse_down(down: np.ndarray) -> np.ndarray:
    """From each bin's real and imaginary part, back to the rows."""
    bins, height = down.shape
    up = down.conj().T * np.where(2 * np.arange(bins) + 1 == height, 1, 2) / height
    return np.stack([up.real, -up.imag], 2).reshape(height, 2 * bins)


def _transform(t: tf.Tensor, down: np.ndarray, across: np.ndarray, mixes: list[list[int]]) -> tf.Tensor:
    """From (height, width, …) to (bins, 3 × frequencies, …): three mixes of each real and imaginary part."""
    bins, height = down.shape
    t = apply(np.stack([down.real, down.imag], 1).reshape(2 * bins, height), tf.reshape(t, [height, -1]))
    mixed = np.kron(mixes, np.eye(len(across))) @ _as_real(across)
    return apply(mixed, tf.reshape(t, [bins, mixed.shape[1], -1]))


def _as_real(matrix: np.ndarray) -> np.ndarray:
    """The real matrix that acts on real parts stacked over imaginary parts."""
    return np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def _fit(t: tf.Tensor, first: int, sides: tuple[int, int]) -> tf.Tensor:
    """Crop, or pad with zeros, two neighbouring axes to these sides."""
    extra = [0] * 4
    extra[first : first + 2] = np.subtract(sides, t.shape[first : first + 2])
    if min(extra) < 0:
        t = t[(slice(None),) * first + (slice(sides[0]), slice(sides[1]))]
    return tf.pad(t, [[0, max(0, n)] for n in extra]) if max(extra) > 0 else t
