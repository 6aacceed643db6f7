"""The house and the boat, whose parts can be dragged. It computes in the page, as the explorer of a decision does."""

from string import Template

from capsnb.display.outputs import emit, over_caption
from capsnb.runtime.book import book_folder

CAPTION = (
    "Drag a shape to move it, or its dot to turn it. Arrow keys move it too, and turn it with Shift. "
    "Each part votes for a house and for a boat, in dashes of its colour, and votes agree where two outlines meet. "
    "The bands are the couplings: how each part shares itself out."
)


def house_and_boat() -> None:
    """Let the reader move a triangle and a rectangle, and watch their votes being routed."""
    html, script = (book_folder() / "book" / "_static" / f"house.{kind}" for kind in ("html", "js"))
    page = Template(html.read_text(encoding="utf-8")).substitute(script=script.read_text(encoding="utf-8"))
    emit(over_caption(page, CAPTION), CAPTION)
