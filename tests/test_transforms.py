import numpy as np
import pytest

from capsnb.transforms import TRANSFORMATIONS, canvas_shape, draw, transform

SHAPES = [(28, 28, 1), (14, 28, 3), (28, 14, 1), (21, 27, 1), (32, 64, 1)]
NOISE = np.random.default_rng(0).integers(256, size=(2, 28, 28, 3), dtype=np.uint8)
PADDED = np.pad(NOISE, [(0, 0), (14, 14), (14, 14), (0, 0)])


def test_no_change_only_pads():
    np.testing.assert_array_equal(transform(NOISE), PADDED)
    np.testing.assert_array_equal(transform(NOISE[:, :10], canvas=(10, 28, 3)), NOISE[:, :10])


@pytest.mark.parametrize("turns", [-1, 1, 2])
def test_right_angles_match_numpy(turns):
    np.testing.assert_allclose(
        transform(NOISE, rotation=90 * turns).astype(int), np.rot90(PADDED, turns, (1, 2)), atol=1
    )


def test_each_image_can_have_its_own_move_and_moves_grow_with_the_image():
    moved = transform(NOISE, translation=[5, -13])
    np.testing.assert_array_equal(moved, [np.roll(PADDED[0], 5, 1), np.roll(PADDED[1], -13, 1)])
    np.testing.assert_array_equal(transform(PADDED, translation=3), np.roll(transform(PADDED), 6, 2))


@pytest.mark.parametrize(
    ("change", "right", "up", "area"),
    [
        ({"scale": 2}, 12, 16, 4),
        ({"scale": 0.5}, 3, 4, 0.25),
        ({"shear": 0.5}, 10, 8, 1),
        ({"rotation": 30}, 6 * 0.75**0.5 - 4, 3 + 8 * 0.75**0.5, 1),
        ({"shear": 0.5, "scale": 1.5, "rotation": 90, "translation": 4}, -8, 15, 2.25),
    ],
)
def test_a_spot_lands_where_geometry_says(change, right, up, area):
    image = np.zeros((1, 28, 28, 1), np.uint8)
    image[0, 4:8, 18:22] = 255  # 6 right of the centre, and 8 above it
    ink, places = transform(image, **change)[0, ..., 0] / 255, np.arange(56) - 27.5
    assert np.average(places, weights=ink.sum(0)) == pytest.approx(right, abs=0.05)
    assert np.average(-places, weights=ink.sum(1)) == pytest.approx(up, abs=0.05)
    assert ink.sum() == pytest.approx(16 * area, rel=0.02)


def lost(shape, count, change):
    """The largest share of a white image's ink that the canvas lacks, against a canvas twice as large."""
    white, side = np.full((count, *shape), 255, np.uint8), canvas_shape(shape)[0]
    kept, whole = (transform(white, **change, canvas=canvas).sum((1, 2, 3)) for canvas in (None, (2 * side, 2 * side)))
    return (1 - kept / whole).max()


@pytest.mark.parametrize("shape", SHAPES)
def test_no_tested_magnitude_crops(shape):
    for name, kind in TRANSFORMATIONS.items():
        sizes = [size for size in kind.grid if (name, size) != ("scale", 2)]
        assert lost(shape, len(sizes), {name: sizes}) < 1e-3, name  # rounding
    # At twice the size the image fills the canvas exactly, and only the blur round its edge falls outside.
    assert lost(shape, 1, {"scale": 2}) < 0.02
    assert lost(shape, 1, {"translation": 25}) > 0.1


@pytest.mark.parametrize("shape", SHAPES)
def test_no_uniform_draw_crops(shape):
    drawn = draw("uniform", shape, 20_000, np.random.default_rng(0))
    for name, (low, high) in ((name, kind.familiar) for name, kind in TRANSFORMATIONS.items()):
        assert low <= drawn[name].min() < low + 0.01 and high - 0.01 < drawn[name].max() <= high
    x, y = (
        np.array(corner)[:, None] * side / 2
        for corner, side in (([1, 1, -1, -1], shape[1]), ([1, -1, 1, -1], shape[0]))
    )
    corners = (x + drawn["shear"] * y + 1j * y) * drawn["scale"] * np.exp(1j * np.radians(drawn["rotation"]))
    corners += drawn["translation"] * max(shape) / 28
    reach = np.maximum(abs(corners.real), abs(corners.imag)).max(0)
    assert reach.max() <= max(shape) + 1e-9
    worst = np.argsort(reach)[-20:]
    assert lost(shape, 20, {name: sizes[worst] for name, sizes in drawn.items()}) < 1e-3


@pytest.mark.parametrize(("name", "kind"), TRANSFORMATIONS.items())
def test_sparse_draws_take_only_their_values_and_the_grid_holds_them(name, kind):
    drawn = draw(f"sparse-{name}", (28, 28, 1), 200, np.random.default_rng(0))
    assert list(drawn) == [name] and set(drawn[name]) == set(kind.sparse)
    assert {kind.identity, *kind.familiar, *kind.sparse} < set(kind.grid)
    assert list(kind.grid) == sorted(kind.grid)
