"""The option `models`: names of our networks, model files, and a user's own objects."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from capsnb import layouts
from capsnb.doors import door_of, is_torch
from capsnb.runtime.errors import InputError
from capsnb.specs import AnyModel
from capsnb.training.files import is_model_file, open_model
from capsnb.training.own import UsersModel, is_trained
from capsnb.training.plans import network

Models = str | Iterable[str] | Mapping[str, str | Path | UsersModel | AnyModel] | None
Entries = dict[str, AnyModel | UsersModel]


def model_entries(models: Models) -> Entries:
    """By name: the spec of a network or of stored evidence, or else a user's object that is still to be identified."""
    if isinstance(models, Mapping):
        return {str(name): _named(name, model) for name, model in models.items()}
    entries = models.split(",") if isinstance(models, str) else models or ()
    if not isinstance(entries, Iterable) or not all(isinstance(entry, str | Path) for entry in entries):
        raise InputError("models must be names such as 'di,dr', or a dictionary such as {'mine': model}.")
    found: Entries = {}
    for entry in map(str, entries):
        if is_model_file(entry):
            name = Path(entry.strip()).stem
            is_taken = name in (*found, *layouts.NETWORKS, *(str(other).strip() for other in entries))
            found[entry.strip() if is_taken else name] = open_model(entry.strip())
        else:
            spec = network(entry.strip())
            found[spec.name] = spec
    return found


def users_objects(entries: Entries) -> dict[str, UsersModel]:
    """Those entries that are a user's models or functions, and not yet records."""
    return {name: entry for name, entry in entries.items() if not isinstance(entry, AnyModel)}


def came_trained(entry: AnyModel | UsersModel) -> bool:
    return entry.pretrained if isinstance(entry, AnyModel) else is_trained(entry)


def _named(name: str, model: str | Path | UsersModel | AnyModel) -> AnyModel | UsersModel:
    if isinstance(model, str | Path) and is_model_file(str(model)):
        return open_model(model)
    if isinstance(model, type) and hasattr(model, "forward"):
        raise InputError(f"The model {name!r} is the class {model.__name__}. Give a trained one, or a capsnb.Trainer.")
    if isinstance(model, str) and model != name:
        raise InputError(f"To add one of our networks, write {{{model!r}: {model!r}}}.")
    return network(name) if isinstance(model, str | Path) else door_of(model) if is_torch(model) else model
