"""Weights that are divided among devices. A host holds only one of them whole at a time."""

import contextlib
import contextvars
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import keras
import numpy as np

from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import IS_JAX, framework

ReadPart: TypeAlias = Callable[[tuple[slice, ...]], np.ndarray]
Placer: TypeAlias = Callable[[Sequence[int], ReadPart], Tensor]
PLACER: contextvars.ContextVar[Placer] = contextvars.ContextVar("placer")


@contextlib.contextmanager
def placing_with(placer: Placer) -> Iterator[None]:
    before = PLACER.set(placer)
    try:
        yield
    finally:
        PLACER.reset(before)


def weight_from_parts(shape: Sequence[int], read: ReadPart) -> Tensor:
    """Where weights are divided among devices, each host reads only its own parts."""
    placer = PLACER.get(None)
    return placer(shape, read) if placer else read((slice(None),) * len(shape))


def saves_in_parts(model: keras.Model) -> bool:
    """Keras's own layers can be saved only where all of their weights are whole."""
    layers = [layer for layer in model.layers if layer.weights]
    return bool(layers) and all(hasattr(layer, "saves_in_parts") for layer in layers)


def is_divided(value: Tensor) -> bool:
    return IS_JAX and not getattr(value, "is_fully_replicated", True)


def at_home(value: Tensor) -> np.ndarray:
    """A JAX array in NumPy, which may take every process's help."""
    if not is_divided(value):
        return np.asarray(value)
    if value.is_fully_addressable:  # JAX would keep what it joins beside the parts
        return np.asarray(value.copy())
    hosts = importlib.import_module("jax.experimental.multihost_utils")
    return np.asarray(hosts.process_allgather(value, tiled=True))


def whole_value(variable: keras.Variable) -> np.ndarray:
    """Every process must ask for the same variables, in the same order."""
    return at_home(variable.value) if is_divided(variable.value) else variable.numpy()


def copied_value(variable: keras.Variable) -> Tensor:
    """It outlasts a step, which may reuse the variable's memory."""
    return variable.value.copy() if is_divided(variable.value) else variable.numpy()


def refill(variable: keras.Variable, stored: Tensor) -> None:
    """From an array or a file's dataset. A variable that is divided stays so."""
    if is_divided(variable.value) and tuple(stored.shape) == tuple(variable.shape):
        read, sharding = stored.__getitem__, variable.value.sharding
        stored = framework.make_array_from_callback(
            stored.shape, sharding, lambda part: np.array(read(part))
        )
    variable.assign(stored)
