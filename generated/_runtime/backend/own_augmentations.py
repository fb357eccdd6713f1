"""The user's own augmentations on JAX, which may have been written for tf.data."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np

from .interface import Tensor
from .optional import tensorflow_for
from .tensors import shaped_like


@functools.cache
def as_graph(function: Callable[..., Tensor]) -> Any:
    job = f"{function.__name__}, which can't be part of a JAX step,"
    tensorflow = tensorflow_for(job)
    print(f"{function.__name__} runs in TensorFlow on the host, which is slower.")

    def on_the_host(x: Any, *arguments: Any, **options: Any) -> Any:
        with tensorflow.device("CPU:0"):
            return function(x, *arguments, **options)

    return tensorflow.function(on_the_host)


def own_augmentation(
    function: Callable[..., Tensor],
    x: Tensor,
    /,
    *,
    seed: Tensor = None,
    **options: Any,
) -> Tensor:
    """In the step if it is pure JAX. If it takes TensorFlow's tensors, on the host."""
    seeded = {} if seed is None else {"seed": seed}
    try:
        with keras.StatelessScope() as scope:
            result = function(x, **seeded, **options)
        # In the step, a generator of its own would draw the same numbers every time.
        if isinstance(result, jax.Array) and not scope.state_mapping:
            return shaped_like(result, x)
    except Exception:
        if not sys.modules.get("tensorflow"):  # so it can't have been written for that
            raise
    graph = as_graph(function)

    def call(x: Any, seeded: dict[str, Any]) -> Any:
        seeds = {name: np.asarray(value, "int64") for name, value in seeded.items()}
        return np.asarray(graph(np.asarray(x), **seeds, **options), x.dtype)

    return jax.pure_callback(call, jax.ShapeDtypeStruct(x.shape, x.dtype), x, seeded)
