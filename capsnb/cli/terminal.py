"""Users' text in a terminal."""

import re


def plain(text: str) -> str:
    """Show control characters in names, which a terminal would otherwise obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
