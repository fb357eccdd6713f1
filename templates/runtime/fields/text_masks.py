"""Telling a text's tokens from its padding."""

from keras import ops

from ..keras_fixes.tensors import Tensor


def text_mask(ids: Tensor) -> Tensor:
    """True up to a text's last token, as some tokenizers give 0 a meaning of its own.

    The first position always counts, so that an empty text has a mean.
    """
    positions = ops.cumsum(ops.ones_like(ids), 1) - 1
    last = ops.max(
        ops.cast(ops.not_equal(ids, 0), "int32") * positions, 1, keepdims=True
    )
    return ops.greater_equal(last, positions)


def where_text(x: Tensor, mask: Tensor, value: float = 0.0) -> Tensor:
    mask = ops.expand_dims(mask, -1) if len(x.shape) > 2 else mask
    return ops.where(mask, x, ops.full_like(x, value))
