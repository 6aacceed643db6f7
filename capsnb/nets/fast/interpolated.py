"""Convolution of a small image as a product of polynomials, which are evaluated at a few points (Toom and Cook).

A real point takes one matrix product, and a pair of complex ones takes three, as in `spectral`. So real points are
cheaper than a Fourier transform's. More than eight of them lose too much to rounding, and then ±i join them.
With a stride, each phase of the kernel meets one phase of the image, and those smaller convolutions are summed.
"""

from functools import cache
from itertools import product

import numpy as np
import tensorflow as tf

from capsnb.nets.fast.form import Form, apply

REAL_POINTS = [(0, 1), (1, 0), (1, 1), (-1, 1), (1 / 2, 1), (-1 / 2, 1), (1, 1 / 2), (-1, 1 / 2)]  # as fractions
LONGEST_SIDE = len(REAL_POINTS) + 2


class Interpolated(Form):
    """For phases of the image whose sides are up to `LONGEST_SIDE`."""

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        super().__init__(image, kernel, stride)
        outputs = self.out_height, self.out_width
        k_height, k_width = kernel[:2]
        taps = {  # each phase's sides in the kernel, by its first row and column
            (top, left): (len(range(top, k_height, stride)), len(range(left, k_width, stride)))
            for top, left in product(range(min(stride, k_height)), range(min(stride, k_width)))
        }
        pixels = {start: np.add(outputs, sides) - 1 for start, sides in taps.items()}  # and in the image
        self.tap_phases = _phases(kernel[:2], taps, stride)
        self.pixel_phases = _phases(image, pixels, stride)
        transforms = [_transforms(outputs, sides) for sides in taps.values()]
        self.of_image, self.of_kernel, self.to_output = zip(*transforms, strict=True)
        self.shapes = [(len(matrix), kernel[2], kernel[3]) for matrix in self.of_kernel]
        self.operations, self.passes = self.of_image[0].shape[1], 1

    def spectra(self, kernel: tf.Tensor) -> list[tf.Tensor]:
        parts = _split(kernel, self.tap_phases, self.of_kernel)
        return [tf.reshape(part, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def __call__(self, x: tf.Tensor, spectra: list[tf.Tensor], batch_third: bool = False) -> tf.Tensor:
        parts = _split(x if batch_third else tf.transpose(x, [1, 2, 0, 3]), self.pixel_phases, self.of_image)
        outputs = []
        for part, spectrum, to_output in zip(parts, spectra, self.to_output, strict=True):
            products, channels, _ = spectrum.shape
            y = tf.matmul(tf.reshape(part, [products, -1, channels]), spectrum)
            outputs.append(apply(to_output, tf.reshape(y, [products, -1])))
        return self.batch_first(tf.add_n(outputs))


def _phases(sides: tuple[int, ...], sizes: dict, stride: int) -> np.ndarray:
    """Number each position by its phase. Those that no output uses get the next number."""
    numbers = np.full(tuple(sides), len(sizes), np.int32)
    for number, ((top, left), (height, width)) in enumerate(sizes.items()):
        numbers[top::stride, left::stride][:height, :width] = number
    return numbers.ravel()


def _split(t: tf.Tensor, phases: np.ndarray, matrices: tuple[np.ndarray, ...]) -> list[tf.Tensor]:
    """From (height, width, …) to each phase's (points, …)."""
    t = tf.reshape(t, [len(phases), -1])
    parts = tf.dynamic_partition(t, phases, phases.max() + 1) if phases.any() else [t]
    return [apply(m, tf.ensure_shape(part, [m.shape[1], None])) for m, part in zip(matrices, parts, strict=False)]


@cache  # outside a graph, every call of a layer asks again
def _transforms(outputs: tuple[int, int], taps: tuple[int, int]) -> tuple[np.ndarray, ...]:
    """For one phase: the matrices that transform the image and the kernel, and that give the output."""
    x, k, y = (np.kron(down, across) for down, across in zip(*map(_along_one_axis, outputs, taps), strict=True))
    rows, columns = (_points(side)[:, 0].imag for side in np.add(outputs, taps) - 1)
    sign = np.add.outer(2 * rows, columns).ravel()  # opposite in a conjugate pair, and 0 at a real point
    real, paired = sign == 0, sign > 0
    (a, b), (c, d), (e, f) = ((m[paired].real, m[paired].imag) for m in (x, k, 2 * y))
    return (
        np.vstack([x[real].real, a + b, a, b]),
        np.vstack([k[real].real, c, d - c, c + d]),
        np.vstack([y[real].real, e - f, -f, -e]).T,
    )


def _points(count: int) -> np.ndarray:
    complex_ones = [(1j, 1), (-1j, 1)] if count > len(REAL_POINTS) else []
    return np.array([*complex_ones, *REAL_POINTS][:count], complex)


def _along_one_axis(outputs: int, taps: int) -> tuple[np.ndarray, ...]:
    """With a row for each point: the transforms of the image, the kernel and the output."""
    above, below = _points(outputs + taps - 1).T

    def powers(count: int) -> np.ndarray:
        return np.vander(above, count, increasing=True) * np.vander(below, count)

    return np.linalg.inv(powers(len(above))).T, powers(taps), powers(outputs)
