"""The usual formulation of `di` and `dr`: plain `Conv2D`, inputs tiled over the classes, and votes by `map_fn`.

This module must not import capsnb, which changes TensorFlow's settings.
"""

from math import prod

import keras
import tensorflow as tf
from keras import layers


def squash(s: tf.Tensor) -> tf.Tensor:
    squared = tf.reduce_sum(tf.square(s), -1, keepdims=True)
    return squared / (1 + squared) * s / tf.sqrt(squared + 1e-7)


class TiledCapsules(keras.Layer):
    def __init__(self, classes: int, dims: int = 16, routings: int = 3) -> None:
        super().__init__()
        self.classes, self.dims, self.routings = classes, dims, routings

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(shape=(self.classes, shape[1], self.dims, shape[2]))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0], self.classes, self.dims

    def call(self, children: tf.Tensor) -> tf.Tensor:
        tiled = tf.tile(children[:, None, :, :, None], [1, self.classes, 1, 1, 1])
        votes = tf.squeeze(tf.map_fn(lambda image: tf.matmul(self.kernel, image), tiled), -1)
        logits = tf.zeros([tf.shape(votes)[0], self.classes, 1, children.shape[1]])
        for step in range(self.routings):
            parents = squash(tf.matmul(tf.nn.softmax(logits, axis=1), votes))
            if step < self.routings - 1:
                logits += tf.matmul(parents, votes, transpose_b=True)
        return tf.squeeze(parents, 2)


def margin_loss(present: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    short, long = tf.nn.relu(0.9 - lengths), tf.nn.relu(lengths - 0.1)
    return tf.reduce_sum(present * short**2 + 0.5 * (1 - present) * long**2, 1)


def build(name: str, shape: tuple[int, int, int], classes: int) -> tuple[keras.Model, keras.Model]:
    """The model that trains, with its decoder, and the one that predicts scores."""
    image, present = keras.Input(shape), keras.Input((classes,))
    if name == "di":
        x = layers.Concatenate(axis=1)([layers.Conv2D(125, 7, activation="relu")(image) for _ in range(2)])
        x = layers.Conv2D(96, 7, activation="relu")(layers.BatchNormalization()(x))
        x = layers.Conv2D(16 * 8, 5, 2)(layers.BatchNormalization()(x))
        x = layers.BatchNormalization()(layers.Reshape((-1, 8))(x))
    else:
        x = layers.Reshape((-1, 8))(layers.Conv2D(32 * 8, 9, 2)(layers.Conv2D(256, 9, activation="relu")(image)))
    capsules = TiledCapsules(classes)(layers.Lambda(squash)(x))
    lengths = layers.Lambda(lambda v: tf.sqrt(tf.reduce_sum(v * v, -1) + 1e-7))(capsules)
    x = layers.Flatten()(capsules * present[:, :, None])
    for units, activation in ((512, "relu"), (1024, "relu"), (prod(shape), "sigmoid")):
        x = layers.Dense(units, activation)(x)
    trainer = keras.Model([image, present], [lengths, layers.Reshape(shape)(x)])
    trainer.compile("adam", [margin_loss, "mse"], loss_weights=[1.0, 0.0005 * prod(shape)])
    return trainer, keras.Model(image, lengths)
