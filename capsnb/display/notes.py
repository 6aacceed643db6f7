"""What a chapter says when a model or the images can't take part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from IPython import get_ipython

from capsnb.display.outputs import MISSING, emit, say, show
from capsnb.runtime.errors import MissingEvidence
from capsnb.selection import how_to_get

if TYPE_CHECKING:
    from capsnb.study import Study

INTERRUPTED = "Interrupted. The runs that had finished are kept, so run the cell again to go on."


@contextmanager
def where_possible() -> Iterator[None]:
    """If a method inside the block lacks what it needs, show its one line and carry on with the notebook."""
    try:
        yield
    except MissingEvidence as reason:
        emit(f"<p>{escape(str(reason))}</p>", str(reason), also={MISSING: {}})


@cache
def stop_cells_gently() -> None:
    """In a notebook, make every cell act as if it were inside `where_possible`, and an interruption take one line."""
    if not (shell := get_ipython()):
        return

    def in_one_line(_shell: object, _kind: type, error: BaseException, *_: object, **__: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            return say(INTERRUPTED, warning=True)
        with where_possible():
            raise error

    def forgive(result: Any) -> None:
        if result and isinstance(result.error_in_exec, MissingEvidence):
            result.error_in_exec = None

    shell.set_custom_exc((MissingEvidence, KeyboardInterrupt), in_one_line)
    shell.events.register("post_run_cell", forgive)


def show_each(method: Callable[..., Any], study: "Study") -> None:
    """Show a figure or a table for each model that can have one."""
    for model in study.models:
        with where_possible():
            show(method(study, model=model))


def stand_in(study: "Study") -> "Study":
    """The `Study` to draw pictures from: this one, or with a word on why, the embedded digits."""
    if study.pictured is not study:
        name = study.card.name
        say(f"The pictures here show digits, since the book doesn't come with {name}. {how_to_get(name)}".strip())
    return study.pictured


def other_models(study: "Study") -> None:
    """Go before an explorer that takes its curves from the stand-in too."""
    if (other := study.pictured) is not study:
        say(
            f"This explorer shows other models, trained briefly on {other.card.name}, "
            "so its curves differ from those above."
        )
