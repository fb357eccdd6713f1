"""Each example's loss."""

from collections.abc import Callable, Sequence

import keras

from ..backends.interface import Backend
from ..errors import ScriptError
from ..keras_fixes.operations import Tensor
from ..keras_fixes.private import keras_mask
from ..keras_fixes.tensors import stretched
from ..loading.recipe import Batch
from .logits import unclipped_losses


class FunctionLoss(keras.Loss):
    """A plain function as a loss."""

    def __init__(self, function: Callable[..., Tensor], /, **arguments: object) -> None:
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


def masked(
    values: Tensor, mask: Tensor, batch: Batch, backend: Backend
) -> tuple[Tensor, Tensor]:
    """Masked positions count for nothing, and the others make up for them.

    Beside the values is the share of the whole batch's positions that count.
    """
    mask, real = stretched(mask, values), keras.ops.ones_like(values)
    if batch.weights is not None:
        real = stretched(batch.weights, values)
    positions = backend.total(keras.ops.sum(real))
    kept = backend.total(keras.ops.sum(real * mask))
    made_up = values * mask * keras.ops.divide_no_nan(positions, kept)
    return made_up, keras.ops.divide_no_nan(kept, positions)


def weigh_by_class(losses: Tensor, y: Tensor, class_weights: Sequence[float]) -> Tensor:
    """`y` is indices, each class's share, or the share of the second of two."""
    weights = keras.ops.convert_to_tensor(class_weights, "float32")
    if keras.backend.is_int_dtype(y.dtype):
        return losses * stretched(keras.ops.take(weights, y), losses)
    shares = keras.ops.concatenate([1 - y, y], -1) if y.shape[-1] == 1 else y
    return losses * stretched(keras.ops.sum(shares * weights, -1), losses)


def losses_and_share(
    loss: keras.Loss,
    batch: Batch,
    outputs: Tensor,
    backend: Backend,
    known: Tensor = None,
    class_weights: Sequence[float] | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Of one output. `known` has 1s for the rows or positions that have a target.

    The share is that of the positions that count, or None where there is no mask.
    """
    values = unclipped_losses(loss, batch.targets, outputs)
    mask, share = keras_mask(outputs), None
    if class_weights is not None:
        values = weigh_by_class(values, batch.targets, class_weights)
    if known is not None and len(known.shape) == 1:
        values *= stretched(known, values)
    elif known is not None:
        mask = known if mask is None else known * keras.ops.cast(mask, known.dtype)
    if mask is not None and len(mask.shape) <= len(values.shape):
        values, share = masked(values, mask, batch, backend)
    inner_axes = tuple(range(1, len(values.shape)))
    return keras.ops.mean(values, inner_axes) if inner_axes else values, share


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
