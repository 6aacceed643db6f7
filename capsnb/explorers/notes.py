"""What a chapter says when a model or the images can't take part."""

from collections.abc import Iterable, Mapping
from typing import Any

from capsnb.evidence import Run
from capsnb.explorers.outputs import say


def left_out(reasons: Mapping[str, str], of: str = "") -> None:
    """Give the reasons from `Study.left_out`. `of` names the method, if the rest of the chapter still applies."""
    for name, reason in reasons.items():
        say(f"{name} is left out{f' of {of}' if of else ''}: {reason}.")


def flagged(runs: Iterable[Run]) -> None:
    """Warn of each run that failed to learn."""
    for run in runs:
        if run.flag:
            title = run.spec.title if run.spec else run.name
            say(f"The run “{title}” {run.flag}, so it supports no finding.", warning=True)


def stand_in(study: Any) -> Any:
    """The `Study` to draw pictures from, with a word on why if that is the embedded digits."""
    if study.pictured is not study:
        name = study.card.name
        say(f"The {name} images aren't at hand, so the pictures show digits. Get them with: capsnb data fetch {name}")
    return study.pictured


def other_models(study: Any) -> None:
    """Go before an explorer that takes its curves from the stand-in too."""
    if (other := study.pictured) is not study:
        say(
            f"This explorer shows other models, trained on {other.card.name} under the {other.profile.name} profile, "
            "so its curves differ from those above."
        )
