"""Exact rewrites of the plain layers for TensorFlow on a CPU. They use the same weights."""

import os
from contextvars import ContextVar

import keras

from capsnb.nets import backend

# True while a prediction step is traced, where no gradient can be asked for
predicting = ContextVar("predicting", default=False)


def enabled() -> bool:
    """Whether to use them. A GPU, another backend, mixed precision or `CAPSNB_FAST=0` gets the plain layers."""
    if os.environ.get("CAPSNB_FAST") == "0" or not backend.IS_TENSORFLOW:
        return False
    import tensorflow as tf

    return keras.config.dtype_policy().name == "float32" and not tf.config.get_visible_devices("GPU")
