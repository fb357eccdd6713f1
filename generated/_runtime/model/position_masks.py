"""Where a tensor has padding, after an operation has moved or merged its axes.

A mask has its tensor's first axes, with size 1 for those that do not lie along a text.
It is (batch, length) for most, and (batch, 1, length) after a transposition.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import keras
from keras import KerasTensor, layers

from ..fields.text_masks import text_mask
from ..keras_fixes.operations import ops

Padding: TypeAlias = KerasTensor | None  # None where there is no padding
Shape: TypeAlias = tuple[int, ...]


def never_empty(mask: KerasTensor) -> KerasTensor:
    """As in `text_mask`, the first position counts where no other does."""
    first = text_mask(ops.zeros_like(mask, "int32"))
    return ops.where(ops.any(mask, 1, keepdims=True), mask, first)


def text_axes(mask: Padding) -> set[int]:
    sizes: Shape = () if mask is None else mask.shape
    return {axis for axis, size in enumerate(sizes) if axis and size > 1}


def widened(mask: KerasTensor, rank: int) -> KerasTensor:
    while len(mask.shape) < rank:
        mask = ops.expand_dims(mask, -1)
    return mask


def narrowed(mask: Padding) -> Padding:
    if mask is None or not text_axes(mask):
        return None
    return narrowed(ops.squeeze(mask, -1)) if mask.shape[-1] == 1 else mask


def unpadded(x: KerasTensor, like: KerasTensor) -> KerasTensor:
    """A mask of that shape, for a tensor that has no padding."""
    others = [at for at in range(1, len(x.shape)) if at not in text_axes(like)]
    whole = ops.ones_like(x, "bool")
    return narrowed(ops.any(whole, others, True) if others else whole)


def axes_named(axis: int | Sequence[int] | None, rank: int) -> list[int]:
    return [] if axis is None else [at % rank for at in keras.tree.flatten(axis)]


def filled(x: KerasTensor, mask: Padding, value: float = 0.0) -> KerasTensor:
    """With this value at its padding, or the nearest that its type can hold."""
    if mask is None:
        return x
    most = 65504 if x.dtype == "float16" else 2e9
    value = value > 0 if x.dtype == "bool" else max(-most, min(value, most))
    value = int(value) if "int" in x.dtype else value
    return ops.where(widened(mask, len(x.shape)), x, ops.full_like(x, value))


def fits(mask: KerasTensor, shape: Shape) -> bool:
    return all(shape[at : at + 1] == (mask.shape[at],) for at in text_axes(mask))


def combined(masks: Iterable[Padding]) -> Padding:
    """Of tensors that meet element by element. Along one axis, the first one's holds."""
    by_shape: dict[Shape, KerasTensor] = {}
    for mask in masks:
        if mask is not None:
            by_shape.setdefault(mask.shape, mask)
    rank = max(map(len, by_shape), default=0)
    wide = [widened(mask, rank) for mask in by_shape.values()]
    return functools.reduce(ops.logical_and, wide) if wide else None


def reduced(mask: Padding, rank: int, axes: list[int], keepdims: bool) -> Padding:
    if mask is None or text_axes(mask) <= set(axes):
        return None
    if min(axes) >= len(mask.shape):
        return mask
    return narrowed(ops.any(widened(mask, rank), axes, keepdims))


def reshaped(mask: KerasTensor, x: KerasTensor, shape: Shape) -> Padding:
    """Where positions are regrouped, a new one counts if it holds any text."""
    kept = len(mask.shape)
    if x.shape[1:kept] == shape[1:kept]:
        return mask
    if len(shape) == 2:  # each position has become features of its own
        return None
    whole = ops.logical_and(widened(mask, len(x.shape)), ops.ones_like(x, "bool"))
    whole, leading = ops.reshape(whole, (-1, *shape[1:])), math.prod(x.shape[1:kept])
    # The positions end at the first axis by which there are as many, or else stay first.
    ends = (
        at for at in range(1, len(shape)) if math.prod(shape[1 : at + 1]) == leading
    )
    others = list(range(next(ends, 1) + 1, len(shape)))
    return narrowed(ops.any(whole, others) if others else whole)


