import numpy as np
import pytest
from scipy.special import expit

from capsnb.nets import matrices

import keras  # isort: skip


def em_by_loops(capsules, kernel, beta_a, beta_u, size, stride, iterations):
    """EM routing for one image, over a plain list of child-to-parent links."""
    height, width, types, _ = capsules.shape
    rows, columns = (size or height, size or width)
    grid = [(height - rows) // stride + 1, (width - columns) // stride + 1, kernel.shape[2]]
    votes = {}
    for y, x, j, dy, dx, i in np.ndindex(*grid, rows, columns, types):
        child = (y * stride + dy, x * stride + dx, i)
        vote = kernel[dy * columns + dx if size else 0, i, j] @ capsules[child][:16].reshape(4, 4)
        if not size:
            vote[:2, 3] += [(dy + 0.5) / height, (dx + 0.5) / width]
        votes[child, (y, x, j)] = vote.ravel()
    usual = len({child for child, _ in votes}) / np.prod(grid)
    odds, result = dict.fromkeys(votes, 1.0), np.zeros((*grid, 17))
    for step in range(iterations):
        totals = {child: sum(odds[link] for link in votes if link[0] == child) for child, _ in votes}
        assigned = {link: odds[link] / totals[link[0]] for link in votes}
        for parent in np.ndindex(*grid):
            links = [link for link in votes if link[1] == parent]
            r, v = (
                np.array([assigned[link] * capsules[link[0]][16] for link in links]),
                np.array([votes[link] for link in links]),
            )
            mean = r @ v / r.sum()
            variance = r @ (v - mean) ** 2 / r.sum() + matrices.VARIANCE_FLOOR
            cost = np.sum(beta_u[parent[2]] + np.log(np.sqrt(variance))) * r.sum() * matrices.DATA_PER_PARENT / usual
            activation = expit(0.01 * (1 - 0.95 ** (step + 1)) * (matrices.BETA_A_UNIT * beta_a[parent[2]] - cost))
            result[parent] = [*mean, activation]
            density = np.prod(np.exp(-((v - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance), 1)
            odds.update(zip(links, activation * density, strict=True))
    return result


@pytest.mark.parametrize(("size", "stride", "iterations"), [(2, 1, 2), (3, 2, 3), (0, 1, 2), (2, 2, 1)])
def test_em_routing_equals_plain_numpy(size, stride, iterations):
    random = np.random.default_rng(size)
    capsules = random.uniform(0.2, 1, (2, 5, 4, 2, 17)).astype("float32")
    layer = matrices.MatrixCapsules(3, size, stride, iterations)
    layer.build(capsules.shape)
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
    got = keras.ops.convert_to_numpy(layer(capsules))
    for image in range(2):
        expected = em_by_loops(capsules[image].astype(float), *layer.get_weights(), size, stride, iterations)
        np.testing.assert_allclose(got[image], expected, atol=2e-3)


def test_identical_votes_give_a_finite_falling_loss():
    layer = matrices.MatrixCapsules(3, 0)
    model = keras.Sequential([keras.Input((1, 1, 4, 17)), layer, keras.layers.Lambda(lambda t: t[:, 0, 0, :, 16])])
    layer.kernel.assign(np.ones(layer.kernel.shape))
    model.compile(keras.optimizers.Adam(0.01), lambda y, scores: matrices.spread_loss(y, scores, 0.5))
    losses = [model.train_on_batch(np.ones((4, 1, 1, 4, 17)), np.zeros(4)) for _ in range(10)]
    assert np.isfinite(losses).all()
    assert losses[-1] < losses[0]


def test_spread_loss_by_hand():
    loss = matrices.spread_loss(np.array([1]), np.array([[0.7, 0.8, 0.1]], "float32"), 0.3)
    assert float(loss[0]) == pytest.approx((0.3 - 0.1) ** 2)
