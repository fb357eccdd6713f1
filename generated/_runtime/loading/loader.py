"""What a backend takes its batches from."""

import abc
import time

import numpy as np

from .recipe import Recipe

SECONDS_TIMED = 3


class Loader(abc.ABC):
    """This host's rows of the batch for each step, from `first_step` on.

    They follow from the recipe and the step alone, so a checkpoint holds nothing of it.
    Each backend has its own kinds, whose batches only its own steps take.
    """

    def __init__(self, recipe: Recipe, first_step: int = 0) -> None:
        self.recipe, self.first_step = recipe, first_step

    @abc.abstractmethod
    def seconds_per_batch(self) -> float:
        """How long the host takes to have one ready. It uses up none of its own."""


def seconds_per_streamed_batch(
    recipe: Recipe, first_step: int, places: np.ndarray
) -> float:
    """Over many, as the first come from what was read ahead."""
    assert recipe.stream
    batches = recipe.stream(first_step, None, places)
    next(batches)
    began = time.perf_counter()
    for count, _ in enumerate(batches, 1):
        if (seconds := time.perf_counter() - began) > SECONDS_TIMED:
            return seconds / count
    raise AssertionError("a stream has no end")
