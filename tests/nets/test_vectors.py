import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capsnb.nets import vectors

import keras  # isort: skip


def numpy(tensor):
    return keras.ops.convert_to_numpy(tensor)


def route_by_loops(votes, iterations):
    children, parents, _ = votes.shape
    logits = np.zeros((children, parents))
    for _ in range(iterations):
        couplings = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
        outputs = []
        for j in range(parents):
            s = sum(couplings[i, j] * votes[i, j] for i in range(children))
            outputs.append(s @ s / (1 + s @ s) * s / np.sqrt(s @ s))
            logits[:, j] += votes[:, j] @ outputs[j]
    return np.array(outputs), couplings


@given(st.tuples(*[st.integers(1, 5)] * 4), st.integers(1, 4), st.integers(0, 99))
def test_routing_equals_plain_numpy(shape, iterations, seed):
    votes = np.random.default_rng(seed).normal(size=shape).astype("float32")
    parents, couplings = vectors.route(keras.ops.convert_to_tensor(votes), iterations)
    for image in range(len(votes)):
        expected = route_by_loops(votes[image], iterations)
        np.testing.assert_allclose(numpy(parents)[image], expected[0], atol=1e-4)
        np.testing.assert_allclose(numpy(couplings[-1])[image], expected[1], atol=1e-4)


def test_squash_of_a_3_4_5_triangle():
    squashed = vectors.Squash()(np.array([[3.0, 4.0], [0.0, 0.0]], "float32"))
    np.testing.assert_allclose(numpy(squashed), [[0.6 * 25 / 26, 0.8 * 25 / 26], [0, 0]], atol=1e-6)


@pytest.mark.parametrize("function", [vectors.squash, vectors.length])
def test_a_zero_capsule_has_a_finite_gradient(function):
    zero = keras.ops.zeros((2, 8))
    if keras.backend.backend() == "jax":
        import jax

        gradient = jax.grad(lambda x: function(x).sum())(zero)
    else:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(zero)
            value = function(zero)
        gradient = tape.gradient(value, zero)
    assert np.isfinite(function(zero)).all()
    assert np.isfinite(gradient).all()


def test_margin_loss_by_hand():
    lengths = np.array([[0.7, 0.3, 0.05], [0.1, 0.95, 0.1]], "float32")
    expected = [0.2**2 + 0.5 * 0.2**2, 0]
    np.testing.assert_allclose(numpy(vectors.margin_loss(np.array([0, 1]), lengths)), expected, atol=1e-6)


def test_the_decoder_draws_from_the_longest_capsule_unless_given_labels():
    decoder = vectors.Decoder((3, 2, 1), (7,))
    capsules = np.random.default_rng(0).normal(size=(1, 3, 4)).astype("float32") * [[[0.1], [5.0], [0.1]]]
    capsules = capsules.astype("float32")
    alone = numpy(decoder(capsules))
    np.testing.assert_array_equal(alone, numpy(decoder(capsules, np.array([1]))))
    np.testing.assert_array_equal(alone, numpy(decoder(capsules * np.float32([[[0], [1], [0]]]))))
    assert not np.allclose(alone, numpy(decoder(capsules, np.array([0]))))


def test_the_layers_save_and_load_inside_any_keras_model(tmp_path):
    layers = [
        vectors.PrimaryCapsules(2, 4, 3, 2, gain=0.5),
        vectors.RoutedCapsules(3, 5),
        vectors.Decoder((2, 2, 1), (6,)),
    ]
    model = keras.Sequential([keras.Input((9, 7, 2)), *layers])
    x = np.random.default_rng(0).random((3, 9, 7, 2), "float32")
    model.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(numpy(keras.saving.load_model(tmp_path / "m.keras")(x)), numpy(model(x)))
