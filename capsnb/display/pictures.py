"""A figure as a picture in HTML."""

import base64
import hashlib
import io
from functools import lru_cache
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from PIL import Image

from capsnb.drawing.style import styled
from capsnb.runtime import building

DPI = 130
_renderer = lru_cache(maxsize=8)(RendererAgg)


class _Canvas(FigureCanvasAgg):
    """Figures of one size share a renderer, and so what it has measured of their text."""

    def get_renderer(self) -> RendererAgg:
        self.renderer = _renderer(*self.get_width_height(physical=True), self.figure.dpi)
        return self.renderer


def image(fig: Figure, alt: str | None = None, src: str | None = None) -> str:
    """A figure as an `img` element. Give `src` if it has been drawn already."""
    width, height = (round(100 * inches) for inches in fig.get_size_inches())
    size = f'width="{width}" height="{height}" style="max-width:100%;height:auto"'
    return f'<img src="{src or source(fig)}" alt="{escape(alt or alt_text(fig))}" {size}>'


@styled
def source(fig: Figure) -> str:
    """Draw a figure once and return its address: a file beside the built page, or else the picture itself."""
    fig.set_dpi(DPI)
    canvas = _Canvas(fig)
    engine = fig.get_layout_engine()
    if engine and any(ax.get_aspect() != "auto" and ax.axison and len(ax.get_yticks()) for ax in fig.axes):
        engine.execute(fig)  # square axes take a second pass to leave room for their labels
    canvas.draw()
    pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    pixels.save(encoded := io.BytesIO(), "WEBP", lossless=True, method=1, quality=0)  # the least effort that packs well
    if not building.page:
        return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
    file = Path(building.page.figures, hashlib.sha256(encoded.getvalue()).hexdigest()[:12] + ".webp")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encoded.getvalue())
    return f"{file.parent.name}/{file.name}"


def save_pdf(fig: Figure, file: str, title: str, caption: str) -> None:
    """Save a figure that has just been drawn, with the layout that it has."""
    fig.set_layout_engine(None)  # even the placeholder that "none" leaves would have it drawn twice
    fig.savefig(file, dpi=200, metadata={"Title": title, "Subject": caption, "CreationDate": None})


def alt_text(fig: Figure) -> str:
    """Alternative text, from a figure's titles and axis labels."""
    parts = [getattr(fig, "title", ""), fig.get_suptitle()]
    for ax in fig.axes:
        axes = " against ".join(filter(None, [ax.get_ylabel(), ax.get_xlabel()]))
        parts += [ax.get_title("left"), ax.get_title(), axes]
    words = "; ".join(list(dict.fromkeys(filter(None, parts)))[:8]) or "see the caption"
    return "Figure: " + " ".join(words.replace(r"\$", "$").split())


def shows_cases(fig: Figure) -> bool:
    """Whether it holds images, or drawings that resemble them. Those are bytes, and a chart's shading never is."""
    return any(np.asarray(image.get_array()).dtype == np.uint8 for ax in fig.axes for image in ax.images)
