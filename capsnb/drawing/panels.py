"""A figure's panels: on a new figure that carries its caption, or on axes that the caller gives."""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from capsnb.drawing.style import styled
from capsnb.evidence import Evidence
from capsnb.runtime.errors import InputError

Where = Axes | Sequence[Axes] | np.ndarray | None  # the `ax` of every figure


class CaptionedFigure(Figure):
    """A figure that pyplot never sees. It shows as a cell's result, and `show` puts its caption under it."""

    title: str = ""  # what it shows, which also names its file
    caption: str = ""
    data: str = ""  # the name of the data set that it is drawn from
    warnings: Sequence[str] = ()

    @styled
    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


@styled
def figure(rows: int = 1, cols: int = 1, width: float = 7.2, height: float | None = None, **subplots: Any) -> Any:
    """A new `(Figure, axes)` pair, as from `plt.subplots`. Sizes are in inches."""
    fig = CaptionedFigure(figsize=(width, height or 1 + 2.6 * rows), layout="constrained")
    FigureCanvasAgg(fig)
    return fig, fig.subplots(rows, cols, **subplots)


def captioned(
    fig: Figure, *sentences: str, title: str = "", warnings: Iterable[str] = (), of: Evidence | None = None
) -> Figure:
    """Say how to read a figure, what it shows and which study it is `of`. The caller's own is left as it is."""
    if isinstance(fig, CaptionedFigure):
        fig.title, fig.caption, fig.warnings = title, " ".join(filter(None, sentences)), list(warnings)
        fig.data = of.card.name if of and of.card.shape else ""
    return fig


def one_panel(ax: Where, height: float) -> tuple["Panels", Axes]:
    """`Panels` for a figure that has only one, and that one."""
    panels = Panels(ax, height=height)
    return panels, panels.axes[0]


class Panels:
    """A grid of axes to draw on, and the `figure` to return.

    With no `ax` they are new. Otherwise `ax` holds one for each panel, or a single one for the `main` panel, and the
    other panels are drawn on a figure that is thrown away.
    """

    def __init__(self, ax: Where, rows: int = 1, cols: int = 1, *, main: int = 0, **options: Any) -> None:
        self.figure, self.grid = figure(rows, cols, squeeze=False, **options)
        self.given = [] if ax is None else list(np.ravel(np.array(ax, object)))
        if self.given:
            self._adopt(main)
        self.axes: list[Axes] = list(self.grid.flat)

    def title(self, text: str, **options: Any) -> None:
        """A title for the whole figure. On the caller's axes, it goes over the first."""
        if not self.given:
            self.figure.suptitle(text, **options)
        elif text:
            own = self.given[0].get_title()
            self.given[0].set_title(f"{text}: {own}" if own else text)

    def legend(self, loc: str, entries: Mapping[str, Artist] | None = None, **options: Any) -> None:
        """A key for the whole figure, by default to the first panel. On the caller's axes, it goes inside the first."""
        handles, names = (
            (list(entries.values()), list(entries)) if entries else self.axes[0].get_legend_handles_labels()
        )
        if self.given:
            self.given[0].legend(handles, names, fontsize=7.5)
        else:
            self.figure.legend(handles, names, loc=loc, **options)

    def _adopt(self, main: int) -> None:
        if len(self.given) not in (1, self.grid.size) or not all(isinstance(ax, Axes) for ax in self.given):
            several = f", or {self.grid.size} for all the panels of this figure" if self.grid.size > 1 else ""
            raise InputError(f"ax must be one Matplotlib axes{several}.")
        self.figure = self.given[0].figure.figure  # the whole figure, where the axes lie in a subfigure
        if len(self.given) == 1:
            self.grid.flat[main] = self.given[0]
            return
        for (first, given_first), (other, given_other) in combinations(zip(self.grid.flat, self.given, strict=True), 2):
            with suppress(ValueError):  # the caller has shared it with another already
                if first.get_shared_x_axes().joined(first, other):
                    given_other.sharex(given_first)
                if first.get_shared_y_axes().joined(first, other):
                    given_other.sharey(given_first)
        self.grid.flat[:] = self.given
