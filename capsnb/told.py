"""What a user can tell capsnb about their files, and the question that asks them to."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from capsnb.errors import InputError, choose

NONE = "none"  # in place of a column or a table: there isn't one
PIXELS = ("0-1", "0-255", "imagenet")


@dataclass(frozen=True)
class Told:
    label: str | None = None
    group: str | None = None
    id: str | None = None
    table: str | None = None
    classes: tuple[str, ...] = ()
    pixels: str | None = None

    @classmethod
    def checked(
        cls,
        label: Any = None,
        group: Any = None,
        id: Any = None,
        table: Any = None,
        classes: str | Iterable[Any] | None = None,
        pixels: str | None = None,
    ) -> "Told":
        listed = () if classes is None else classes.split(",") if isinstance(classes, str) else classes
        names = tuple(str(name).strip() for name in listed)
        if classes is not None and (len(set(names)) < max(len(names), 2) or not all(names)):
            raise InputError(f"--classes needs at least two different names, with commas between, not {classes!r}.")
        label, group, id, table = (None if name is None else str(name) for name in (label, group, id, table))
        return cls(label, group, id, table, names, pixels and choose("pixel range", pixels, PIXELS))

    @property
    def about_a_table(self) -> bool:
        """Whether a table or one of its columns was named."""
        return bool({self.label, self.group, self.id, self.table} - {None, NONE})


NOTHING = Told()


def option(name: str, value: str | Iterable[str]) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{name} {shlex.quote(value if isinstance(value, str) else ','.join(value))}"


def question(problem: str, *answers: str) -> InputError:
    """A refusal that ends with the options that would settle it, the likeliest first."""
    return InputError(f"{problem} Add {', or '.join(answers)}")


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    names = list(names)
    return ", ".join(repr(name[:60]) for name in names[:6]) + (f" and {len(names) - 6:,} more" if names[6:] else "")
