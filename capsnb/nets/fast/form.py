"""What the transformed convolutions share."""

from abc import ABC, abstractmethod

import numpy as np
import tensorflow as tf


class Form(ABC):
    """A valid convolution of images of one size, as a few matrix products between transformed images and kernels."""

    shapes: list[tuple[int, int, int]]  # of the kernel's spectra: (products, channels, filters)
    # What it takes to make one float of a transformed image
    operations: int
    passes: int  # over memory

    def __init__(self, image: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> None:
        self.stride, self.filters = stride, kernel[3]
        self.out_height, self.out_width = ((image[axis] - kernel[axis]) // stride + 1 for axis in (0, 1))

    @abstractmethod
    def spectra(self, kernel: tf.Tensor) -> list[tf.Tensor]: ...

    @abstractmethod
    def __call__(self, x: tf.Tensor, spectra: list[tf.Tensor], batch_third: bool = False) -> tf.Tensor:
        """To (batch, height, width, filters). With `batch_third`, `x` is (height, width, batch, channels)."""

    def batch_first(self, y: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(y, [self.out_height, self.out_width, -1, self.filters]), [2, 0, 1, 3])


def apply(matrix: np.ndarray, t: tf.Tensor) -> tf.Tensor:
    return tf.matmul(tf.constant(matrix, t.dtype), t)
