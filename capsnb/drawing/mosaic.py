"""Many small pictures on one pair of axes, which draws far faster than a pair for each."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from capsnb.drawing.labels import class_labels
from capsnb.drawing.panels import Where, one_panel
from capsnb.drawing.style import styled

SIDE = 96  # every picture is enlarged to fit this, whatever its own size
GAP = 6


@styled
def mosaic(
    rows: Iterable[Any],
    row_names: Sequence[str] = (),
    column_names: Sequence[str] = (),
    notes: Sequence[Sequence[str]] = (),
    title: str = "",
    ax: Where = None,
) -> Figure:
    """Rows of uint8 pictures, with a short note under each if given. Names, notes and title must be safe already."""
    cells = [[_enlarged(picture) for picture in row] for row in rows]
    tall = max(picture.shape[0] for row in cells for picture in row)
    columns = max(map(len, cells))
    inches = min(1.3, (5.9 if row_names else 7.0) / columns)  # across one cell
    lines = max((note.count("\n") + 1 for row in notes for note in row), default=0)
    across = SIDE + GAP
    down = tall + GAP + round(lines * 0.135 / inches * across)
    canvas = np.full((len(cells) * down, columns * across, 3), 255, np.uint8)
    for i, row in enumerate(cells):
        for j, picture in enumerate(row):
            top, left = i * down + (tall - picture.shape[0]) // 2, j * across + (across - picture.shape[1]) // 2
            canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    panels, panel = one_panel(
        ax, height=len(canvas) / across * inches + 0.15 + 0.3 * (bool(title) + bool(column_names))
    )
    panel.imshow(canvas)
    panel.set_xticks((np.arange(len(column_names)) + 0.5) * across, column_names, fontsize=8)
    panel.set_yticks(np.arange(len(row_names)) * down + tall / 2, row_names)
    panel.tick_params(length=0, labeltop=True, labelbottom=False)
    panel.spines[:].set_visible(False)
    name_lines = max((name.count("\n") + 1 for name in column_names), default=0)
    panel.set_title(title, pad=6 + 11 * name_lines)
    for i, words in enumerate(notes):
        for j, note in enumerate(words):
            panel.text((j + 0.5) * across, i * down + tall + 2, note, ha="center", va="top", fontsize=7.5)
    return panels.figure


def heat(values: np.ndarray, under: np.ndarray | None = None) -> np.ndarray:
    """A uint8 map in colours from black to pale yellow, with a faint grey copy of the picture `under` it."""
    colours = colormaps["inferno"](values, bytes=True)[..., :3]
    if under is None:
        return colours
    from skimage.transform import resize

    grey = resize(under.mean(2), values.shape, preserve_range=True)[..., None]
    return (0.75 * colours + 0.25 * grey).astype(np.uint8)


def marked_answer(classes: Sequence[str], predicted: float, truth: int, longest: int = 12) -> str:
    """A predicted class, with a cross if it is wrong."""
    name = class_labels(classes, longest)[int(predicted)]
    return name if predicted == truth else f"✗ {name}"


def _enlarged(picture: np.ndarray) -> np.ndarray:
    picture = np.atleast_3d(picture)
    sides = picture.shape[:2]
    y, x = (np.linspace(0, side, max(1, SIDE * side // max(sides)), endpoint=False).astype(int) for side in sides)
    return picture[y][:, x]
