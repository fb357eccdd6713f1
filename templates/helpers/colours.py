"""Augmentations that change values. Pixels run from 0 to 1 here."""

import math
from typing import Any

import tensorflow as tf

from .geometry import draw, warp


def per_image(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    return draw(images, seed)[0, :, None, None, None] * amount


def away_from(images: tf.Tensor, anchor: Any, amounts: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(images + (images - anchor) * amounts, 0, 1)


def random_brightness(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    return tf.clip_by_value(images + per_image(images, seed, amount), 0, 1)


def random_contrast(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    mean = tf.reduce_mean(images, (1, 2), keepdims=True)
    return away_from(images, mean, per_image(images, seed, amount))


def random_saturation(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    grey = tf.image.rgb_to_grayscale(images)
    return away_from(images, grey, per_image(images, seed, amount))


def random_hue(images: tf.Tensor, seed: tf.Tensor, amount: float) -> tf.Tensor:
    hue, *rest = tf.split(tf.image.rgb_to_hsv(images), 3, -1)
    hue = (hue + per_image(images, seed, amount)) % 1
    return tf.image.hsv_to_rgb(tf.concat([hue, *rest], -1))


def gaussian_noise(
    x: tf.Tensor, seed: tf.Tensor, stddev: float, clip: bool = True
) -> tf.Tensor:
    noisy = x + tf.random.stateless_normal(tf.shape(x), seed, stddev=stddev)
    return tf.clip_by_value(noisy, 0, 1) if clip else noisy


def rand_augment(
    x: tf.Tensor, seed: tf.Tensor, count: int, magnitude: float
) -> tf.Tensor:
    """Every operation runs on the whole batch, by 0 where it was not picked."""
    for each in tf.unstack(tf.random.split(seed, count)):
        choice, sign = tf.unstack(draw(x, each, 2))
        picked = tf.one_hot(tf.cast((choice + 1) * 6, tf.int32), 12, axis=0)
        picked = picked * tf.sign(sign) * magnitude
        angle, shear_x, shear_y, move_x, move_y = tf.unstack(picked[:5])
        cos, sin = tf.cos(angle * math.pi / 6), tf.sin(angle * math.pi / 6)
        shift = (0.45 * move_x * x.shape[2], 0.45 * move_y * x.shape[1])
        x = warp(x, (cos, 0.3 * shear_x - sin, 0.3 * shear_y + sin, cos), shift)
        amounts = tf.unstack(picked[5:, :, None, None, None])
        bright, contrast, colour, sharp, solar, poster, _ = amounts
        x = away_from(x, 0, 0.9 * bright)
        x = away_from(x, tf.reduce_mean(x, (1, 2, 3), keepdims=True), 0.9 * contrast)
        x = away_from(x, tf.reduce_mean(x, 3, keepdims=True), 0.9 * colour)
        x = away_from(x, tf.nn.avg_pool2d(x, 3, 1, "SAME"), 0.9 * sharp)
        x = tf.where(x > 1 - tf.abs(solar), 1 - x, x)
        levels = 2 ** (8 - 4 * tf.abs(poster))
        x = tf.where(poster != 0, tf.floor(x * levels) / levels, x)
    return x
