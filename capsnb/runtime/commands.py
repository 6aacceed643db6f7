"""The command that does the next step, ready to paste."""

import shlex
from collections.abc import Mapping
from typing import Any

from capsnb.runtime.messages import flag, option

_REPLACES = {"sensitivity": "threshold"}


def to_paste(more: Mapping[str, Any], typed: Mapping[str, Any] | None) -> str:
    """A report with `more` options than were `typed`. From Python none were, and it is only what to add."""
    if typed is None or not more:
        return ", ".join(option(name, value) for name, value in more.items())
    if "setup" in more:  # which is for later data
        setup = option("setup", f"{typed['out']}/{more['setup']}") if "out" in typed else ""
        later = "evaluate later.csv" if "scores" in typed else "predict MODEL new-images/"
        return f"capsnb {later} {setup}" if setup else _report(typed)
    replaced = {_REPLACES.get(name) for name in more} | {"setup"}
    return _report({name: value for name, value in typed.items() if name not in replaced} | dict(more))


def _report(options: Mapping[str, Any]) -> str:
    words = ["capsnb", "report"]
    for name, values in options.items():
        for value in values if isinstance(values, list | tuple) else [values]:
            words += [flag(name)] if value is True else [flag(name), str(value)]
    return shlex.join(words)
