import numpy as np

from capsnb.drawing.panels import figure
from capsnb.methods.data import draw_gallery, draw_parts, draw_shortcut


def test_parts_are_stacked_for_each_class():
    fig, ax = figure()
    draw_parts(ax, {"training": {"$a_b$": 7, r"$\x$": 3}, "test": {"$a_b$": 2, r"$\x$": 0}})
    fig.canvas.draw()
    assert [(bar.get_x(), bar.get_width()) for bar in ax.patches] == [(0, 7), (0, 3), (7, 2), (3, 0)]


def test_a_gallery_shows_every_image_on_one_scale():
    fig = draw_gallery(np.full((9, 4, 8, 1), 100, np.uint8), list("abcdefghi"))
    assert [image.get_clim() for image in fig.axes[0].images] == [(0, 255)] * 9


def test_a_shortcut_may_have_no_interval():
    _, ax = figure()
    draw_shortcut(ax, {"accuracy": {"value": 0.7, "low": None, "high": None}, "baseline": 0.3})
    assert [bar.get_width() for bar in ax.patches] == [0.3, 0.7] and not ax.lines
