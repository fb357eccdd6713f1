"""Augmentations that move an image together with its boxes."""

from collections.abc import Callable

import numpy as np

from ..augment.geometry import (
    Motion,
    pad,
    random_resized_crop,
    random_rotate,
    random_shift,
    random_zoom,
    resizing_a_crop,
    rotating,
    shifting,
    warp,
    zooming,
)
from ..keras_fixes.operations import Tensor, ops
from .overlaps import within_image

MOTIONS: dict[object, Callable[..., Motion]] = {
    random_rotate: rotating,
    random_zoom: zooming,
    random_shift: shifting,
    random_resized_crop: resizing_a_crop,
}


def centred_grid(height: int, width: int) -> np.ndarray:
    """The x and y of each pixel, from the image's centre."""
    y, x = np.indices((height, width), "float32")
    return np.stack([x - (width - 1) / 2, y - (height - 1) / 2], -1)


def motion_of(
    images: Tensor, operation: Callable[..., Tensor], *given: object
) -> Motion:
    """Of a flip or a crop, as the same seed moves a grid of places in the same way."""
    zeros = ops.zeros_like(images[:, :1, :1, :1], "float32")
    places = operation(zeros + centred_grid(*images.shape[1:3]), *given)
    first, last = places[:, 0, 0], places[:, -1, -1]
    across, down = ops.unstack(ops.where(last < first, -1.0, 1.0), 2, -1)
    return Motion((across, 0, 0, down), ops.unstack((first + last) / 2, 2, -1))


def per_example(motion: Motion, images: Tensor) -> list[Tensor]:
    """Its six numbers, each with two axes after the batch's."""
    zeros = ops.zeros_like(images[:, 0, 0, 0], "float32")
    return [(zeros + entry)[:, None, None] for entry in (*motion.matrix, *motion.shift)]


def without_mirrored(new: Tensor, old: Tensor, motion: Motion) -> Tensor:
    """A warp fills its corners by reflection, which would show objects that have no box."""
    a, b, c, d, shift_x, shift_y = per_example(motion, old)
    x, y = np.moveaxis(centred_grid(*new.shape[1:3]), -1, 0)
    is_real = ops.abs(a * x + b * y + shift_x) <= old.shape[2] / 2
    is_real &= ops.abs(c * x + d * y + shift_y) <= old.shape[1] / 2
    return new * ops.cast(is_real, new.dtype)[..., None]


def moved_boxes(targets: Tensor, new: Tensor, old: Tensor, motion: Motion) -> Tensor:
    """Each becomes the box around its four moved corners."""
    a, b, c, d, shift_x, shift_y = per_example(motion, old)
    left, top, right, bottom = ops.unstack(targets[..., 1:] - 0.5, 4, -1)
    x = ops.stack([left, right, left, right], -1) * old.shape[2] - shift_x
    y = ops.stack([top, top, bottom, bottom], -1) * old.shape[1] - shift_y
    determinant = a * d - b * c
    x, y = (d * x - b * y) / new.shape[2], (a * y - c * x) / new.shape[1]
    corners = ops.stack([x / determinant, y / determinant], -1) + 0.5
    boxes = ops.concatenate([ops.min(corners, 2), ops.max(corners, 2)], -1)
    return within_image(targets[..., :1], boxes)


def with_boxes(
    operation: Callable[..., Tensor],
    images: Tensor,
    targets: Tensor,
    *given: object,
    **options: object,
) -> tuple[Tensor, Tensor]:
    if operation in MOTIONS:
        motion = MOTIONS[operation](images, *given)
        new = without_mirrored(warp(images, motion), images, motion)
    else:
        new = operation(images, *given, **options)
        is_still = operation is pad  # which keeps the centre where it is
        motion = (
            Motion((1, 0, 0, 1)) if is_still else motion_of(images, operation, *given)
        )
    return new, moved_boxes(targets, new, images, motion)
