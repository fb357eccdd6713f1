"""The operations that fields use on a device.

Nothing here imports Keras before it is used, so that a service can read rows without it.
"""

import functools
import importlib
from typing import Any, TypeAlias

Tensor: TypeAlias = Any  # TensorFlow's or JAX's


class ImportedOnUse:
    def __init__(self, module: str) -> None:
        self.module_name = module

    def __getattr__(self, name: str) -> Tensor:
        return getattr(importlib.import_module(self.module_name), name)


late_keras = ImportedOnUse("keras")
ops = ImportedOnUse("keras.ops")


def runs_on_jax() -> bool:
    return bool(late_keras.backend.backend() == "jax")


def take_for_each(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """As `take`, with a list of indices for each example."""
    if runs_on_jax():
        jax = ImportedOnUse("jax")
        take = functools.partial(jax.numpy.take, axis=axis - 1, mode="clip")
        return jax.vmap(take)(x, indices)
    return ImportedOnUse("tensorflow").gather(x, indices, axis=axis, batch_dims=1)


def divided(x: Tensor, divisor: float) -> Tensor:
    """XLA would multiply by a constant's reciprocal, so this divisor depends on `x`."""
    return x / (
        ops.where(ops.isnan(x), 1.0, float(divisor)) if runs_on_jax() else divisor
    )


def index_of_largest(x: Tensor) -> Tensor:
    """Along the last axis. Keras's `argmax` on TensorFlow has steps that TFLite lacks."""
    if runs_on_jax():
        return ops.argmax(x, -1)
    return ImportedOnUse("tensorflow").argmax(x, -1, "int32")
