"""Each example's loss."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..keras_fixes.private import keras_mask
from ..keras_fixes.tensors import Tensor, stretched
from ..loading.recipe import Batch


class FunctionLoss(keras.Loss):
    """A plain function as a loss."""

    def __init__(self, function: Callable[..., Tensor], /, **arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        values = self.function(y_true, y_pred, **self.arguments)
        if not len(values.shape):
            name = self.function.__name__
            raise ScriptError(
                f"{name} must return a loss for each example, not their mean."
            )
        return values


def masked(values: Tensor, mask: Tensor, batch: Batch, backend: Backend) -> Tensor:
    """Masked positions count for nothing, and the others make up for them."""
    mask, real = stretched(mask, values), keras.ops.ones_like(values)
    if batch.weights is not None:
        real = stretched(batch.weights, values)
    positions = backend.total(keras.ops.sum(real))
    kept = backend.total(keras.ops.sum(real * mask))
    return values * mask * keras.ops.divide_no_nan(positions, kept)


def weigh_by_class(losses: Tensor, y: Tensor, class_weights: Any) -> Tensor:
    """`y` is indices, each class's share, or the share of the second of two."""
    weights = keras.ops.convert_to_tensor(class_weights, "float32")
    if keras.backend.is_int_dtype(y.dtype):
        return losses * stretched(keras.ops.take(weights, y), losses)
    shares = keras.ops.concatenate([1 - y, y], -1) if y.shape[-1] == 1 else y
    return losses * stretched(keras.ops.sum(shares * weights, -1), losses)


def example_losses(
    loss: keras.Loss,
    batch: Batch,
    outputs: Tensor,
    backend: Backend,
    known: Tensor = None,
    class_weights: Any = None,
) -> Tensor:
    """Of one output. `known` has 1s for the rows or positions that have a target."""
    values, mask = loss.call(batch.targets, outputs), keras_mask(outputs)
    if class_weights is not None:
        values = weigh_by_class(values, batch.targets, class_weights)
    if known is not None and len(known.shape) == 1:
        values *= stretched(known, values)
    elif known is not None:
        mask = known if mask is None else known * keras.ops.cast(mask, known.dtype)
    if mask is not None and len(mask.shape) <= len(values.shape):
        values = masked(values, mask, batch, backend)
    inner_axes = tuple(range(1, len(values.shape)))
    return keras.ops.mean(values, inner_axes) if inner_axes else values


def with_penalties(
    losses: Tensor, penalties: Sequence[Tensor], batch: Batch, backend: Backend
) -> Tensor:
    """Added to each example's loss, a penalty counts once on any number of replicas."""
    if not penalties:
        return losses
    total = keras.ops.zeros(())
    for penalty in (keras.ops.cast(penalty, "float32") for penalty in penalties):
        if batch.weights is not None and tuple(penalty.shape) == tuple(losses.shape):
            # Each row's part goes to that row, so that padding adds none.
            losses += penalty * keras.ops.cast(keras.ops.shape(penalty)[0], "float32")
        else:
            total += keras.ops.sum(penalty)
    # In a short batch, the replicas' own activity penalties would count unequally.
    return losses + (total if batch.weights is None else backend.mean(total))
