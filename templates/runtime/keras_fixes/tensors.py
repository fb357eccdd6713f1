"""The few operations that `keras.ops` lacks, on either backend.

Random numbers follow from a seed alone, which is what lets a run resume exactly.
TensorFlow draws its own, as Keras would give it other seeds than stored runs had.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar, cast

import keras
import numpy as np

from .operations import Tensor, ops

Variables: TypeAlias = Sequence[keras.Variable]
Function = TypeVar("Function", bound=Callable[..., object])
IS_JAX = keras.backend.backend() == "jax"
framework = importlib.import_module("jax" if IS_JAX else "tensorflow")


def fused(function: Function) -> Function:
    """Have XLA make one pass over the pixels. On JAX the whole step is compiled."""
    if IS_JAX:
        return function
    return cast(Function, framework.function(function, jit_compile=True))


def graphed(function: Function) -> Function:
    """On TensorFlow a graph, as a step is. JAX would copy the weights into its program."""
    return function if IS_JAX else cast(Function, framework.function(function))


def seed_of_step(seed: int, step: Tensor) -> Tensor:
    if IS_JAX:
        return ops.stack([np.uint32(seed), ops.cast(step, "uint32")])
    return framework.stack([seed, step])


def seed_of_stream(seed: int, step: Tensor, stream: int) -> Tensor:
    """For draws that must owe nothing to the augmentation's, whose stream is 0."""
    return seed_of_step((seed + 1_000_003 * stream) % 2**31, step)


def split_seed(seed: Tensor, count: int) -> list[Tensor]:
    return list(ops.unstack(framework.random.split(seed, count)))


def draw(x: Tensor, seed: Tensor, count: int = 1) -> Tensor:
    """`count` numbers from -1 to 1 for each example."""
    shape = (count, ops.shape(x)[0])
    if IS_JAX:
        return framework.random.uniform(seed, shape, minval=-1, maxval=1)
    return framework.random.stateless_uniform(shape, seed, -1, 1)


def draw_noise(x: Tensor, seed: Tensor, stddev: float) -> Tensor:
    if IS_JAX:
        return framework.random.normal(seed, x.shape) * stddev
    return framework.random.stateless_normal(ops.shape(x), seed, stddev=stddev)


def draw_normal(x: Tensor, seed: Tensor, shape: Sequence[int]) -> Tensor:
    """Of that shape for each example."""
    if IS_JAX:
        return framework.random.normal(seed, (len(x), *shape))
    drawn = framework.random.stateless_normal((ops.shape(x)[0], *shape), seed)
    return framework.ensure_shape(drawn, (x.shape[0], *shape))


def draw_gamma(x: Tensor, seed: Tensor, count: int, alpha: float) -> Tensor:
    shape = (count, ops.shape(x)[0])
    if IS_JAX:
        return framework.random.gamma(seed, alpha, shape)
    return framework.random.stateless_gamma(shape, seed, alpha)


def draw_order(x: Tensor, seed: Tensor) -> Tensor:
    """The batch's row numbers, shuffled."""
    if IS_JAX:
        return framework.random.permutation(seed, len(x))
    rows = framework.range(ops.shape(x)[0])
    return framework.random.experimental.stateless_shuffle(rows, seed)


def resample_one(image: Tensor, transform: Tensor, size: Sequence[int]) -> Tensor:
    y, x = np.indices(size, "float32")
    a, b, c, d, e, f = transform[:6]
    places = [d * x + e * y + f, a * x + b * y + c]

    def of_channel(plane: Tensor) -> Tensor:
        return framework.scipy.ndimage.map_coordinates(plane, places, 1, "reflect")

    return framework.vmap(of_channel, 2, 2)(image)


def resample(images: Tensor, transforms: Tensor, size: Sequence[int]) -> Tensor:
    """As `keras.ops.image.affine_transform`, to any size; it fills by reflection."""
    if IS_JAX:
        each = framework.vmap(functools.partial(resample_one, size=size))
        return each(images, transforms)
    warped = framework.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=transforms,
        output_shape=list(size),
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return framework.ensure_shape(warped, (images.shape[0], *size, images.shape[3]))


def shaped_like(new: Tensor, old: Tensor) -> Tensor:
    """Check that the shape is unchanged, which also tells the compiler so."""
    if not IS_JAX:
        return framework.ensure_shape(new, old.shape)
    if new.shape != old.shape:
        raise ValueError(f"An augmentation turned {old.shape} into {new.shape}.")
    return new


def trace_only(function: Callable[[Tensor], None], arrays: object) -> None:
    """Run its Python on tensors like these, and compute or change nothing."""

    def stateless(tensors: Tensor) -> None:
        with keras.StatelessScope(collect_losses=IS_JAX):
            function(tensors)

    if IS_JAX:
        framework.eval_shape(stateless, arrays)
    else:
        framework.function(stateless).get_concrete_function(arrays)


def stretched(weights: Tensor, like: Tensor) -> Tensor:
    """Repeat weights along the axes that they lack."""
    weights = keras.ops.cast(weights, like.dtype)
    for _ in range(len(like.shape) - len(weights.shape)):
        weights = weights[..., None]
    return weights * keras.ops.ones_like(like)
