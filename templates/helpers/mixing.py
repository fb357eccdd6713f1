"""Augmentations that cover part of an example, or blend two."""

from typing import Any

import tensorflow as tf

from .aliases import Batch
from .geometry import draw


def random_boxes(x: tf.Tensor, seed: tf.Tensor, height: Any, width: Any) -> tf.Tensor:
    """A mask with one box for each image, lying wholly inside it."""
    shares, inside = (draw(x, seed, 2) + 1) / 2, []
    for axis, size in ((1, height), (2, width)):
        side = float(x.shape[axis])
        size = tf.minimum(tf.round(tf.cast(size, tf.float32)), side)
        size = tf.reshape(size, (-1, 1))
        starts = tf.floor(shares[axis - 1, :, None] * (side - size + 1))
        inside.append((tf.range(side) >= starts) & (tf.range(side) < starts + size))
    return inside[0][:, :, None, None] & inside[1][:, None, :, None]


def cutout(images: tf.Tensor, seed: tf.Tensor, size: int, fill: Any = 0.0) -> tf.Tensor:
    return tf.where(random_boxes(images, seed, size, size), fill, images)


def draw_partners(x: tf.Tensor, seed: tf.Tensor, alpha: float) -> Batch:
    """Another row for each, and its share, from the Beta(alpha, alpha) distribution."""
    count, seeds = tf.shape(x)[0], tf.random.split(seed)
    gamma = tf.random.stateless_gamma([2, count], seeds[0], alpha)
    rows = tf.random.experimental.stateless_shuffle(tf.range(count), seeds[1])
    return rows, tf.math.divide_no_nan(gamma[0], gamma[0] + gamma[1])


def blend(values: tf.Tensor, partners: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    shares = tf.reshape(shares, [-1] + [1] * (values.shape.rank - 1))
    mixed = (1 - shares) * values + shares * tf.gather(values, partners)
    return tf.ensure_shape(mixed, values.shape)


def mixup(x: tf.Tensor, y: tf.Tensor, seed: tf.Tensor, alpha: float) -> Batch:
    partners, shares = draw_partners(x, seed, alpha)
    return blend(x, partners, shares), blend(y, partners, shares)


def cutmix(images: tf.Tensor, y: tf.Tensor, seed: tf.Tensor, alpha: float) -> Batch:
    """A label's share is the share of pixels that were really pasted."""
    seeds = tf.random.split(seed)
    partners, shares = draw_partners(images, seeds[0], alpha)
    height, width = (side * tf.sqrt(shares) for side in images.shape[1:3])
    boxes = random_boxes(images, seeds[1], height, width)
    pasted = tf.reduce_mean(tf.cast(boxes, tf.float32), (1, 2, 3))
    mixed = tf.where(boxes, tf.gather(images, partners), images)
    return tf.ensure_shape(mixed, images.shape), blend(y, partners, pasted)
