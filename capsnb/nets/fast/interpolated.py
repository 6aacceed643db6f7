"""Convolution of a small image as a product of polynomials, which are evaluated at a few points (Toom and Cook).

A real point takes one matrix product, and a pair of complex ones takes three, as in `spectral`. So real points are
cheaper than a Fourier transform's. More than eight of them lose too much to rounding, and then ±i join them.
"""

import numpy as np
import tensorflow as tf

from capsnb.nets.fast.phases import Form, apply

REAL_POINTS = [(0, 1), (1, 0), (1, 1), (-1, 1), (1 / 2, 1), (-1 / 2, 1), (1, 1 / 2), (-1, 1 / 2)]  # as fractions
LONGEST_SIDE = len(REAL_POINTS) + 2


class Interpolated(Form):
    """For a `height` and `width` of up to `LONGEST_SIDE`."""

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        super().__init__(image, kernel, stride)
        down, across = _matrices(self.out_height, self.k_height), _matrices(self.out_width, self.k_width)
        x, k, y = (np.kron(a, b) for a, b in zip(down, across, strict=True))
        rows, columns = (_points(side)[:, 0].imag for side in (self.height, self.width))
        sign = np.add.outer(2 * rows, columns).ravel()  # opposite in a conjugate pair, and 0 at a real point
        real, paired = sign == 0, sign > 0
        (a, b), (c, d), (e, f) = ((m[paired].real, m[paired].imag) for m in (x, k, 2 * y))
        self.of_image = np.vstack([x[real].real, a + b, a, b])
        self.of_kernel = np.vstack([k[real].real, c, d - c, c + d])
        self.to_output = np.vstack([y[real].real, e - f, -f, -e]).T

    @property
    def products(self) -> int:
        return len(self.of_image)

    @property
    def operations(self) -> int:
        return self.height * self.width

    def spectrum(self, kernel: tf.Tensor) -> tf.Tensor:
        kernel = tf.reshape(self.arranged_kernel(kernel), [self.k_height * self.k_width, -1])
        return tf.reshape(apply(self.of_kernel, kernel), [self.products, self.channels, self.filters])

    def __call__(self, x: tf.Tensor, spectrum: tf.Tensor) -> tf.Tensor:
        x = apply(self.of_image, tf.reshape(x, [self.height * self.width, -1]))
        y = tf.matmul(tf.reshape(x, [self.products, -1, self.channels]), spectrum)
        return self.batch_first(apply(self.to_output, tf.reshape(y, [self.products, -1])))


def _points(count: int) -> np.ndarray:
    complex_ones = [(1j, 1), (-1j, 1)] * (count > len(REAL_POINTS))
    return np.array([*complex_ones, *REAL_POINTS][:count], complex)


def _matrices(outputs: int, taps: int) -> tuple[np.ndarray, ...]:
    """Along one axis, with a row for each point: the transforms of the image, the kernel and the output."""
    above, below = _points(outputs + taps - 1).T

    def powers(count: int) -> np.ndarray:
        return np.vander(above, count, increasing=True) * np.vander(below, count)

    return np.linalg.inv(powers(len(above))).T, powers(taps), powers(outputs)
