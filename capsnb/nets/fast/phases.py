"""What the fast convolutions share: a stride makes an image's phases into further channels."""

from abc import ABC, abstractmethod
from math import ceil

import numpy as np
import tensorflow as tf


class Form(ABC):
    """A valid convolution of images of one size, as a few matrix products between transformed images and kernels."""

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        self.stride, self.channels, self.filters = stride, stride**2 * kernel[2], kernel[3]
        self.out_height, self.out_width = ((image[axis] - kernel[axis]) // stride + 1 for axis in (0, 1))
        self.k_height, self.k_width = (ceil(side / stride) for side in kernel[:2])
        self.height, self.width = self.out_height + self.k_height - 1, self.out_width + self.k_width - 1

    @property
    @abstractmethod
    def products(self) -> int: ...

    @property
    @abstractmethod
    def operations(self) -> int:
        """About how many it takes to make one float of a transformed image."""

    @abstractmethod
    def spectrum(self, kernel: tf.Tensor) -> tf.Tensor:
        """The kernel as (products, channels, filters)."""

    @abstractmethod
    def __call__(self, x: tf.Tensor, spectrum: tf.Tensor) -> tf.Tensor:
        """From arranged images to (batch, height, width, filters)."""

    def arranged(self, x: tf.Tensor) -> tf.Tensor:
        """Images as (height, width, batch, channels…)."""
        x = _fit(x, 1, (self.height * self.stride, self.width * self.stride))
        x = tf.reshape(x, [-1, self.height, self.stride, self.width, self.channels // self.stride])
        return tf.transpose(x, [1, 3, 0, 2, 4])

    def arranged_kernel(self, kernel: tf.Tensor) -> tf.Tensor:
        """A kernel as (height, width, channels and filters…)."""
        kernel = _fit(kernel, 0, (self.k_height * self.stride, self.k_width * self.stride))
        return tf.transpose(tf.reshape(kernel, [self.k_height, self.stride, self.k_width, -1]), [0, 2, 1, 3])

    def batch_first(self, y: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(y, [self.out_height, self.out_width, -1, self.filters]), [2, 0, 1, 3])


def apply(matrix: np.ndarray, t: tf.Tensor) -> tf.Tensor:
    return tf.matmul(tf.constant(matrix, t.dtype), t)


def _fit(t: tf.Tensor, first: int, sides: tuple[int, int]) -> tf.Tensor:
    """Crop, or pad with zeros, two neighbouring axes to these sides."""
    extra = [0] * 4
    extra[first : first + 2] = np.subtract(sides, t.shape[first : first + 2])
    if min(extra) < 0:
        t = t[(slice(None),) * first + (slice(sides[0]), slice(sides[1]))]
    return tf.pad(t, [[0, max(0, n)] for n in extra]) if max(extra) > 0 else t
