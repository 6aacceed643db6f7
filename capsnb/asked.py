"""What a user asks of a report beyond the usual: which subgroups to look at, and which operating points."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from capsnb.errors import InputError, choose


@dataclass(frozen=True)
class Asked:
    by: tuple[str, ...] = ()  # columns of the metadata
    sensitivity: tuple[str, float] | None = None  # a class, and the share of it that must be found
    max_error: float | None = None  # among the cases that a model answers alone

    @classmethod
    def checked(cls, by: str | Iterable[str] | None = None, sensitivity: Any = None, max_error: Any = None) -> "Asked":
        columns = () if by is None else (by,) if isinstance(by, str) else tuple(map(str, by))
        error = None if max_error is None else _share(max_error, "--max-error", "0.05")
        return cls(columns, None if sensitivity is None else _target(sensitivity), error)

    def among(self, classes: Sequence[str], columns: Sequence[str]) -> "Asked":
        """With each name spelt as the data spells it."""
        names = [part for name in self.by for part in ([name] if name in columns else name.split(","))]
        if names and not columns:
            raise InputError(f"--by needs a table with a column {names[0]!r}, and this data has no other columns.")
        by = tuple(dict.fromkeys(_as_spelt("--by column", name, columns) for name in names))
        target = self.sensitivity and (_as_spelt("class", self.sensitivity[0], classes), self.sensitivity[1])
        return replace(self, by=by, sensitivity=target)


def _target(sensitivity: Any) -> tuple[str, float]:
    """From "CLASS=0.95", {"CLASS": 0.95} or ("CLASS", 0.95)."""
    if isinstance(sensitivity, str):
        sensitivity = sensitivity.rsplit("=", 1)
    elif isinstance(sensitivity, Mapping):
        sensitivity = [part for pair in sensitivity.items() for part in pair]
    if not isinstance(sensitivity, Sequence) or len(sensitivity) != 2:
        raise InputError("--sensitivity takes one class and the share of it to find, such as COVID=0.95.")
    return str(sensitivity[0]), _share(sensitivity[1], "--sensitivity", "COVID=0.95", whole=True)


def _share(value: Any, option: str, example: str, whole: bool = False) -> float:
    text = str(value).strip().replace(",", ".")
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < share < 1 or (whole and share == 1):
            return share
    raise InputError(f"{option} takes a share between 0 and 1, such as {example}, and not {value!r}.")


def _as_spelt(what: str, name: str, valid: Sequence[str]) -> str:
    alike = [other for other in valid if other.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else choose(what, name, valid)
