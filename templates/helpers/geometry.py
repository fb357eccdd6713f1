"""Augmentations that move pixels. Each takes a batch, and draws anew for each image."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf


def draw(images: tf.Tensor, seed: tf.Tensor, count: int = 1) -> Any:
    """`count` numbers from -1 to 1 for each image."""
    return tf.random.stateless_uniform([count, tf.shape(images)[0]], seed, -1, 1)


def random_flip(images: tf.Tensor, seed: tf.Tensor, mode: str) -> tf.Tensor:
    flips = draw(images, seed, 2)[..., None, None, None] < 0
    if "horizontal" in mode:
        images = tf.where(flips[0], tf.reverse(images, [2]), images)
    if "vertical" in mode:
        images = tf.where(flips[1], tf.reverse(images, [1]), images)
    return images


def pad(images: tf.Tensor, pixels: int, mode: str, fill: Any = None) -> tf.Tensor:
    sides = [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]]
    if fill is None:
        return tf.pad(images, sides, mode)
    return tf.pad(images - fill, sides) + fill


def random_crop(
    images: tf.Tensor, seed: tf.Tensor, height: int, width: int
) -> tf.Tensor:
    """Two gathers crop a whole batch, many times faster than a crop for each image."""
    shares = (draw(images, seed, 2) + 1) / 2
    for axis, size in ((1, height), (2, width)):
        starts = tf.cast(shares[axis - 1] * (images.shape[axis] - size + 1), tf.int32)
        images = tf.gather(
            images, starts[:, None] + tf.range(size), axis=axis, batch_dims=1
        )
    return images


def warp(
    images: tf.Tensor,
    matrix: Sequence[Any],
    shift: Sequence[Any] = (0, 0),
    size: Any = None,
) -> tf.Tensor:
    """Output pixel p shows input pixel `matrix` @ p + `shift`, in (x, y) from the centres."""
    size = size or images.shape[1:3]
    (from_y, from_x), (to_y, to_x) = (
        [(n - 1) / 2 for n in each] for each in (images.shape[1:3], size)
    )
    a, b, c, d = matrix
    row_x = [a, b, from_x + shift[0] - a * to_x - b * to_y]
    row_y = [c, d, from_y + shift[1] - c * to_x - d * to_y]
    zeros = tf.zeros(tf.shape(images)[:1])
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([zeros + each for each in (*row_x, *row_y, 0, 0)], 1),
        output_shape=list(size),
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.ensure_shape(warped, (images.shape[0], *size, images.shape[3]))


def random_rotate(images: tf.Tensor, seed: tf.Tensor, degrees: float) -> tf.Tensor:
    angle = draw(images, seed)[0] * math.radians(degrees)
    return warp(images, (tf.cos(angle), -tf.sin(angle), tf.sin(angle), tf.cos(angle)))


def random_zoom(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    scale = 1 + draw(images, seed)[0] * amount
    return warp(images, (scale, 0, 0, scale))


def random_shift(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    shares = draw(images, seed, 2) * amount
    return warp(
        images, (1, 0, 0, 1), (shares[0] * images.shape[2], shares[1] * images.shape[1])
    )


def random_resized_crop(
    images: tf.Tensor,
    seed: tf.Tensor,
    height: int,
    width: int,
    scale: Sequence[float],
    ratio: Sequence[float],
) -> tf.Tensor:
    drawn, (rows, columns) = draw(images, seed, 4), images.shape[1:3]
    area = rows * columns * (scale[0] + (drawn[0] + 1) / 2 * (scale[1] - scale[0]))
    aspect = ratio[0] * (ratio[1] / ratio[0]) ** ((drawn[1] + 1) / 2)
    across = tf.minimum(tf.sqrt(area * aspect), columns)
    down = tf.minimum(tf.sqrt(area / aspect), rows)
    shift = (drawn[2] * (columns - across) / 2, drawn[3] * (rows - down) / 2)
    return warp(images, (across / width, 0, 0, down / height), shift, (height, width))
