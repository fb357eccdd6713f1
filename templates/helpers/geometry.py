"""Augmentations that move pixels. Each draws anew for each image of a batch."""

import math
from typing import Any

import tensorflow as tf


def draw(images: tf.Tensor, seed: tf.Tensor, count: int = 1) -> Any:
    """`count` numbers from -1 to 1 for each image."""
    return tf.random.stateless_uniform([count, tf.shape(images)[0]], seed, -1, 1)


@tf.function(jit_compile=True)  # without XLA, moving single pixels is slow
def random_flip(images: tf.Tensor, seed: tf.Tensor, mode: str) -> tf.Tensor:
    flips = draw(images, seed, 2)[..., None, None, None] < 0
    if "horizontal" in mode:
        images = tf.where(flips[0], tf.reverse(images, [2]), images)
    if "vertical" in mode:
        images = tf.where(flips[1], tf.reverse(images, [1]), images)
    return images


@tf.function(jit_compile=True)
def pad(images: tf.Tensor, pixels: int, mode: str, fill: Any = None) -> tf.Tensor:
    sides = [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]]
    if fill is None:
        return tf.pad(images, sides, mode)
    return tf.pad(images - fill, sides) + fill


@tf.function(jit_compile=True)
def random_crop(x: tf.Tensor, seed: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """Two gathers crop a whole batch. Rows go last, as XLA then copies them whole."""
    shares = (draw(x, seed, 2) + 1) / 2
    for axis, size in ((2, width), (1, height)):
        starts = tf.cast(shares[axis - 1] * (x.shape[axis] - size + 1), tf.int32)
        x = tf.gather(x, starts[:, None] + tf.range(size), axis=axis, batch_dims=1)
    return x


def warp(x: tf.Tensor, matrix: Any, shift: Any = (0, 0), size: Any = None) -> tf.Tensor:
    """Output pixel p shows input pixel `matrix` @ p + `shift`, from the centres."""
    size = size or x.shape[1:3]
    from_y, from_x, to_y, to_x = ((side - 1) / 2 for side in (*x.shape[1:3], *size))
    a, b, c, d = matrix
    row_x = [a, b, from_x + shift[0] - a * to_x - b * to_y]
    row_y = [c, d, from_y + shift[1] - c * to_x - d * to_y]
    zeros = tf.zeros(tf.shape(x)[:1])
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=x,
        transforms=tf.stack([zeros + each for each in (*row_x, *row_y, 0, 0)], 1),
        output_shape=list(size),
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.ensure_shape(warped, (x.shape[0], *size, x.shape[3]))


def random_rotate(images: tf.Tensor, seed: tf.Tensor, degrees: float) -> tf.Tensor:
    angle = draw(images, seed)[0] * math.radians(degrees)
    return warp(images, (tf.cos(angle), -tf.sin(angle), tf.sin(angle), tf.cos(angle)))


def random_zoom(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    scale = 1 + draw(images, seed)[0] * amount
    return warp(images, (scale, 0, 0, scale))


def random_shift(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    shares = draw(images, seed, 2) * amount
    shift = (shares[0] * images.shape[2], shares[1] * images.shape[1])
    return warp(images, (1, 0, 0, 1), shift)


def random_resized_crop(
    images: tf.Tensor, seed: tf.Tensor, height: int, width: int, scale: Any, ratio: Any
) -> tf.Tensor:
    drawn, (rows, columns) = draw(images, seed, 4), images.shape[1:3]
    area = rows * columns * (scale[0] + (drawn[0] + 1) / 2 * (scale[1] - scale[0]))
    aspect = ratio[0] * (ratio[1] / ratio[0]) ** ((drawn[1] + 1) / 2)
    across = tf.minimum(tf.sqrt(area * aspect), columns)
    down = tf.minimum(tf.sqrt(area / aspect), rows)
    shift = (drawn[2] * (columns - across) / 2, drawn[3] * (rows - down) / 2)
    return warp(images, (across / width, 0, 0, down / height), shift, (height, width))
