"""Examples as batches of (inputs, targets), with weights where there is padding."""

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..backend.interface import Pipeline, Tensor
from ..backend.pipeline import (
    fits_in_graph,
    load_ahead,
    row_fetcher,
    rows_by_step,
    rows_in_order,
)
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

    def loader(self, augment: Augment | None = None) -> Callable[..., tuple[Any, Any]]:
        """A function from a batch's rows, and a seed, to its inputs and targets."""
        field, output = self.fields.input, self.fields.output
        if output.has_labels and self.examples.y is None:
            sys.exit(f"{self.examples.source} has no labels.")
        fetch_inputs = row_fetcher(self.examples.x)
        fetch_labels = row_fetcher(self.examples.y) if output.has_labels else None

        def load(rows: Tensor, seed: Tensor = None) -> tuple[Tensor, Tensor]:
            y = output.targets(fetch_labels(rows)) if fetch_labels else None
            if augment:
                return augment(fetch_inputs(rows), y, seed, field)
            x = field.prepare(fetch_inputs(rows))
            return x, x if y is None else y

        return load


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

    def pipeline(self, first_step: int = 0) -> Pipeline:
        """Endless batches, from that step on."""
        load = self.loader(self.augment)
        seed, keep_last, pads_last = self.seed, self.keep_last, self.pads_last

        def load_step(step: Tensor, rows: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
            if not pads_last:
                rows, mask = rows[mask > 0], mask[mask > 0]
            x, y = load(rows, seed_of_step(seed, step))
            return (x, y, mask) if keep_last else (x, y)

        count, order_seed = len(self.examples), seed if self.shuffle else None
        rows = rows_by_step(count, self.size, self.per_epoch, first_step, order_seed)
        is_slow = bool(self.augment) or not fits_in_graph(self.examples.x)
        return load_ahead(rows, load_step, parallel=is_slow)


@dataclasses.dataclass
class EvalBatches(Batches):
    """Every example once, in order. A short batch is padded, with weights of 0."""

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.size)

    def pipeline(self) -> Pipeline:
        load = self.loader()

        def load_rows(rows: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
            return *load(rows), mask

        rows = rows_in_order(len(self.examples), self.size)
        return load_ahead(rows, load_rows, parallel=not fits_in_graph(self.examples.x))

    def inputs(self) -> Pipeline:
        """Without the targets, which need not be there."""
        fetch_inputs, field = row_fetcher(self.examples.x), self.fields.input

        def load_inputs(rows: Tensor, _: Tensor) -> Tensor:
            return field.prepare(fetch_inputs(rows))

        rows = rows_in_order(len(self.examples), self.size)
        return load_ahead(rows, load_inputs, parallel=True)


def viewable(images: Any) -> Any:
    """Stretch a batch to 0..1, with a channel axis, whatever its scaling."""
    images = np.asarray(images, "float32").reshape(*images.shape[:3], -1)
    images = images[..., :1] if images.shape[-1] == 2 else images
    return (images - images.min()) / max(float(np.ptp(images)), 1e-9)
