"""Augmentations that move pixels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..keras_fixes.operations import Tensor, ops, take_for_each
from ..keras_fixes.tensors import draw, fused, resample


@fused  # without XLA, moving single pixels is slow
def random_flip(images: Tensor, seed: Tensor, mode: str) -> Tensor:
    flips = draw(images, seed, 2)[..., None, None, None] < 0
    if "horizontal" in mode:
        images = ops.where(flips[0], ops.flip(images, 2), images)
    if "vertical" in mode:
        images = ops.where(flips[1], ops.flip(images, 1), images)
    return images


@fused
def pad(images: Tensor, pixels: int, mode: str, fill: Tensor = None) -> Tensor:
    sides = [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]]
    if fill is None:
        return ops.pad(images, sides, mode)
    return ops.pad(images - fill, sides) + fill


@fused
def random_crop(images: Tensor, seed: Tensor, height: int, width: int) -> Tensor:
    """Two gathers crop a whole batch. Rows go last, as XLA then copies them whole."""
    shares = (draw(images, seed, 2) + 1) / 2
    for axis, size in ((2, width), (1, height)):
        starts = ops.cast(shares[axis - 1] * (images.shape[axis] - size + 1), "int32")
        images = take_for_each(images, starts[:, None] + ops.arange(size), axis)
    return images


class Motion(NamedTuple):
    """Output pixel p shows input pixel `matrix` @ p + `shift`, from the centres."""

    matrix: Sequence[Tensor]
    shift: Sequence[Tensor] = (0, 0)
    size: Sequence[int] | None = None


def warp(images: Tensor, motion: Motion) -> Tensor:
    matrix, shift, size = motion
    size = size or images.shape[1:3]
    from_y, from_x, to_y, to_x = [
        (side - 1) / 2 for side in (*images.shape[1:3], *size)
    ]
    a, b, c, d = matrix
    row_x = [a, b, from_x + shift[0] - a * to_x - b * to_y]
    row_y = [c, d, from_y + shift[1] - c * to_x - d * to_y]
    zeros = ops.zeros_like(images[:, 0, 0, 0], "float32")
    transforms = ops.stack([zeros + entry for entry in (*row_x, *row_y, 0, 0)], 1)
    return resample(images, transforms, size)


def rotating(images: Tensor, seed: Tensor, degrees: float) -> Motion:
    angle = draw(images, seed)[0] * math.radians(degrees)
    cos, sin = ops.cos(angle), ops.sin(angle)
    return Motion((cos, -sin, sin, cos))


def zooming(images: Tensor, seed: Tensor, amount: float) -> Motion:
    scale = 1 + draw(images, seed)[0] * amount
    return Motion((scale, 0, 0, scale))


def shifting(images: Tensor, seed: Tensor, amount: float) -> Motion:
    shares = draw(images, seed, 2) * amount
    shift = (shares[0] * images.shape[2], shares[1] * images.shape[1])
    return Motion((1, 0, 0, 1), shift)


def resizing_a_crop(
    images: Tensor,
    seed: Tensor,
    height: int,
    width: int,
    scale: Sequence[float],
    ratio: Sequence[float],
) -> Motion:
    drawn, (rows, columns) = draw(images, seed, 4), images.shape[1:3]
    area = rows * columns * (scale[0] + (drawn[0] + 1) / 2 * (scale[1] - scale[0]))
    aspect = ratio[0] * (ratio[1] / ratio[0]) ** ((drawn[1] + 1) / 2)
    across = ops.minimum(ops.sqrt(area * aspect), columns)
    down = ops.minimum(ops.sqrt(area / aspect), rows)
    shift = (drawn[2] * (columns - across) / 2, drawn[3] * (rows - down) / 2)
    return Motion((across / width, 0, 0, down / height), shift, (height, width))


def random_rotate(images: Tensor, seed: Tensor, degrees: float) -> Tensor:
    return warp(images, rotating(images, seed, degrees))


def random_zoom(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    return warp(images, zooming(images, seed, amount))


def random_shift(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    return warp(images, shifting(images, seed, amount))


def random_resized_crop(
    images: Tensor,
    seed: Tensor,
    height: int,
    width: int,
    scale: Sequence[float],
    ratio: Sequence[float],
) -> Tensor:
    return warp(images, resizing_a_crop(images, seed, height, width, scale, ratio))


def moved(targets: Tensor, operation: Callable[..., Tensor], *given: object) -> Tensor:
    """A dense target goes with its image, as the same seed gives the same draws."""
    if len(targets.shape) == 3:
        return operation(targets[..., None], *given)[..., 0]
    return operation(targets, *given)


def moved_classes(
    targets: Tensor, operation: Callable[..., Tensor], *given: object
) -> Tensor:
    """Each position takes the class of the nearest old one. A new border has -1."""
    height, width, *rest = targets.shape[1:]
    grid = np.moveaxis(np.indices((height, width), "float32") + 1, 0, -1)
    zeros = ops.zeros_like(targets[:, :1, :1], "float32")
    zeros = ops.reshape(zeros[..., 0] if rest else zeros, (-1, 1, 1, 1))
    places = ops.cast(ops.round(operation(zeros + grid, *given)), "int32") - 1
    rows, columns = ops.unstack(ops.maximum(places, 0), axis=-1)
    sources = ops.reshape(rows * width + columns, (-1, math.prod(places.shape[1:3])))
    taken = take_for_each(ops.reshape(targets, (-1, height * width, *rest)), sources, 1)
    taken = ops.reshape(taken, (-1, *places.shape[1:3], *rest))
    is_new = (places[..., :1] if rest else places[..., 0]) < 0
    return ops.where(is_new, -ops.ones_like(taken), taken)
