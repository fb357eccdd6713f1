"""Random numbers for `random_normal`, drawn with each whole batch before it is shared.

So they follow from the seed, the step and the example's place, on any number of
replicas, and there is nothing to save.
"""

import dataclasses
from collections.abc import Callable
from typing import TypeAlias

import keras

from ..fields.collection import Packed
from ..keras_fixes.operations import Tensor
from ..keras_fixes.tensors import draw_normal, seed_of_stream, trace_only
from ..model.draws import drawing
from .recipe import Batch, BatchParts, Recipe, Step

Shapes: TypeAlias = list[tuple[int, ...]]
FIRST_STREAM = 1000  # those below it are for `noise` inputs


def shapes_drawn(function: Callable[[Packed], None], arrays: Packed) -> Shapes:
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

    def make(step: Tensor, *raw: Tensor) -> BatchParts:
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
