"""Telling a text's tokens from its padding.

A row of ids carries its own length. It is padded with 0, and where its last token is
a real 0, as "!" is for GPT-2, that one is written as -1. No layer sees the -1.
"""

import numpy as np

from ..keras_fixes.operations import Tensor, ops


def with_lengths(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Rows that are padded with 0, written so that `text_mask` finds these lengths."""
    is_last = np.arange(1, ids.shape[1] + 1) == lengths[:, None]
    return np.where(is_last & (ids == 0), np.int32(-1), ids)


def reads_lengths(operation: object) -> bool:
    """Whether it is a model that turns the -1 back itself, by `ids_for`."""
    return any(
        (type(inner).__name__ == "Maximum" and "int" in inner.output.dtype)
        or reads_lengths(inner)
        for inner in getattr(operation, "operations", ())
    )


def ids_for(operation: object, ids: Tensor) -> Tensor:
    return ids if reads_lengths(operation) else ops.maximum(ids, 0)


def text_mask(ids: Tensor) -> Tensor:
    """True up to a text's length, and at the first position, so that any has a mean."""
    positions = ops.cumsum(ops.ones_like(ids), 1) - 1
    last = ops.max(
        ops.cast(ops.not_equal(ids, 0), "int32") * positions, 1, keepdims=True
    )
    return ops.greater_equal(last, positions)


def where_text(x: Tensor, mask: Tensor, value: float = 0.0) -> Tensor:
    mask = ops.expand_dims(mask, -1) if len(x.shape) > 2 else mask
    return ops.where(mask, x, ops.full_like(x, value))


def with_segments(ids: Tensor, segments: Tensor) -> None:
    """Let `pretrained` find a pair's segments, and the model their padding."""
    ids.segments = segments


def segments_of(ids: Tensor) -> Tensor | None:
    return getattr(ids, "segments", None)
