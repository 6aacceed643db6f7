"""A user's own training code, in any framework."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from capsnb.runtime.errors import InputError
from capsnb.specs import OwnModel


class Trainer:
    """Train with your own code, once for each seed, fold and variant that a study needs.

    Args:
        fit: `fit(x, y, seed)` returns a PyTorch module, a Keras model or a function from images to scores. `x` holds
            floats from 0 to 1, of shape (images, height, width, channels), and `y` class numbers. If it has these
            arguments, it also gets `n_classes`, `validation` as another `(x, y)`, and `routings` for the routing sweep.
        variants: For the ablation: each variant's name, and the keywords with which `fit` trains it.
    """

    def __init__(self, fit: Callable[..., Any], variants: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        self.fit, self.variants = fit, {str(name): dict(given) for name, given in (variants or {}).items()}
        self.kept: dict[str, Any] = {}  # by their runs' keys, the models that may be probed later
        self._signature = inspect.signature(fit)
        for name, given in {"": {}, **self.variants}.items():
            try:
                self._signature.bind(0, 0, 0, **self._offered(n_classes=0, validation=0, routings=0) | given)
            except TypeError as error:
                which = f" for the variant {name!r}" if name else ""
                raise InputError(
                    f"The trainer's function can't be called as fit(x, y, seed, …){which}: {error}."
                ) from None

    @property
    def routings(self) -> int | None:
        """The iterations that it trains with by itself. None if it can't be told another number."""
        if (parameter := self._signature.parameters.get("routings")) is None:
            return None
        return parameter.default if isinstance(parameter.default, int) else 3

    def train(
        self,
        spec: OwnModel,
        seed: int,
        classes: int,
        training: tuple[np.ndarray, ...],
        validation: tuple[np.ndarray, ...],
    ) -> Any:
        variant = self.variants[spec.without[0]] if spec.without else {}
        offered = self._offered(n_classes=classes, validation=validation, routings=spec.routings)
        model = self.fit(*training, seed, **offered | variant)
        if not callable(model):
            raise InputError(
                f"The trainer of {spec.name!r} returned {type(model).__name__}. It must return the trained model: "
                "a PyTorch module, a Keras model or a function from images to scores."
            )
        return model

    def _offered(self, **values: object) -> dict[str, object]:
        return {name: value for name, value in values.items() if name in self._signature.parameters}
