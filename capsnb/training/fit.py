"""Train one run: Adam with decay, early stopping on validation, and a checkpoint after every epoch."""

from collections.abc import Callable, Iterator
from math import ceil, isfinite
from time import perf_counter

import numpy as np

from capsnb import nets
from capsnb.data.kinds import interpret
from capsnb.nets import backend, taps
from capsnb.nets.models import compiled
from capsnb.nets.redrawing import Redrawing
from capsnb.nets.vectors import findings_loss, margin_loss
from capsnb.runtime.errors import InputError
from capsnb.specs import Json, ModelSpec, OwnModel, RunSpec
from capsnb.store import Store
from capsnb.training import own
from capsnb.training.feed import Feed

# isort: split
# After `nets`, which starts TensorFlow quietly
import keras


def new_model(spec: RunSpec, feed: Feed, builder: own.UsersModel | None) -> keras.Model:
    """An untrained, compiled model. `builder` is the user's function, if the spec is of their architecture."""
    backend.start_training()
    sample, names = feed.inputs(feed.training_sample), feed.class_names
    if isinstance(spec.model, OwnModel):
        assert builder, "a study refuses to train an architecture that it lacks"
        keras.utils.set_random_seed(spec.seed)
        model = own.build(spec.model, builder, feed.shape, len(names))
    else:
        seed = _starting_seed(spec.model, spec.seed)
        keras.utils.set_random_seed(seed)  # for the probes that follow
        model = nets.Network(
            spec.model, feed.image_shape, len(names), spec.training.published, names, seed=seed, several=feed.several
        )
    if isinstance(model, nets.Network):
        model.margin_steps = round(min(10, spec.training.epochs / 2) * feed.steps)
        if model.pixels is None:
            model.adapt(sample)
        return compiled(model, several=feed.several)
    loss = next(iter(keras.tree.flatten(getattr(model, "loss", None)))) or _usual_loss(model, sample[:32], feed.several)
    return compiled(
        Redrawing(model) if len(keras.tree.flatten(model(sample[:1]))) > 1 else model, loss=loss, several=feed.several
    )


def _starting_seed(network: ModelSpec, seed: int) -> int:
    """Without conv1, di is the same network as without conv2. It starts elsewhere, so that the pair shows luck."""
    is_twin = "conv1" in network.without and "conv2" not in network.without
    return seed + 1_000_000 if is_twin else seed


def _usual_loss(model: keras.Model, sample: np.ndarray, several: bool) -> Callable[..., object]:
    """The margin loss for the lengths of capsules, and otherwise cross-entropy."""
    kind = interpret(np.asarray(taps.scores_in(model(sample))).reshape(len(sample), -1)).kind
    if several and kind == "logits":
        return findings_loss
    if several or (kind == "lengths" and taps.has_capsules(model)):
        return margin_loss
    return keras.losses.SparseCategoricalCrossentropy(from_logits=kind == "logits")


def fit(model: keras.Model, spec: RunSpec, feed: Feed, store: Store, advance: Callable[[float], None]) -> Json:
    """Leave the kept epoch's weights in `model`, and return the `history`, `best_epoch` and `seconds`."""
    training = spec.training
    model.optimizer.weight_decay = training.weight_decay or None
    model.optimizer.exclude_from_weight_decay([one for one in model.trainable_variables if len(one.shape) < 2])
    model.optimizer.build(model.trainable_variables)
    # Metrics are left out: they restart each epoch. Dropout's random state is in.
    variables = [*model.trainable_variables, *model.non_trainable_variables, *model.optimizer.variables]
    state: Json = {
        "history": {"loss": [], "accuracy": [], "val_loss": [], "val_accuracy": []},
        "seconds": 0.0,
    }
    best = model.get_weights()
    if checkpoint := store.read("checkpoints", spec.key):
        state, arrays = checkpoint
        for place, variable in enumerate(variables):
            variable.assign(arrays[f"now.{place}"])
        best = [arrays[f"best.{place}"] for place in range(len(best))]
    history = state["history"]

    def on_step(step: int, logs: dict[str, float]) -> None:
        if not isfinite(logs["loss"]):
            raise InputError(
                f"The loss of {spec.model.name} became NaN in epoch {epoch + 1}, so the run stopped and no result was "
                "stored. In a network of your own, look for a division by zero, as in a squash of a vector of length 0."
            )
        advance((epoch + (step + 1) / feed.steps) / training.epochs)

    def merit(epoch: int) -> tuple[float, float]:
        """Rare findings hardly move the accuracy, so there the loss decides."""
        return 0 if feed.several else history["val_accuracy"][epoch], -history["val_loss"][epoch]

    validation = _source(lambda: feed.fixed_batches(feed.rows.validation), feed, None)
    batches = _source(lambda: feed.training_batches(epoch), feed, training.batch)
    for epoch in range(len(history["loss"]), training.epochs):
        if epoch and epoch - 1 - state["best_epoch"] >= training.patience:
            break
        start = perf_counter()
        model.optimizer.learning_rate = training.learning_rate * training.decay**epoch
        logs = model.fit(
            batches(),
            steps_per_epoch=feed.steps,
            validation_data=validation(),
            validation_steps=ceil(len(feed.rows.validation) / training.batch),
            callbacks=[_EachStep(on_step)],
            shuffle=False,
            verbose=0,
        ).history
        on_step(feed.steps - 1, {"loss": logs["val_loss"][0]})
        for name, values in history.items():
            values.append(logs[name][0])
        state["best_epoch"] = epoch if training.keeps_last else max(range(epoch + 1), key=merit)
        best = model.get_weights() if state["best_epoch"] == epoch else best
        state["seconds"] += perf_counter() - start
        arrays = {f"now.{place}": variable.numpy() for place, variable in enumerate(variables)}
        store.write("checkpoints", spec.key, state, arrays | {f"best.{place}": w for place, w in enumerate(best)})
    model.set_weights(best)
    return state


class _EachStep(keras.callbacks.Callback):
    def __init__(self, call: Callable[[int, dict[str, float]], None]) -> None:
        super().__init__()
        self.call = call

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self.call(batch, logs)


def _source(batches: Callable[[], Iterator], feed: Feed, batch: int | None) -> Callable[[], object]:
    """A function that gives one pass for `fit`. A fixed batch size lets the layers choose their fastest form once."""
    if not backend.IS_TENSORFLOW:
        return batches
    import tensorflow as tf

    weights = [tf.TensorSpec((batch,))] if feed.spec.training.class_weights else []
    signature = (
        tf.TensorSpec((batch, *feed.shape)),
        tf.TensorSpec((batch, *feed.targets(feed.rows.train[:1]).shape[1:]), tf.int64),
        *weights,
    )
    # There is nothing to tune, and on one core an epoch can't end until the tuner wakes from an ever longer sleep.
    options = tf.data.Options()
    options.autotune.enabled = False
    dataset = tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(2).with_options(options)
    return lambda: dataset
