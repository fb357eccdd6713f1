"""`random_normal`, which takes the numbers that were drawn with its batch."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import keras

from ..keras_fixes.operations import Tensor

Draw: TypeAlias = Callable[[tuple[int, ...]], Tensor]
DRAW: contextvars.ContextVar[Draw | None] = contextvars.ContextVar("draw", default=None)


def random_normal(shape: Sequence[int]) -> Tensor:
    """Of that shape for each example."""
    draw = DRAW.get()
    assert draw, "only an objective can draw"
    return draw(tuple(shape))


def random_uniform(shape: Sequence[int]) -> Tensor:
    """From 0 to 1: the share of normal draws that are below this one."""
    return (1 + keras.ops.erf(random_normal(shape) / 2**0.5)) / 2


@contextlib.contextmanager
def drawing(draw: Draw | None) -> Iterator[None]:
    before = DRAW.set(draw)
    try:
        yield
    finally:
        DRAW.reset(before)
