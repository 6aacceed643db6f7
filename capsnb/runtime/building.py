"""What a build tells the worker that makes one of its pages."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Page:
    """An empty path means that the page has no such file."""

    frames: int  # the most that an explorer draws ahead
    figures: str  # a folder beside the page, for its pictures
    paper: str = ""  # the start of a file name, under which each figure with a title is also saved as PDF
    summary: str = ""  # the build's summary.json
    as_flags: bool = False  # whether the build was started from the command line


page: Page | None = None  # None anywhere but in a build's worker
studies: dict[str, Any] = {}  # those that this worker has open, by their parameter `dataset`
