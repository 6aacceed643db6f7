"""Numbers as people and programs write them."""

import re
import unicodedata
from math import isfinite, nan

# Weka stars the winning score, and Python prints some numbers as [0.5] or tensor(0.5).
_WRAPPING = re.compile(r"^(\*|[a-z][\w.]*\()?\[*|\]*\)?$")
_DIGITS_APART = re.compile(r"\d_\d")  # which Python would take for one number


def as_number(text: str) -> float:
    """NaN unless it is a finite number. It may have a decimal comma or a per cent sign.

    >>> as_number("0,25"), as_number("25 %"), as_number("tensor([0.25])"), as_number("n/a")
    (0.25, 0.25, 0.25, nan)
    """
    try:
        number = float(text)
    except ValueError:
        number = _unwrapped(text)
    return number if isfinite(number) and not _DIGITS_APART.search(text) else nan


def _unwrapped(text: str) -> float:
    text = _WRAPPING.sub("", unicodedata.normalize("NFKC", text).strip()).replace(",", ".").replace("−", "-")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return nan
