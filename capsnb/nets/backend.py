"""What Keras is running on: TensorFlow or JAX, on a CPU or a GPU."""

import keras

from capsnb.runtime import processor

NAME = keras.backend.backend()
IS_TENSORFLOW = NAME == "tensorflow"


def device() -> str:
    """The name of the GPU that does the work, or else the processor's."""
    if IS_TENSORFLOW:
        import tensorflow as tf

        for gpu in tf.config.get_visible_devices("GPU"):
            return tf.config.experimental.get_device_details(gpu).get("device_name", "GPU")
    elif NAME == "jax":
        import jax

        if (first := jax.devices()[0]).platform != "cpu":
            return first.device_kind
    return processor()
