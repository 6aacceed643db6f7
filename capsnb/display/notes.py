"""What a chapter says when a model or the images can't take part."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from capsnb.display.outputs import say
from capsnb.errors import MissingEvidence
from capsnb.evidence import Run
from capsnb.selection import failure_warnings, how_to_get, left_out_notes


@contextmanager
def where_possible() -> Iterator[None]:
    """If a method inside the block lacks what it needs, show its one line and carry on with the notebook."""
    try:
        yield
    except MissingEvidence as reason:
        say(str(reason))


def stand_in(study: Any) -> Any:
    """The `Study` to draw pictures from: this one, or with a word on why, the embedded digits."""
    if study.pictured is not study:
        name = study.card.name
        say(f"The {name} images aren't at hand, so the pictures show digits. {how_to_get(name)}".strip())
    return study.pictured


def other_models(study: Any) -> None:
    """Go before an explorer that takes its curves from the stand-in too."""
    if (other := study.pictured) is not study:
        say(
            f"This explorer shows other models, trained on {other.card.name} under the {other.profile.name} profile, "
            "so its curves differ from those above."
        )


def left_out(reasons: Mapping[str, str], of: str = "") -> None:
    """Give the reasons from `Study.left_out`."""
    for sentence in left_out_notes(reasons, of):
        say(sentence)


def flagged(runs: Iterable[Run]) -> None:
    """Warn of each run that failed to learn."""
    for sentence in failure_warnings(runs):
        say(sentence, warning=True)
