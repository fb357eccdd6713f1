"""Frozen weights that a layer reads from elsewhere. A step needs them, but no file of a run holds them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import keras
import numpy as np

from ..keras_fixes.tensors import Tensor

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


def borrowed_by(model: keras.Model) -> list[keras.Variable]:
    lenders = (own for own in model.layers if hasattr(own, "borrowed_variables"))
    return [own for layer in lenders for own in layer.borrowed_variables()]


def variables_read_by(model: keras.Model) -> list[keras.Variable]:
    return [*model.variables, *borrowed_by(model)]
