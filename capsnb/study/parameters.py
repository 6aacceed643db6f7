"""The options that a notebook sets in its cells of parameters."""

import ast
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from capsnb.data.named import NAMED
from capsnb.options import ABOUT
from capsnb.runtime.errors import InputError, choose

TYPED_IN, LAB_DATA = "CAPSNB_TYPED_IN", "CAPSNB_LAB_DATA"  # what `capsnb lab` tells its kernels
_PATHS = ("dataset", "scores", "table", "external", "unknown", "unseen", "setup")
INJECTED = "# Parameters\n"  # how papermill's cell starts
YOUR_OPTIONS = "# Your options"  # and the one in the lab


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Only a name that a cell of parameters declares is an option, since a lesson may use any other for its own ends.

    Those cells are the lab's, papermill's, and any that sets `dataset`. papermill only warns of a misspelt parameter.
    """
    history = list(namespace.get("In", ()))
    cells = list(filter(_is_of_parameters, history))
    if len(history) > 2 and _assigned(history[-3]).keys() >= ABOUT.keys() and history[-2] not in cells:
        cells.append(f"{YOUR_OPTIONS}\n{history[-2]}")  # the lab's cell, which has lost its first line
    latest = {cell.partition("\n")[0]: _assigned(cell) for cell in cells}  # a cell that was mended no longer counts
    declared = {name for names in latest.values() for name in names}
    for top, names in latest.items():
        for name in names.keys() - ABOUT.keys():
            if top.startswith((INJECTED.strip(), YOUR_OPTIONS)) or get_close_matches(name, ABOUT, 1, 0.85):
                choose("notebook parameter", name, ABOUT)
    _check_for_overwritten(latest, namespace)
    asked = {
        name: _found(namespace[name]) if name in _PATHS else namespace[name]
        for name in ABOUT
        if name in namespace
        and name in (declared or ABOUT)
        and (name, namespace[name]) != ("size", ABOUT["size"].default)
    }
    names_its_data = any("dataset" in names for top, names in latest.items() if top.startswith(YOUR_OPTIONS))
    return asked if names_its_data else asked | _from_the_lab(asked)


def _is_of_parameters(cell: str) -> bool:
    return cell.startswith((INJECTED, YOUR_OPTIONS)) or "dataset" in _assigned(cell)


def _check_for_overwritten(cells: Mapping[str, Mapping[str, ast.expr]], namespace: Mapping[str, Any]) -> None:
    """Only papermill's cell is meant to overrule the others."""
    injected = cells.get(INJECTED.strip(), {})
    whole = (names for top, names in cells.items() if top.startswith(YOUR_OPTIONS) or names.keys() >= ABOUT.keys())
    for name, written in (pair for names in whole for pair in names.items() if pair[0] in ABOUT.keys() - injected):
        try:
            value = ast.literal_eval(written)
        except ValueError:
            continue
        if value != ABOUT[name].default and repr(value) != repr(namespace.get(name, value)):
            raise InputError(
                f"{name} was set to {value!r}, and then overwritten. Set it in one cell, and run that again."
            )


def _from_the_lab(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The data that `capsnb lab` was given, unless the notebook names its own."""
    chosen = json.loads(os.environ.get(LAB_DATA, "{}"))
    if not chosen or asked.get("scores") or asked.get("dataset", ABOUT["dataset"].default) != ABOUT["dataset"].default:
        return {}
    return {name: _found(value) for name, value in chosen.items()}


def _found(value: Any) -> Any:
    """A notebook runs in its own folder. A path that isn't there may be beside where `capsnb lab` was typed."""
    if isinstance(value, list):
        return list(map(_found, value))
    if isinstance(value, dict):
        return {name: _found(one) for name, one in value.items()}
    if not isinstance(value, str | os.PathLike) or not value or value in NAMED or os.path.exists(value):
        return value
    beside = os.path.join(os.environ.get(TYPED_IN, ""), value)
    return beside if os.path.exists(beside) else value


def _assigned(cell: str) -> dict[str, ast.expr]:
    with suppress(SyntaxError):  # the history holds the cells that failed too
        assignments = [node for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
        return {ast.unparse(target): node.value for node in assignments for target in node.targets}
    return {}
