"""Augmentations of sound."""

from keras import ops

from ..keras_fixes.tensors import Tensor, draw, take_for_each


def shift_in_time(clips: Tensor, seed: Tensor, amount: float) -> Tensor:
    """Silence comes in at one end."""
    length = clips.shape[1]
    shifts = ops.cast(ops.round(draw(clips, seed)[0] * amount * length), "int32")
    sources = ops.arange(length, dtype="int32") - shifts[:, None]
    shifted = take_for_each(clips, ops.clip(sources, 0, length - 1), 1)
    return ops.where((sources >= 0) & (sources < length), shifted, 0.0)
