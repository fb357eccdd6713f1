"""The logits behind probabilities. Without them, Keras clips a cross-entropy at 1e-7."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

import keras

from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import all_layers
from ..keras_fixes.tensors import IS_JAX

# Each result of a softmax or a sigmoid in the step that is being traced: the name of
# the operation, the logits and the probabilities.
ACTIVATED: contextvars.ContextVar[list[tuple[str, Tensor, Tensor]]] = (
    contextvars.ContextVar("activated")
)
OPERATION_OF_LOSS = {
    keras.losses.BinaryCrossentropy: "Sigmoid",
    keras.losses.BinaryFocalCrossentropy: "Sigmoid",
    keras.losses.CategoricalCrossentropy: "Softmax",
    keras.losses.SparseCategoricalCrossentropy: "Softmax",
}


def activating_attribute(layer: keras.Layer) -> tuple[str, str] | None:
    """The attribute with which it makes probabilities, and the name of that operation."""
    if isinstance(layer, keras.layers.Softmax) and layer.axis == -1:
        return "call", "Softmax"
    activation = vars(layer).get("activation")
    if activation is keras.activations.softmax:
        return "activation", "Softmax"
    return (
        ("activation", "Sigmoid") if activation is keras.activations.sigmoid else None
    )


def noting(operation: str, activate: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def activate_and_note(inputs: Tensor, **options: Tensor) -> Tensor:
        probabilities = activate(inputs, **options)
        ACTIVATED.get().append((operation, inputs, probabilities))
        return probabilities

    return activate_and_note


@contextlib.contextmanager
def keeping_logits(model: keras.Model) -> Iterator[None]:
    """Inside it, `logits_behind` works on JAX, whose tensors do not say what made them."""
    with contextlib.ExitStack() as undo:
        undo.callback(ACTIVATED.reset, ACTIVATED.set([]))
        for layer in all_layers(model) if IS_JAX else ():
            if found := activating_attribute(layer):
                name, operation = found
                own = getattr(layer, name)
                undo.callback(vars(layer).update, {name: own})
                vars(layer)[name] = noting(operation, own)
        yield


def logits_behind(probabilities: Tensor, operation: str) -> Tensor | None:
    """None unless they come straight from that operation, "Softmax" or "Sigmoid"."""
    maker = getattr(probabilities, "op", None)  # in a graph of TensorFlow's
    if maker is not None and maker.type == operation:
        return keras.ops.cast(maker.inputs[0], "float32")
    for noted, logits, result in ACTIVATED.get([]):
        if result is probabilities and noted == operation:
            return keras.ops.cast(logits, "float32")
    return None


def as_logits(probabilities: Tensor, operation: str) -> Tensor:
    """Their own, or else the nearest that float32 can tell from them."""
    logits = logits_behind(probabilities, operation)
    if logits is not None:
        return logits
    logs = keras.ops.log(
        keras.ops.maximum(keras.ops.cast(probabilities, "float32"), 1e-30)
    )
    if operation == "Softmax":
        return logs
    return logs - keras.ops.log1p(
        -keras.ops.minimum(keras.ops.cast(probabilities, "float32"), 1 - 2**-24)
    )


def unclipped_losses(loss: keras.Loss, targets: Tensor, outputs: Tensor) -> Tensor:
    operation = OPERATION_OF_LOSS.get(type(loss))
    config = loss.get_config() if operation else {}
    if operation is None or config["from_logits"] or config.get("axis", -1) != -1:
        return loss.call(targets, outputs)
    on_logits = type(loss).from_config(config | {"from_logits": True})
    return on_logits.call(targets, as_logits(outputs, operation))
