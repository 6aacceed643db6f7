"""The chapters' parameter cell, and the checks on what users put in it."""

import ast
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from capsnb.errors import InputError, check_counts, choose
from capsnb.experiments.plans import network
from capsnb.specs import AnyModel, OwnModel
from capsnb.verdicts import Finding

NAMES = ("dataset", "profile", "store", "models", "seeds", "split", "folds", "size", "scores")


def from_namespace(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A notebook's parameters. papermill only warns of a misspelt one, so its injected cell is checked here."""
    for cell in namespace.get("In", ()):
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    choose("notebook parameter", node.id, NAMES)
    return {name: namespace[name] for name in NAMES if name in namespace}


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


def model_entries(models: str | Iterable[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    """By name: the spec of a network or of stored evidence, or else a user's object that is still to be identified."""
    if isinstance(models, Mapping):
        return {str(name): _named(name, model) for name, model in models.items()}
    entries = models.split(",") if isinstance(models, str) else models or ()
    if not isinstance(entries, Iterable) or not all(isinstance(entry, str) for entry in entries):
        raise InputError("models must be names such as 'di,dr', or a dictionary such as {'mine': model}.")
    return {spec.name: spec for spec in map(_spec, entries)}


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
    if isinstance(model, str) and model != name:
        raise InputError(
            f"To add one of our networks, write {{{model!r}: {model!r}}}. For a file, use capsnb.load_model."
        )
    return network(name) if isinstance(model, str) else model
