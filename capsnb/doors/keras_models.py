"""The door into a Keras model, ours or a user's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from capsnb import layouts, nets  # first, since it starts TensorFlow quietly
from capsnb.doors.door import Door, Gradients, Routing, Seen, Slope, some_layers
from capsnb.doors.keras_routing import KerasRouting
from capsnb.nets import backend, taps
from capsnb.nets.backend import Tensor
from capsnb.nets.operations import count_operations
from capsnb.specs import Json

# isort: split
import keras
from keras import ops


def keras_door(model: keras.Model) -> Door:
    return NetworkDoor(model) if isinstance(model, nets.Network) else KerasDoor(model)


class KerasDoor(Door):
    why_closed = ""
    libraries = (backend.NAME, "keras")

    def __init__(self, model: keras.Model) -> None:
        super().__init__(model)
        self.has_capsules, self.decoder = taps.has_capsules(model), taps.decoder_of(model)
        if self.has_capsules:
            self.why_unrouted = "its routing has no couplings that can be read, as EM routing has none"

    def __call__(self, images: np.ndarray) -> Any:
        return keras.tree.map_structure(np.asarray, self.model(self._input(images), training=False))

    def many(self, images: np.ndarray) -> Any:
        """In full batches only, so that the model is traced once."""
        x = self._input(images)
        full = np.pad(x, [(0, self.batch(x.shape[1:]) - len(x))] + [(0, 0)] * (x.ndim - 1))
        return keras.tree.map_structure(lambda output: output[: len(x)], self.model.predict_on_batch(full))

    def look(self, images: np.ndarray) -> Seen:
        scores, heard = self._traced(ops.convert_to_tensor(self._input(images)))
        layers = {name: np.asarray(output, np.float32) for name, output in heard.items()}
        last = [output for output in layers.values() if output.ndim == 3][-1:]
        capsules = next((output for output in last if output.shape[1] == scores.shape[1]), None)
        drawings = None if self.decoder is None or capsules is None else np.asarray(self.decoder(capsules))
        return Seen(np.asarray(scores, np.float32), layers, capsules, drawings)

    def draws(self, image: np.ndarray) -> bool:
        return self.decoder is not None

    def draw(self, image: np.ndarray, capsules: np.ndarray) -> np.ndarray:
        assert self.decoder is not None
        return np.asarray(self.decoder(capsules))

    def outputs_of(self, images: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        heard = taps.listen(self.model, images)[1]
        return {layer.name: np.asarray(calls[0].made) for layer, calls in heard.items() if layer.name in layers}

    def silenced(self, images: np.ndarray, outputs: Mapping[str, np.ndarray]) -> np.ndarray:
        layers = {layer.name: layer for layer in taps.layers_of(self.model)}
        given = {layers[name]: taps.giving(np.repeat(one[None], len(images), 0)) for name, one in outputs.items()}
        with taps.tapped(given):
            return np.asarray(_two_columns(taps.scores_in(self.model(images))))

    def gradients(self, images: np.ndarray, slope: Slope) -> Gradients:
        if not backend.IS_TENSORFLOW:  # this needs its tape
            return Gradients()
        import tensorflow as tf

        x = tf.constant(images)
        with tf.GradientTape() as tape:
            tape.watch(x)
            scores, layers = self._traced(x)
            scores = tf.cast(scores, tf.float32)
        last = [output for output in layers.values() if len(output.shape) == 4 and prod(output.shape[1:3]) > 1][-1:]
        pixels, *layer = tape.gradient(scores, [x, *last], tf.constant(slope(scores.numpy())))
        convolution = (np.asarray(last[0]), np.asarray(layer[0])) if layer and layer[0] is not None else None
        return Gradients(None if pixels is None else np.asarray(pixels), convolution)

    def routing(self, images: np.ndarray, iterations: int = 0) -> Routing | None:
        is_routed = any(map(taps.is_routed, taps.layers_of(self.model)))
        return KerasRouting(self.model, images, iterations) if is_routed else None

    def untrained(self) -> Door | None:
        keras.utils.set_random_seed(2022)
        try:
            copy = keras.models.clone_model(self.model)
        except (TypeError, ValueError, NotImplementedError):
            return None
        is_the_same = set(map(id, copy.weights)) & set(map(id, self.model.weights)) or not self.model.weights
        return None if is_the_same else KerasDoor(copy)

    def counts(self, shape: Sequence[int]) -> Json:
        operations = count_operations(self.model, shape)
        return {"parameters": self.model.count_params()} | ({"operations": operations} if operations else {})

    def timed(self, images: np.ndarray, timer: Callable[[Callable[[], object]], np.ndarray]) -> tuple[np.ndarray, Json]:
        """Of a graph that is traced for this batch size alone."""
        model = self.model
        weights = sum(np.asarray(weight).nbytes for weight in model.get_weights())
        memory = {"weights": weights + 4 * getattr(model, "frozen_parameters", 0)}
        if not backend.IS_TENSORFLOW:
            model.predict_on_batch(images)  # compiling isn't timed
            return timer(lambda: model.predict_on_batch(images)), memory
        import tensorflow as tf

        graph = tf.function(lambda x: taps.scores_in(model(x, training=False)), autograph=not hasattr(model, "trace"))
        graph(images)  # tracing isn't timed
        config, gpus = tf.config.experimental, tf.config.get_visible_devices("GPU")
        device, before = "GPU:0" if gpus else "CPU:0", None
        with suppress(ValueError, tf.errors.OpError):
            config.reset_memory_stats(device)
            before = config.get_memory_info(device)["current"]
        seconds = timer(lambda: graph(images).numpy())
        working = 0 if before is None else max(0, config.get_memory_info(device)["peak"] - before)
        return seconds, memory | ({"working": working} if working else {})

    @property
    def device(self) -> str:
        return backend.device()

    def _input(self, images: np.ndarray) -> np.ndarray:
        return images

    def _traced(self, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The scores, and the output of each layer that has a kernel."""
        output, calls = taps.listen(self.model, images)
        heard: dict[str, Tensor] = {}
        for layer, ((_, made), *_) in calls.items():
            has_kernel = any(len(weight.shape) > 1 for weight in layer.weights) and not taps.is_decoder(layer)
            if has_kernel and len(getattr(made, "shape", ())) > 1 and made.shape[0] == images.shape[0]:
                is_free = layer.name not in heard and layer.name != "pixels"
                heard[layer.name if is_free else f"{layer.name} ({len(heard) + 1})"] = made
        return _two_columns(taps.scores_in(output)), {name: heard[name] for name in some_layers(list(heard))}


