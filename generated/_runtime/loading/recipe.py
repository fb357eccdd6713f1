"""How examples become batches. Each backend follows a recipe in its own way."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ..examples.examples import Values
from ..keras_fixes.operations import Tensor


class Batch(NamedTuple):
    inputs: Tensor  # or a dict of them, for a model that has several
    targets: Tensor  # likewise
    weights: Tensor | None = None  # 0 for padding; None where every example counts
    row_weights: Tensor | None = None  # of the training loss


BatchParts: TypeAlias = tuple[Tensor, ...]  # of a `Batch`, as far as it has them
Step: TypeAlias = Callable[[Batch], None]
# From a first step, an end if there is one, and some places in a batch, to each step's raw rows there.
RawStream: TypeAlias = Callable[
    [int, int | None, np.ndarray], Iterator[list[np.ndarray]]
]


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """Endless batches, each of which follows from the seed and the step alone."""

    arrays: tuple[Values, ...]  # the raw inputs, then any labels and row weights
    make: Callable[..., BatchParts]  # a batch, from the step and their rows
    size: int
    per_epoch: int
    seed: int | None = None  # of the order; None keeps the examples' own
    has_weights: bool = False  # whether a batch has 1s, and 0s for its padding
    pads_last: bool = True
    is_augmented: bool = False
    wraps: bool = False  # whether padding is other examples, and not repeats
    # Where the rows come from a stream, `arrays` has only a few, which show their form.
    stream: RawStream | None = None
    streamed_rows: int = 0
    end: int | None = None  # the step from which nothing need be read ahead

    @property
    def count(self) -> int:
        return self.streamed_rows or len(self.arrays[0])

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each batch's places in an epoch's order, and its weights.

        A short batch is filled with its own repeats, or from the epoch's start.
        """
        count = self.count
        index = np.arange(self.per_epoch * self.size).reshape(-1, self.size)
        last = index[-1, 0]
        places = np.where(index < count, index, last + (index - last) % (count - last))
        places = index % count if self.wraps else places
        return places.astype("int32"), (index < count).astype("float32")
