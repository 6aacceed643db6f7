"""The options that a notebook sets in its cells of parameters."""

import ast
import os
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from capsnb.data.named import NAMED
from capsnb.options import ABOUT
from capsnb.runtime.errors import choose

TYPED_IN = "CAPSNB_TYPED_IN"
_PATHS = ("dataset", "scores", "table", "external", "unknown", "unseen")
INJECTED = "# Parameters\n"  # how papermill's cell starts


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Only a name that a cell of parameters declares is an option, since a lesson may use any other for its own ends.

    Those cells are the one that sets `dataset`, and papermill's. papermill only warns of a misspelt parameter.
    """
    declared: set[str] = set()
    for cell in namespace.get("In", ()):
        names = _assigned(cell)
        if cell.startswith(INJECTED):
            declared |= {choose("notebook parameter", name, ABOUT) for name in names}
        elif "dataset" in names:
            declared |= names
            for slip in (name for name in names - ABOUT.keys() if get_close_matches(name, ABOUT, 1, 0.85)):
                choose("notebook parameter", slip, ABOUT)
    return {
        name: _found(namespace[name]) if name in _PATHS else namespace[name]
        for name in ABOUT
        if name in namespace
        and name in (declared or ABOUT)
        and (name, namespace[name]) != ("size", ABOUT["size"].default)
    }


def _found(value: Any) -> Any:
    """A notebook runs in its own folder. A path that isn't there may be beside where `capsnb lab` was typed."""
    if isinstance(value, str) and value and value not in NAMED and TYPED_IN in os.environ and not os.path.exists(value):
        beside = os.path.join(os.environ[TYPED_IN], value)
        return beside if os.path.exists(beside) else value
    return value


def _assigned(cell: str) -> set[str]:
    with suppress(SyntaxError):  # the history holds the cells that failed too
        assignments = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
        return {ast.unparse(target) for node in assignments for target in node.targets}
    return set()
