"""One door into a model, whoever built it and in whatever framework. Only NumPy arrays pass through."""

import sys
from typing import Any

from capsnb.doors.door import Door, RoutedLayer, Routing, Seen

__all__ = ["Door", "RoutedLayer", "Routing", "Seen", "door_of", "is_keras", "is_torch"]


def is_keras(model: object) -> bool:
    return "keras" in sys.modules and isinstance(model, sys.modules["keras"].Model)


def is_torch(model: object) -> bool:
    """PyTorch is never imported here, so only someone who has a module pays for it."""
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module) and not is_keras(model)


def door_of(model: Any, classes: int | None = None) -> Door:
    """Into a Keras model, a PyTorch module or a function from images to scores, which has so many classes."""
    if is_keras(model):
        from capsnb.doors.keras_models import keras_door

        return keras_door(model)
    if is_torch(model):
        from capsnb.doors.torch_models import TorchModel

        model = TorchModel(model)
    door = model if isinstance(model, Door) else Door(model)
    door.classes = classes or door.classes
    return door
