"""Augmentations of sound."""

from ..keras_fixes.operations import Tensor, ops, take_for_each
from ..keras_fixes.tensors import draw, draw_noise


def noise_in_sound(clips: Tensor, seed: Tensor, stddev: float) -> Tensor:
    """The silence that pads a clip stays true silence, as it is in validation."""
    sounds = ops.cast(ops.not_equal(clips, 0), "int32")
    so_far = ops.cumsum(sounds, 1)
    is_inside = (so_far > 0) & (so_far - sounds < so_far[:, -1:])
    return ops.where(is_inside, clips + draw_noise(clips, seed, stddev), clips)


def shift_in_time(clips: Tensor, seed: Tensor, amount: float) -> Tensor:
    """Silence comes in at one end."""
    length = clips.shape[1]
    shifts = ops.cast(ops.round(draw(clips, seed)[0] * amount * length), "int32")
    sources = ops.arange(length, dtype="int32") - shifts[:, None]
    shifted = take_for_each(clips, ops.clip(sources, 0, length - 1), 1)
    return ops.where((sources >= 0) & (sources < length), shifted, 0.0)
