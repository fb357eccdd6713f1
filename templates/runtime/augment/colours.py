"""Augmentations that change values. Pixels run from 0 to 1 here."""

import math

from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import draw, draw_noise, split_seed
from .geometry import Motion, warp


def per_image(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    return draw(images, seed)[0, :, None, None, None] * amount


def away_from(images: Tensor, anchor: Tensor, amounts: Tensor) -> Tensor:
    return ops.clip(images + (images - anchor) * amounts, 0, 1)


def random_brightness(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    return ops.clip(images + per_image(images, seed, amount), 0, 1)


def random_contrast(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    mean = ops.mean(images, (1, 2), keepdims=True)
    return away_from(images, mean, per_image(images, seed, amount))


def random_saturation(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    grey = ops.image.rgb_to_grayscale(images)
    return away_from(images, grey, per_image(images, seed, amount))


def random_hue(images: Tensor, seed: Tensor, amount: float) -> Tensor:
    hue, saturation, value = ops.split(ops.image.rgb_to_hsv(images), 3, -1)
    hue = (hue + per_image(images, seed, amount)) % 1
    return ops.image.hsv_to_rgb(ops.concatenate([hue, saturation, value], -1))


def gaussian_noise(x: Tensor, seed: Tensor, stddev: float, clip: bool = True) -> Tensor:
    noisy = x + draw_noise(x, seed, stddev)
    return ops.clip(noisy, 0, 1) if clip else noisy


def rand_augment(x: Tensor, seed: Tensor, count: int, magnitude: float) -> Tensor:
    """Every operation runs on the whole batch, by 0 where it was not picked."""
    for turn_seed in split_seed(seed, count):
        choice, sign = ops.unstack(draw(x, turn_seed, 2))
        picked = ops.one_hot(ops.cast((choice + 1) * 6, "int32"), 12, axis=0)
        picked = picked * ops.sign(sign) * magnitude
        angle, shear_x, shear_y, move_x, move_y = ops.unstack(picked[:5])
        cos, sin = ops.cos(angle * math.pi / 6), ops.sin(angle * math.pi / 6)
        shift = (0.45 * move_x * x.shape[2], 0.45 * move_y * x.shape[1])
        x = warp(x, Motion((cos, 0.3 * shear_x - sin, 0.3 * shear_y + sin, cos), shift))
        amounts = ops.unstack(picked[5:, :, None, None, None])
        bright, contrast, colour, sharp, solar, poster, _ = amounts
        x = away_from(x, 0, 0.9 * bright)
        x = away_from(x, ops.mean(x, (1, 2, 3), keepdims=True), 0.9 * contrast)
        x = away_from(x, ops.mean(x, 3, keepdims=True), 0.9 * colour)
        x = away_from(x, ops.average_pool(x, 3, 1, "same"), 0.9 * sharp)
        x = ops.where(x > 1 - ops.abs(solar), 1 - x, x)
        levels = 2 ** (8 - 4 * ops.abs(poster))
        x = ops.where(poster != 0, ops.floor(x * levels) / levels, x)
    return x
