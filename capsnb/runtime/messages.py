"""Lines for the user. They name an option as that user would type it: as a flag, or as a keyword."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from capsnb.runtime import building

Value = str | float | Iterable[str] | None
LONG_NAME = 24  # characters
_spelling = {"as_flags": False}


@contextmanager
def spelling(as_flags: bool) -> Iterator[None]:
    """The command line asks for flags. Python and notebooks get keywords."""
    before, _spelling["as_flags"] = _spelling["as_flags"], as_flags
    try:
        yield
    finally:
        _spelling["as_flags"] = before


def spells_flags() -> bool:
    """A chapter that is being built speaks as its build does."""
    return building.page.as_flags if building.page else _spelling["as_flags"]


def flag(name: str) -> str:
    return "--data" if name == "dataset" else f"--{name.replace('_', '-')}"


def option(name: str, value: Value = None) -> str:
    """An option's name, or with a value, what can be pasted.

    >>> with spelling(as_flags=True):
    ...     option("label", "Finding Labels")
    "--label 'Finding Labels'"
    >>> with spelling(as_flags=False):
    ...     option("label", "Finding Labels")
    'label="Finding Labels"'
    """
    if value is None:
        return flag(name) if spells_flags() else f"`{name}=`"
    given = value if isinstance(value, str | int | float) else ",".join(value)
    if not spells_flags():
        return f"{name}={json.dumps(given, ensure_ascii=False) if isinstance(given, str) else given}"
    return flag(name) if given is True else f"{flag(name)} {shlex.quote(str(given))}"


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    names = list(names)
    shown = ", ".join(repr(name[:60]) for name in names[:6])
    return f"{shown} and {len(names) - 6:,} more" if len(names) > 6 else shown


def joined(items: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def each_in_words(numbers: Iterable[tuple[object, float]], spec: str) -> str:
    """Such as "95% for di and 92% for dr"."""
    return joined(f"{number:{spec}} for {name}" for name, number in numbers)


def plain_names(classes: Iterable[object]) -> list[str]:
    """Classes for a reader. Long names that were made for folders lose their underscores and a shared beginning.

    >>> plain_names(["Tomato___Septoria_leaf_spot", "Tomato___healthy"])
    ['Septoria leaf spot', 'healthy']
    """
    names = list(map(str, classes))
    if max(map(len, names), default=0) <= LONG_NAME:
        return names
    endings = without_shared_start(names, "_") if len(set(names)) > 1 else names
    words = [" ".join(name.replace("_", " ").split()) for name in endings]
    return words if all(words) and len(set(words)) == len(set(names)) else names


def without_shared_start(names: list[str], separator: str) -> list[str]:
    """Less the words that they all start with. `separator` is a pattern for what ends a word."""
    shared = re.match(rf"(.*{separator}).+\n\1.", f"{min(names)}\n{max(names)}")  # what these two share, all share
    return [name[shared.end(1) :] for name in names] if shared else names


def percent(share: float) -> str:
    """In whole numbers, unless that would say all or none of something that is neither.

    >>> percent(374 / 375), percent(0.374)
    ('99.7%', '37%')
    """
    digits = next((digits for digits in range(7) if round(100 * share, digits) not in (0, 100)), 0)
    return f"{share:.{digits}%}"


def plural(noun: str, count: float) -> str:
    return noun if abs(count) == 1 else f"{noun}s"


def number_of(count: int, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{count:,} {plural(noun, count)}"


def live_shell() -> Any:
    """The shell of the notebook that this runs in, unless a build is running it."""
    if building.page or "IPython" not in sys.modules:
        return None
    from IPython import get_ipython

    shell = get_ipython()
    return shell if hasattr(shell, "kernel") else None


def tell(message: str) -> None:
    """Give the user one line, apart from a command's results. A notebook would show stderr as an error."""
    print(message, file=sys.stdout if live_shell() else sys.stderr, flush=True)


def plain(text: str) -> str:
    """Show control characters in names, which a terminal would otherwise obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
