"""`keras.ops` and operators on tensors that have a text's padding."""

import math
from typing import NoReturn

import keras
from keras import KerasTensor

from ..errors import ScriptError
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.private import snake_case
from .position_masks import (
    Padding,
    after_einsum,
    axes_named,
    combined,
    concatenated,
    filled,
    fits,
    indexed,
    lengthened,
    narrowed,
    reduced,
    reshaped,
    text_axes,
    widened,
)

# What padding must hold, so that an operation along a text passes over it.
NEUTRAL_VALUES = {
    **dict.fromkeys(["Sum", "Mean", "Var", "Std", "Norm", "Any", "CountNonzero"], 0.0),
    **dict.fromkeys(["Cumsum", "Normalize"], 0.0),
    **dict.fromkeys(["Prod", "Cumprod", "All"], 1.0),
    **dict.fromkeys(["Max", "Amax", "Argmax", "Logsumexp"], -math.inf),
    **dict.fromkeys(["Softmax", "LogSoftmax"], -math.inf),
    **dict.fromkeys(["Min", "Amin", "Argmin"], math.inf),
}
MOVING_AXES = ("Transpose", "Swapaxes", "Moveaxis", "ExpandDims", "Squeeze")
MOVING_POSITIONS = ("Flip", "Roll", "Repeat", "Split", "Unstack")
SUMMING_PRODUCTS = ("Matmul", "Dot", "Einsum")


def refuse_padding(step: keras.Operation, advice: str = "") -> NoReturn:
    is_layer = isinstance(step, keras.Layer)
    name = step.name if is_layer else f"ops.{snake_case(type(step).__name__)}"
    advice = advice or "pool the text before it, or use a layer that takes a `mask`"
    raise ScriptError(f"`{name}` would count a text's padding: {advice}.")


def share_of_text(mask: KerasTensor, x: KerasTensor, axes: list[int]) -> KerasTensor:
    """Along these axes, which it keeps. It is never 0."""
    counted = ops.cast(widened(mask, len(x.shape)), "float32")
    share = ops.mean(counted, axes, keepdims=True)
    return ops.cast(ops.where(ops.greater(share, 0), share, 1.0), x.dtype)


def mean_of_text(x: KerasTensor, mask: KerasTensor, axes: list[int]) -> KerasTensor:
    return ops.mean(filled(x, mask), axes, keepdims=True) / share_of_text(mask, x, axes)


def over_text(
    operation: keras.Operation, x: KerasTensor, mask: KerasTensor, axes: list[int]
) -> KerasTensor:
    """One of `NEUTRAL_VALUES`, along axes of which some are a text's."""
    kind = type(operation).__name__
    if kind not in ("Mean", "Var", "Std"):
        return operation(filled(x, mask, NEUTRAL_VALUES[kind]))
    x = x if "float" in x.dtype else ops.cast(x, "float32")
    result = mean_of_text(x, mask, axes)
    if kind != "Mean":
        result = mean_of_text(ops.square(x - result), mask, axes)
    # At a position of padding it may be 0, where a root has no gradient.
    if kind == "Std":
        is_spread = ops.greater(result, 0)
        result = ops.where(is_spread, ops.sqrt(ops.where(is_spread, result, 1)), 0)
    return result if operation.keepdims else ops.sum(result, axes)


def after_product(
    operation: keras.Operation, operands: list[KerasTensor], masks: list[Padding]
) -> Padding:
    ranks = [len(x.shape) for x in operands]
    if type(operation).__name__ == "Einsum":
        return after_einsum(operation.subscripts, masks, ranks)
    summed = (ranks[0] - 1, max(ranks[1] - 2, 0))
    return combined(
        reduced(mask, rank, [axis], keepdims=True)
        for mask, rank, axis in zip(masks, ranks, summed, strict=True)
    )


def call_on_text(
    operation: keras.Operation,
    masks: dict[int, KerasTensor],
    *args: Tensor,
    **kwargs: Tensor,
) -> tuple[Tensor, list[Padding]]:
    """What it gives, and each result's mask. `masks` are by the `id` of their tensors."""
    kind = type(operation).__name__
    operands = [x for x in keras.tree.flatten([args, kwargs]) if hasattr(x, "shape")]
    given = [masks.get(id(x)) for x in operands]
    x, mask, rank = operands[0], given[0], len(operands[0].shape)
    axis = None if kind == "OneHot" else getattr(operation, "axis", None)
    axes = axes_named(axis, max(len(each.shape) for each in operands))
    is_along = any(text_axes(each) & set(axes) for each in given)
    if kind in NEUTRAL_VALUES:
        result = over_text(operation, x, mask, axes) if is_along else operation(x)
        if not (result.shape == x.shape and mask is not None):
            mask = reduced(mask, rank, axes, len(result.shape) == rank)
        return filled(result, mask) if is_along else result, [mask]
    if kind in SUMMING_PRODUCTS:
        zeroed = (filled(x, masks[id(x)]) if id(x) in masks else x for x in args)
        return operation(*zeroed, **kwargs), [after_product(operation, operands, given)]
    if kind == "Reshape":
        result = operation(filled(x, mask))
        return result, [reshaped(mask, x, result.shape)]
    if kind == "Pad" and mask is not None and len(mask.shape) == 2:
        result = operation(filled(x, mask), *args[1:], **kwargs)
        return result, [lengthened(mask, result.shape[1])]
    results = operation(*args, **kwargs)
    flat, mask = keras.tree.flatten(results), combined(given)
    if kind == "GetItem":
        return results, [indexed(mask, rank, args[1])]
    if kind in MOVING_AXES or (kind in MOVING_POSITIONS and is_along):
        moved = keras.tree.flatten(operation(widened(mask, rank)))
        return results, list(map(narrowed, moved))
    if kind == "Concatenate" and is_along:
        return results, [concatenated(operands, given, axes[0])]
    if kind.startswith("Take") and is_along and not any(map(text_axes, given[1:])):
        return results, [None]  # the spec has picked these positions
    if kind == "Stack":
        return results, [narrowed(ops.expand_dims(widened(mask, rank), operation.axis))]
    if kind == "Unstack":
        return results, [reduced(mask, rank, axes, keepdims=False)] * len(flat)
    if is_along or not all(fits(mask, result.shape) for result in flat):
        refuse_padding(operation)
    return results, [mask] * len(flat)
