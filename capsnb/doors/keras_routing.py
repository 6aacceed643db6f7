"""Read and change the routing of Keras layers that follow the protocol in `nets.taps`."""

from collections.abc import Mapping
from functools import cached_property, partial

import keras
import numpy as np

from capsnb.doors.door import RoutedLayer, Seen
from capsnb.nets import taps
from capsnb.nets.backend import Tensor
from capsnb.nets.vectors import length


class KerasRouting:
    def __init__(self, model: keras.Model, images: np.ndarray, iterations: int) -> None:
        self._model, self._images, calls = model, images, taps.listen(model, images)[1]
        self._heard = {layer: heard[0] for layer, heard in calls.items() if taps.is_routed(layer)}
        below = list(calls)[: list(calls).index(next(iter(self._heard)))]
        same = [layer for layer in calls if (layer in below or taps.is_decoder(layer)) and len(calls[layer]) == 1]
        self._unchanged = {layer: taps.giving(calls[layer][0].made) for layer in same}  # and so not worked out again
        self.layers = [
            RoutedLayer(
                layer.name,
                layer.routings,
                np.stack(layer.couplings(layer.votes(children), max(iterations, layer.routings)), 1),
                np.asarray(length(children)),
                np.asarray(length(parents)),
            )
            for layer, (children, parents) in self._heard.items()
        ]

    @cached_property
    def is_shared(self) -> bool:
        """By whether the first image's couplings move when its neighbours' votes are made longer."""
        for layer, (children, _) in self._heard.items():
            votes = np.asarray(layer.votes(children))
            votes = votes / max(np.abs(votes).max(), 1e-30)  # an untrained network's are too short to tell
            louder = np.concatenate([votes[:1], 5 * votes[1:]])
            first, again = (np.asarray(layer.couplings(one, max(layer.routings, 2))[-1])[0] for one in (votes, louder))
            if not np.allclose(first, again, rtol=1e-5, atol=0):
                return True
        return False

    def with_couplings(self, couplings: Mapping[str, np.ndarray]) -> Seen:
        def combined(layer: keras.Layer, _call: object, children: Tensor, **_: object) -> Tensor:
            return layer.combine(layer.votes(children), couplings[layer.name])

        return self._again({layer: partial(combined, layer) for layer in self._heard if layer.name in couplings})

    def with_iterations(self, iterations: int) -> Seen:
        trained = {layer: layer.routings for layer in self._heard}
        try:
            for layer in trained:
                layer.routings = iterations
            return self._again({})
        finally:
            for layer, routings in trained.items():
                layer.routings = routings

    def _again(self, changes: Mapping[keras.Layer, taps.Tap]) -> Seen:
        with taps.tapped({**self._unchanged, **changes}):
            output, heard = taps.listen(self._model, self._images)
        return Seen(np.asarray(taps.scores_in(output)), capsules=np.asarray(heard[list(self._heard)[-1]][0].made))
