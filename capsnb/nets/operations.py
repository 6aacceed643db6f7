"""The operations with which any Keras model scores an image: two for each product in a convolution or a matrix."""

from collections.abc import Sequence
from math import prod
from typing import Any

import keras

from capsnb.nets import backend, fast, taps


def count_operations(model: keras.Model, shape: Sequence[int]) -> int | None:
    """From its graph, less whatever the scores don't need. None where that can't be read."""
    if not backend.IS_TENSORFLOW:
        return None
    import tensorflow as tf

    try:
        with fast.tracing(fast.exporting):  # the plain layers
            scored = tf.function(lambda images: taps.scores_in(model(images, training=False)))
            waiting = [output.op for output in scored.get_concrete_function(tf.TensorSpec((1, *shape))).outputs]
        needed = set()
        while waiting:
            if (node := waiting.pop()) not in needed:
                needed.add(node)
                waiting += [tensor.op for tensor in node.inputs]
        return 2 * sum(map(_products, needed))
    except (TypeError, ValueError):  # a size that isn't known until it runs
        return None


def _products(node: Any) -> int:
    match node.type:
        case "Conv2D":
            return prod(node.outputs[0].shape) * prod(node.inputs[1].shape[:-1])
        case "DepthwiseConv2dNative":
            return prod(node.outputs[0].shape) * prod(node.inputs[1].shape[:2])
        case "MatMul" | "BatchMatMulV2":
            is_turned = node.get_attr("transpose_a" if node.type == "MatMul" else "adj_x")
            return prod(node.outputs[0].shape) * node.inputs[0].shape[-2 if is_turned else -1]
        case "Einsum":
            operands = zip(node.get_attr("equation").decode().partition("->")[0].split(","), node.inputs, strict=True)
            sizes = [dict(zip(axes, tensor.shape, strict=True)) for axes, tensor in operands]
            return prod(max(one.get(axis, 1) for one in sizes) for axis in set().union(*sizes))
    return 0