def indexed(mask: KerasTensor, rank: int, key: object) -> Padding:
    parts = list(key) if isinstance(key, tuple | list) else [key]
    if ... in parts:
        at, named = parts.index(...), sum(part not in (None, ...) for part in parts)
        parts[at : at + 1] = [slice(None)] * (rank - named)
    axis, own = 0, list[object]()
    for part in parts:
        is_whole = part is None or axis in text_axes(mask)
        own.append(part if is_whole else slice(None) if isinstance(part, slice) else 0)
        axis += part is not None
    part_of = narrowed(widened(mask, rank)[tuple(own)])
    is_row = part_of is not None and len(part_of.shape) == 2
    return never_empty(part_of) if is_row else part_of


def concatenated(
    tensors: list[KerasTensor], masks: list[Padding], axis: int
) -> Padding:
    """Along an axis where some have padding."""
    rank = len(tensors[0].shape)
    others = [at for at in range(1, rank) if at != axis]
    parts = [
        ops.ones_like(x, "bool") if mask is None else widened(mask, rank)
        for x, mask in zip(tensors, masks, strict=True)
    ]
    parts = [ops.any(part, others, True) if others else part for part in parts]
    return narrowed(ops.concatenate(parts, axis))


def after_einsum(equation: str, masks: list[Padding], ranks: list[int]) -> Padding:
    given, _, wanted = equation.replace(" ", "").partition("->")
    terms, found = given.split(","), list[Padding]()
    hidden = max(rank - len(term) + 3 for term, rank in zip(terms, ranks, strict=True))
    letters = "ZYXWVU"[:hidden]
    wanted = wanted.replace("...", letters)
    for term, mask, rank in zip(terms, masks, ranks, strict=True):
        if mask is not None:
            term = term.replace("...", letters[hidden - (rank - len(term) + 3) :])
            summed = [at for at, letter in enumerate(term) if letter not in wanted]
            left = [letter for letter in term if letter in wanted]
            mask = widened(mask, rank)
            mask = ops.any(mask, summed) if summed else mask
            order = sorted(range(len(left)), key=lambda at: wanted.index(left[at]))
            mask = ops.transpose(mask, order)
            for at, letter in enumerate(wanted):
                mask = mask if letter in left else ops.expand_dims(mask, at)
            found.append(narrowed(mask))
    return combined(found)


def keras_kind(layer: keras.Layer) -> str:
    """The name of the class of Keras's that it is or extends."""
    kinds = (kind for kind in type(layer).__mro__ if kind.__module__[:6] == "keras.")
    return next(kinds).__name__


def lengthened(mask: KerasTensor, length: int) -> KerasTensor:
    """Every text grows by as many positions as the tensor does."""
    if (added := length - mask.shape[1]) > 0:
        mask = ops.concatenate([ops.repeat(mask[:, :1], added, 1), mask], 1)
    return mask[:, :length]


def along_strides(layer: keras.Layer, mask: KerasTensor, shape: Shape) -> KerasTensor:
    """A window counts if it starts inside the text."""
    steps = zip(layer.strides, shape[1 : len(mask.shape)], strict=False)
    return mask[(slice(None), *(slice(0, size * step, step) for step, size in steps))]


def along_window(layer: keras.Layer, mask: KerasTensor, length: int) -> KerasTensor:
    """After a convolution, a pooling or another layer that changes a text's length."""
    kind = keras_kind(layer)
    if kind.startswith("Cropping"):
        first = keras.tree.flatten(layer.cropping)[0]
        return never_empty(mask[:, first : first + length])
    if not (kind.endswith("Transpose") or kind.startswith(("UpSampling", "ZeroPad"))):
        return along_strides(layer, mask, (-1, length))
    times = getattr(layer, "strides", None) or getattr(layer, "size", 1)
    return lengthened(ops.repeat(mask, keras.tree.flatten(times)[0], 1), length)


def moved_by(
    layer: keras.Layer, mask: KerasTensor, x: KerasTensor, to: Shape
) -> Padding:
    """After a layer that only rearranges its input."""
    if isinstance(layer, layers.Permute):
        return narrowed(ops.transpose(widened(mask, len(to)), (0, *layer.dims)))
    if isinstance(layer, layers.RepeatVector):
        return ops.expand_dims(mask, 1)
    return reshaped(mask, x, to)
