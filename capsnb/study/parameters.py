"""The chapters' parameter cell, and the checks on what users put in it."""

import ast
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from capsnb import layouts
from capsnb.errors import InputError, check_counts, choose
from capsnb.experiments.plans import network
from capsnb.specs import AnyModel, OwnModel
from capsnb.told import Told
from capsnb.training.files import is_model_file, open_model, with_pixels
from capsnb.verdicts import Finding

NAMES = ("dataset", "profile", "store", "models", "seeds", "split", "folds", "size", "scores")
# Those that were added later, a line at a time
ADDED = (
    tuple(field.name for field in fields(Told)),
    ("by", "external", "sensitivity", "max_error", "epochs", "augment", "class_weights"),
)


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A notebook's parameters. papermill only warns of a misspelt one, so its injected cell is checked here."""
    # An older notebook declares none of a later line, and its globals may use some of those names for other things.
    is_notebook = "__builtins__" in namespace
    declared = [added for added in ADDED if not is_notebook or all(name in namespace for name in added)]
    names = [*NAMES, *(name for added in declared for name in added)]
    for cell in namespace.get("In", ()):
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    choose("notebook parameter", node.id, names)
    return {name: namespace[name] for name in names if name in namespace}


def findings_from_build() -> dict[Any, list[Finding]]:
    """The findings of the page that a build is running, for `Study.computed`. The build has judged them already."""
    if not (path := os.environ.get("CAPSNB_FINDINGS")):
        return {}
    from capsnb import methods

    file = Path(path)
    stored = json.loads(file.read_text(encoding="utf-8"))
    return {getattr(methods, file.stem).findings: [Finding.from_json(finding) for finding in stored]}


def whole(what: str, value: Any, least: int) -> int:
    """A checked count, or 0 if none was given."""
    if value is None:
        return 0
    check_counts(least, **{what: value})
    return int(value)


def model_entries(models: str | Iterable[str] | Mapping[str, Any] | None, pixels: str | None = None) -> dict[str, Any]:
    """By name: the spec of a network or of stored evidence, or else a user's object that is still to be identified."""
    named = _by_name(models)
    return named | {name: with_pixels(name, model, pixels) for name, model in users_objects(named).items()}


def _by_name(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        return {str(name): _named(name, model) for name, model in models.items()}
    entries = models.split(",") if isinstance(models, str) else models or ()
    if not isinstance(entries, Iterable) or not all(isinstance(entry, str | Path) for entry in entries):
        raise InputError("models must be names such as 'di,dr', or a dictionary such as {'mine': model}.")
    found: dict[str, Any] = {}
    for entry in map(str, entries):
        if is_model_file(entry):
            name = Path(entry.strip()).stem
            is_taken = name in (*found, *layouts.NETWORKS, *(str(other).strip() for other in entries))
            found[entry.strip() if is_taken else name] = open_model(entry.strip())
        else:
            spec = _spec(entry)
            found[spec.name] = spec
    return found


def users_objects(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Those entries that are a user's models or functions, and not yet records."""
    return {name: entry for name, entry in entries.items() if not isinstance(entry, AnyModel)}


def as_entry(spec: AnyModel) -> str:
    return f"{spec.name}={spec.tag}" if isinstance(spec, OwnModel) else spec.name


def _spec(entry: str) -> AnyModel:
    if own := re.fullmatch(r"(.*)=((?:trained|built|routed)-[0-9a-f]{16})", entry, re.DOTALL):
        return OwnModel.from_tag(own[1], own[2])
    return network(entry.strip())


def _named(name: str, model: Any) -> Any:
    if isinstance(model, str | Path) and is_model_file(str(model)):
        return open_model(model)
    if isinstance(model, str) and model != name:
        raise InputError(f"To add one of our networks, write {{{model!r}: {model!r}}}.")
    return network(name) if isinstance(model, str) else model
