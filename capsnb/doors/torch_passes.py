"""Run a PyTorch module as its author wrote it, and hear or change what its parts and its softmaxes give."""

from __future__ import annotations  # the API page is built with a stand-in for PyTorch

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_SOFTMAXES = (torch.softmax, torch.nn.functional.softmax, torch.special.softmax, Tensor.softmax)
Change = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Softmax:
    owner: str  # the name of the module that called it
    call: int  # of that module, counting every module's calls
    axis: int
    given: Tensor
    made: Tensor


@dataclass(eq=False)
class Pass:
    output: Any = None
    given: dict[str, Tensor] = field(default_factory=dict)  # by the part's name, in the order in which they began
    made: dict[str, Tensor] = field(default_factory=dict)  # in the order in which they ended
    softmaxes: list[Softmax] = field(default_factory=list)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Each part gets its own mode back."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, is_training in modes.items():
            part.training = is_training


def run(
    module: nn.Module,
    images: Tensor,
    parts: Mapping[str, Change] | None = None,
    softmax: Callable[[list[Softmax]], Tensor] | None = None,
) -> Pass:
    """Of each of these `parts`, the first output is heard and then changed. With `softmax`, all of those are too.

    It is given those so far, and returns what the last is to give.
    """
    heard, stack, calls = Pass(), list[tuple[str, int]](), iter(range(10**9))

    def begin(name: str, _part: nn.Module, inputs: tuple) -> None:
        stack.append((name, next(calls)))
        if name in (parts or ()) and inputs and isinstance(inputs[0], Tensor):
            heard.given.setdefault(name, inputs[0])

    def end(name: str, _part: nn.Module, _inputs: tuple, output: Any) -> Tensor | None:
        stack.pop()
        if not parts or name not in parts or name in heard.made or not isinstance(output, Tensor):
            return None
        heard.made[name] = parts[name](output)
        return heard.made[name].clone()  # since what follows may work in place

    class Listening(TorchFunctionMode):
        def __torch_function__(self, function: Any, _types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            made = function(*args, **(kwargs or {}))
            if softmax is None or function not in _SOFTMAXES:
                return made
            given = args[0] if args else kwargs["input"]
            axis = args[1] if args[1:] else (kwargs or {}).get("dim")
            axis = (0 if given.ndim in (0, 1, 3) else 1) if axis is None else axis % given.ndim  # as PyTorch does
            heard.softmaxes.append(Softmax(*stack[-1], axis, given.detach().clone(), made.detach().clone()))
            return softmax(heard.softmaxes)

    with ExitStack() as hooks:
        is_compiled = isinstance(module, torch.jit.ScriptModule)  # which takes no hooks
        for name, part in module.named_modules() if (parts or softmax) and not is_compiled else ():
            if not isinstance(part, nn.Softmax | torch.jit.ScriptModule):
                hooks.enter_context(part.register_forward_pre_hook(partial(begin, name)))
                hooks.enter_context(part.register_forward_hook(partial(end, name)))
        if softmax and not is_compiled:
            hooks.enter_context(Listening())
        with evaluating(module):
            heard.output = module(images)
    return heard


def unchanged(output: Tensor) -> Tensor:
    return output


def as_it_was(softmaxes: list[Softmax]) -> Tensor:
    return softmaxes[-1].made.clone()


def tensors_in(output: Any) -> list[Tensor]:
    """Of a tensor, or of tuples and dictionaries of them."""
    if isinstance(output, Tensor):
        return [output]
    inner = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    return [tensor for one in inner for tensor in tensors_in(one)]
