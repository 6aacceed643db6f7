"""A key for a user's model that changes whenever the model does. Where that can't be told, it changes every time."""

import hashlib
import inspect
import re
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING

import numpy as np

from capsnb.doors import is_keras
from capsnb.runtime.errors import InputError
from capsnb.runtime.settings import expected_tracing
from capsnb.specs import Origin, OwnModel, digest
from capsnb.training import own
from capsnb.training.own import UsersModel
from capsnb.training.trainer import Trainer

if TYPE_CHECKING:
    import keras

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
SCORED_ALONE = 1  # runs from before each model was tried for dependence on its batch have other keys
_FOREIGN = re.compile(r'"module": (?!"(keras|capsnb))|"class_name": "(Lambda|__lambda__)"')  # in a Keras config


class Unidentifiable(Exception):
    """Code rests on something that could have changed unseen."""


@expected_tracing()
def identify(name: str, model: UsersModel, images: np.ndarray, classes: int) -> OwnModel:
    """A trained model goes by its content, and an architecture by its layers and by all the code that they run."""
    if not (callable(model) or isinstance(model, Trainer)):
        raise InputError(
            f"The model {name!r} is a {type(model).__name__}. Give a PyTorch module, a Keras model, a Trainer, "
            "a function from images to scores, or a function from (input_shape, n_classes) to a Keras model."
        )
    try:
        if own.is_trained(model):
            spec = OwnModel(name, "trained", fingerprint="")
            content = [_content(model), getattr(model, "score_kind", None), SCORED_ALONE]
            return replace(
                spec, fingerprint=digest([_hash(own.predictor(name, model, classes)(images).round(4)), *content])
            )
        if isinstance(model, Trainer):
            origin: Origin = "fitted" if model.routings is None else "swept"
            spec = OwnModel(name, origin, "", model.routings or 3, removable=tuple(model.variants))
            return replace(spec, fingerprint=digest(list(_described([model.fit, model.variants], set()))))
        parameters = inspect.signature(model).parameters
        removable = tuple(parameters["keep"].default) if "keep" in parameters else ()
        spec = OwnModel(name, "routed" if "routings" in parameters else "built", "", removable=removable)
        built = own.build(spec, model, images.shape[1:], classes)
        from capsnb.nets import taps

        if spec.origin == "built" and (routed := list(filter(taps.is_routed, taps.layers_of(built)))):
            is_uniform = len({layer.routings for layer in routed}) == 1  # or else one number can't stand for them
            spec = replace(spec, origin="routed", routings=routed[0].routings) if is_uniform else spec
        code = list(_described(model, set())) if removable or _has_own_code(built) else []
        return replace(spec, fingerprint=digest([_settings(built), [tuple(one.shape) for one in built.weights], code]))
    except Unidentifiable:
        return replace(spec, fingerprint=uuid.uuid4().hex[:16])


def check_the_layers_are_ours() -> None:
    """A run is stored under its network's name and code, and neither shows a part of capsnb that was replaced."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("capsnb.nets")]
    modules = [module for module in modules if module.__name__ != "capsnb.nets.backend"]  # which holds no layer
    classes = {one for module in modules for one in vars(module).values() if inspect.isclass(one)}
    owners: list[ModuleType | type] = [*modules, *(one for one in classes if one.__module__.startswith("capsnb."))]
    for owner in owners:
        for name, part in vars(owner).items():
            if (inspect.isfunction(part) or inspect.isclass(part)) and not _is_library(_home(part)):
                raise InputError(
                    f"{owner.__name__}.{name} has been replaced, which would change capsnb's own networks too. Restart "
                    "Python. Then give yours to a layer, as in RoutedCapsules(10, 16, squash=mine), or subclass one."
                )


def _content(model: UsersModel) -> object:
    """A function could do anything, such as load a file that has changed."""
    if is_keras(model) and not _has_own_code(model):
        return _settings(model), [_hash(weights) for weights in model.get_weights()]
    if content := getattr(model, "content", None):
        return content
    raise Unidentifiable


def _hash(values: np.ndarray) -> str:
    return hashlib.sha256(np.asarray(values).tobytes()).hexdigest()


def _settings(model: "keras.Model") -> str:
    try:
        settings = f"{model.to_json()}{model.get_compile_config()}".replace("'", '"')
    except (NotImplementedError, TypeError, ValueError) as error:  # a layer with no configuration
        raise Unidentifiable from error
    return re.sub(r'_\d+(?=")|"shared_object_id": \d+', "", settings)  # Keras numbers its objects afresh each time


def _has_own_code(model: "keras.Model") -> bool:
    return bool(_FOREIGN.search(_settings(model)))


def _is_library(module: str | None) -> bool:
    if (top := (module or "__main__").partition(".")[0]) == "capsnb" or top in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    return bool(file) and any(Path(str(file)).is_relative_to(folder) for folder in _LIBRARIES)


def _described(thing: object, seen: set[int], names: frozenset[str] = frozenset()) -> Iterator[str]:
    """Text that changes with a user's code and all that it uses. Of a module, only `names` may be used."""
    if thing is None or isinstance(thing, bool | int | float | str | bytes | range | type(...) | slice | np.generic):
        yield repr(thing)
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield f"{thing.shape}{_hash(thing)}"
    elif isinstance(thing, ModuleType) and _is_library(thing.__name__):
        yield f"{thing.__name__} {vars(thing).get('__version__')}"
    elif (inspect.isclass(thing) or inspect.isroutine(thing)) and _is_library(_home(thing)):
        yield f"{_home(thing)}.{thing.__name__}"
    elif (mark := id(thing) ^ hash(names if isinstance(thing, ModuleType) else 0)) not in seen:
        seen.add(mark)
        names = _names_in(thing.__code__) if isinstance(thing, FunctionType) else names
        for part in _parts(thing, names):
            yield from _described(part, seen, names)


def _home(thing: object) -> str | None:
    """The module of a class, or of the function under any decorators."""
    return getattr(inspect.unwrap(thing), "__module__", None)  # type: ignore[arg-type]


def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset(code.co_names).union(*inner)


def _parts(thing: object, names: frozenset[str]) -> list[object]:
    if isinstance(thing, FunctionType):
        used = [thing.__globals__.get(name, sys.modules.get(name)) for name in sorted(names)]
        held = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *held, *used]
    if isinstance(thing, CodeType):
        return [thing.co_code, *thing.co_names, *thing.co_consts]
    if isinstance(thing, ModuleType):
        return [vars(thing).get(name) for name in sorted(names)]
    if inspect.isclass(thing):
        members = {name: one for name, one in vars(thing).items() if inspect.isfunction(one) or name[:2] != "__"}
        return [*thing.__bases__, *members, *members.values()]
    if isinstance(thing, Mapping):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, partial):
        return [thing.func, *thing.args, thing.keywords]
    if isinstance(thing, staticmethod | classmethod | property):
        return [thing.fget if isinstance(thing, property) else thing.__func__]
    raise Unidentifiable
