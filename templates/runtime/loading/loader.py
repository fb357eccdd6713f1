"""What a backend takes its batches from."""

import abc

from .recipe import Recipe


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
