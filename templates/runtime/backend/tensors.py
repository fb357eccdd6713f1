"""`keras.ops` for the input pipeline, and the few operations that it lacks.

Random numbers follow from a seed alone, which is what lets a run resume exactly.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import tensorflow as tf

from ..keras_private import ops_on_tensorflow
from .interface import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
ops = ops_on_tensorflow()


def fused(function: Function) -> Function:
    """Have XLA make one pass over the pixels of all the function's operations."""
    return cast(Function, tf.function(function, jit_compile=True))


def seed_of_step(seed: int, step: Tensor) -> Tensor:
    return tf.stack([seed, step])


def split_seed(seed: Tensor, count: int) -> list[Tensor]:
    return list(tf.unstack(tf.random.split(seed, count)))


def draw(x: Tensor, seed: Tensor, count: int = 1) -> Tensor:
    """`count` numbers from -1 to 1 for each example."""
    return tf.random.stateless_uniform([count, tf.shape(x)[0]], seed, -1, 1)


def draw_noise(x: Tensor, seed: Tensor, stddev: float) -> Tensor:
    return tf.random.stateless_normal(tf.shape(x), seed, stddev=stddev)


def draw_gamma(x: Tensor, seed: Tensor, count: int, alpha: float) -> Tensor:
    return tf.random.stateless_gamma([count, tf.shape(x)[0]], seed, alpha)


def draw_order(x: Tensor, seed: Tensor) -> Tensor:
    """The batch's row numbers, shuffled."""
    return tf.random.experimental.stateless_shuffle(tf.range(tf.shape(x)[0]), seed)


def take_for_each(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """As `take`, with a list of indices for each example."""
    return tf.gather(x, indices, axis=axis, batch_dims=1)


def resample(images: Tensor, transforms: Tensor, size: Sequence[int]) -> Tensor:
    """As `keras.ops.image.affine_transform`, to any size; it fills by reflection."""
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=transforms,
        output_shape=list(size),
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.ensure_shape(warped, (images.shape[0], *size, images.shape[3]))


def shaped_like(new: Tensor, old: Tensor) -> Tensor:
    """Check that the shape is unchanged, which also tells the compiler so."""
    return tf.ensure_shape(new, old.shape)
