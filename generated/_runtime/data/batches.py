"""Examples as batches of (inputs, targets), with weights where there is padding."""

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..backend.interface import Tensor
from ..backend.recipe import Recipe
from ..backend.tensors import seed_of_step
from ..fields.base import Fields
from .examples import Examples

# Takes raw inputs, targets, a seed and the input's field. Gives inputs and targets.
Augment: TypeAlias = Callable[..., tuple[Tensor, Tensor]]


@dataclasses.dataclass
class Batches:
    examples: Examples
    fields: Fields
    size: int
    cache: bool | str = False  # for streamed images: in memory, or in that folder

    def arrays(self) -> tuple[Any, ...]:
        if not self.fields.output.has_labels:
            return (self.examples.x,)
        if self.examples.y is None:
            sys.exit(f"{self.examples.source} has no labels.")
        return self.examples.x, self.examples.y

    def make(self, step: Tensor, x: Tensor, y: Tensor = None) -> tuple[Tensor, ...]:
        """From raw inputs and labels to inputs and targets."""
        x = self.fields.input.prepare(x)
        return x, x if y is None else self.fields.output.targets(y)


@dataclasses.dataclass
class TrainBatches(Batches):
    """A batch and its augmentation follow from the seed and the step alone."""

    seed: int = 0
    augment: Augment | None = None
    shuffle: bool = True
    keep_last: bool = False
    pads_last: bool = True

    def __post_init__(self) -> None:
        count = len(self.examples)
        if count < self.size and not self.keep_last:
            problem = f"{count} training examples do not fill a batch of {self.size}"
            sys.exit(f'{problem}: lower it, or set last_batch = "keep".')
        self.per_epoch = (math.ceil if self.keep_last else math.floor)(
            count / self.size
        )

    def make(self, step: Tensor, x: Tensor, y: Tensor = None) -> tuple[Tensor, ...]:
        if not self.augment:
            return super().make(step, x, y)
        targets = None if y is None else self.fields.output.targets(y)
        return self.augment(
            x, targets, seed_of_step(self.seed, step), self.fields.input
        )

    def recipe(self) -> Recipe:
        return Recipe(
            self.arrays(),
            self.make,
            self.size,
            self.per_epoch,
            seed=self.seed if self.shuffle else None,
            has_weights=self.keep_last,
            pads_last=self.pads_last,
            is_augmented=bool(self.augment),
        )


@dataclasses.dataclass
class EvalBatches(Batches):
    """Every example once, in order. A short batch is padded, with weights of 0."""

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def recipe(self) -> Recipe:
        return Recipe(self.arrays(), self.make, self.size, len(self), has_weights=True)

    def inputs(self) -> Recipe:
        """Without the targets, which need not be there."""

        def make_inputs(step: Tensor, x: Tensor) -> tuple[Tensor]:
            return (self.fields.input.prepare(x),)

        return Recipe((self.examples.x,), make_inputs, self.size, len(self))


def viewable(images: Any) -> Any:
    """Stretch a batch to 0..1, with a channel axis, whatever its scaling."""
    images = np.asarray(images, "float32").reshape(*images.shape[:3], -1)
    images = images[..., :1] if images.shape[-1] == 2 else images
    return (images - images.min()) / max(float(np.ptp(images)), 1e-9)