class NetworkDoor(KerasDoor):
    """Ours know their own stages, so their capsules keep their grid and their maps lie exactly over the image."""

    model: nets.Network

    def __init__(self, model: nets.Network) -> None:
        super().__init__(model)
        self.is_frozen = bool(model.backbone)

    def on_the_image(self, heat: np.ndarray, height: int, width: int) -> tuple[np.ndarray, int]:
        stages = layouts.stages(self.model.spec, self.model.n_classes)
        last = max(place for place, stage in enumerate(stages) if stage.kind in ("conv", "twin", "backbone"))
        if any(stage.kind == "twin" for stage in stages[:last]):
            # conv3 sees two maps, one above the other. Add its two views, and drop the rows that span the seam.
            half = max(1, (heat.shape[1] - stages[last].kernel + 1) // 2)
            heat = heat[:, :half] + heat[:, -half:]
        return heat, prod(stage.stride for stage in stages[: last + 1] if stage.kind != "twin")

    def untrained(self) -> Door:
        keras.utils.set_random_seed(2022)
        return NetworkDoor(self.model.untrained())

    def counts(self, shape: Sequence[int]) -> Json:
        model = self.model
        costs = layouts.costs(model.spec, model.image_shape, model.n_classes)
        operations = sum(cost.operations for cost in costs if cost.name != "decoder")
        return {"parameters": model.count_params() + model.frozen_parameters, "operations": operations}

    def _input(self, images: np.ndarray) -> np.ndarray:
        return self.model.cheapest_input(images)

    def _traced(self, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        model, layers = self.model, {}
        outputs = model.trace(images)
        for before, (name, output) in zip([images, *outputs.values()], outputs.items(), strict=False):
            if (kind := model.kinds[name]) == "primary":
                stage = model.stages[name]
                grid = stage.conv.compute_output_shape(tuple(before.shape))[1:3]
                output = ops.reshape(output, (-1, *grid, stage.types, stage.dims))
            elif kind == "em" and name == "classes":
                output = output[:, 0, 0]
            if kind not in ("norm", "pool", "flat"):
                layers[name] = output
        return model.scores(outputs["classes"]), layers


def _two_columns(scores: Tensor) -> Tensor:
    """A lone score is for the second of two classes."""
    is_lone = len(scores.shape) == 1 or scores.shape[1] == 1
    return ops.stack([1 - ops.ravel(scores), ops.ravel(scores)], 1) if is_lone else scores
