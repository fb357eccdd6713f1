"""`random_normal`, whose numbers are drawn with each whole batch before it is shared.

So they follow from the seed, the step and the example's place, on any number of
replicas, and there is nothing to save.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import keras

from ..backend.interface import Batch, Step, Tensor
from ..backend.recipe import Recipe
from ..backend.tensors import draw_normal, seed_of_stream, trace_only

Shapes: TypeAlias = list[tuple[int, ...]]
Draw: TypeAlias = Callable[[tuple[int, ...]], Tensor]
DRAW: contextvars.ContextVar[Draw | None] = contextvars.ContextVar("draw", default=None)
FIRST_STREAM = 1000  # those below it are for `noise` inputs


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


def shapes_drawn(function: Callable[[Any], None], arrays: Any) -> Shapes:
    """What a function of such a batch draws, in order."""
    shapes: Shapes = []
    count = len(keras.tree.flatten(arrays)[0])

    def note(shape: tuple[int, ...]) -> Tensor:
        shapes.append(shape)
        return keras.ops.zeros((count, *shape))

    with drawing(note):
        trace_only(function, arrays)
    return shapes


def with_draws(recipe: Recipe, shapes: Shapes, seed: int | None) -> Recipe:
    """They travel beside the targets. With no seed, every pass gets the same."""

    def make(step: Tensor, *raw: Tensor) -> tuple[Any, ...]:
        x, y, *rest = recipe.make(step, *raw)
        at = step % recipe.per_epoch if seed is None else step
        draws = [
            draw_normal(raw[0], seed_of_stream(seed or 0, at, stream), shape)
            for stream, shape in enumerate(shapes, FIRST_STREAM)
        ]
        return x, (y, *draws), *rest

    return dataclasses.replace(recipe, make=make) if shapes else recipe


def taking_draws(step: Step, shapes: Shapes) -> Step:
    """The step for such a recipe's batches."""

    def step_with_draws(batch: Batch) -> None:
        targets, pending = batch.targets[0], iter(batch.targets[1:])

        def take(shape: tuple[int, ...]) -> Tensor:
            return next(pending)

        with drawing(take):
            step(Batch(batch.inputs, targets, batch.weights, batch.row_weights))

    return step_with_draws if shapes else step
