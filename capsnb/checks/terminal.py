"""The answer as a few lines, which fit one screen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from capsnb.runtime.messages import joined
from capsnb.specs import Json
from capsnb.verdicts.records import NOTHING

MOST_CAUSES, MOST_NAMED = 4, 4


def in_lines(said: Json, checks: Sequence[Json], command: str = "") -> Iterator[str]:
    """From `answer` and `checks` in summary.json."""
    lead, *others = said["causes"] or [None]
    yield said["verdict"]
    if lead:
        yield f"Why: {reason_of(lead)}"
    if said["next"] != NOTHING:
        yield from filter(None, [f"Next: {said['next']}", command and f"    {command}"])
    yield from (
        "",
        " ".join([said["text"], *([] if "by_finding" in said else [said["decision"], *said["operating_points"]])]),
    )
    yield from [""] * bool(others)
    for cause in others[:MOST_CAUSES]:
        yield f"{cause['status'].capitalize()}: {reason_of(cause)}"
    statuses = Counter(check["status"] for check in checks if check["model"] in (None, said["model"]))
    more = f"{len(others) - MOST_CAUSES} more to mind. " if len(others) > MOST_CAUSES else ""
    yield f"{more}Checks passed: {statuses['ok']}. Not run: {statuses['not run']}. A report, or the JSON, has them all."


def reason_of(cause: Json) -> str:
    """With the findings that it holds for, where there are several."""
    if not cause["classes"]:
        return cause["reason"]
    first, *others = cause["classes"]
    named = [first, *others] if len(others) <= MOST_NAMED else [first, f"{len(others)} other findings"]
    return f"{cause['reason']} A fault of this kind affects {joined(named)}."
