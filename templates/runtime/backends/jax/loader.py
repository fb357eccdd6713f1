"""Batches on JAX. Raw data goes to the devices, and the step makes its batch there."""

import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from ...examples.examples import Picks
from ...io.threads import BATCHES_AHEAD, in_threads
from ...keras_fixes.operations import Tensor
from ...loading.loader import Loader, seconds_per_streamed_batch
from ...loading.recipe import BatchParts, Recipe
from .layout import Layout, ReadRows, placed


class Stretch(NamedTuple):
    """Steps that one call takes."""

    first: int
    steps: int
    arrays: list[Tensor]  # one raw batch, or with `rows` all of the data
    rows: Tensor = None  # of each batch of the epoch


def rows_of_epoch(recipe: Recipe, epoch: int) -> np.ndarray:
    places = recipe.places()[0]
    if recipe.seed is None:
        return places
    # NumPy promises never to change what this generator draws.
    order = np.random.RandomState([recipe.seed, epoch]).permutation(recipe.count)
    return order.astype("int32").take(places)


def rows_of_steps(recipe: Recipe, first_step: int) -> Iterator[np.ndarray]:
    first_epoch, taken = divmod(first_step, recipe.per_epoch)
    for epoch in itertools.count(first_epoch):
        for index, rows in enumerate(rows_of_epoch(recipe, epoch)[taken:], taken):
            yield rows if recipe.pads_last else rows[: recipe.count - index * len(rows)]
        taken = 0


def raw_rows(recipe: Recipe, part: int, rows: Picks) -> np.ndarray:
    return as_sent(np.asarray(recipe.arrays[part][rows]))


def as_sent(values: np.ndarray) -> np.ndarray:
    """In their own type, but for 64 bits: JAX would wrap large whole inputs around."""
    if values.itemsize > 4:
        return values.astype("float32")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def make_batch(
    recipe: Recipe, layout: Layout, step: Tensor, raw: Sequence[Tensor]
) -> BatchParts:
    """Inside a compiled call: scale and augment."""
    raw = jax.lax.with_sharding_constraint(raw, layout.by_rows)
    parts = recipe.make(step, *raw)
    if recipe.has_weights:
        places = step % recipe.per_epoch * recipe.size + np.arange(len(raw[0]))
        parts = (*parts[:2], (places < recipe.count).astype("float32"), *parts[2:])
    parts = jax.lax.with_sharding_constraint(parts, layout.by_rows)
    # Or the compiler may augment again for each operation that reads the batch.
    return tuple(jax.lax.optimization_barrier(parts))


def gather_rows(recipe: Recipe, data: Sequence[Tensor], rows: Tensor) -> list[Tensor]:
    """Inside a compiled call: a raw batch, from the data of a `ResidentLoader`."""
    return [
        flat.at[rows].get(mode="promise_in_bounds").reshape(-1, *np.shape(array)[1:])
        for flat, array in zip(data, recipe.arrays, strict=True)
    ]


class HostLoader(Loader):
    """Raw batches, which threads load ahead."""

    def __init__(self, recipe: Recipe, layout: Layout, first_step: int = 0) -> None:
        super().__init__(recipe, first_step)
        self.layout, self.step = layout, first_step
        readers = self.readers = [
            functools.partial(raw_rows, recipe, part)
            for part in range(len(recipe.arrays))
        ]

        def load(rows: np.ndarray) -> list[Tensor]:
            return [layout.shared_rows(read, rows) for read in readers]

        batches = rows_of_steps(recipe, first_step)
        self.loaded = in_threads(load, batches, BATCHES_AHEAD + 1)

    def take(self, count: int) -> Iterator[Stretch]:
        for _ in range(count):
            self.step += 1
            yield Stretch(self.step - 1, 1, next(self.loaded))

    def seconds_per_batch(self) -> float:
        """Only loading counts, as the rest is part of the step."""
        loads = HostLoader(self.recipe, self.layout, self.step).take(21)
        first, *_, last = (time.perf_counter() for _ in loads)
        return (last - first) / 20


class StreamLoader(HostLoader):
    """Of each batch it reads only the places that lie on this host's devices."""

    def __init__(self, recipe: Recipe, layout: Layout, first_step: int = 0) -> None:
        assert recipe.stream
        super().__init__(recipe, layout, first_step)
        every = np.arange(recipe.size)
        shares = layout.by_rows.addressable_devices_indices_map(every.shape)
        self.places = np.unique([every[at] for at in shares.values()])
        batches = enumerate(
            recipe.stream(first_step, recipe.end, self.places), first_step
        )
        self.loaded = itertools.starmap(self.on_devices, batches)

    def on_devices(self, step: int, arrays: list[np.ndarray]) -> list[Tensor]:
        recipe = self.recipe
        left = (
            recipe.size
            if recipe.pads_last
            else recipe.count - step % recipe.per_epoch * recipe.size
        )
        rows = np.arange(min(left, recipe.size))

        def read(array: np.ndarray, places: Picks) -> np.ndarray:
            first, last = self.places.searchsorted(rows[places][[0, -1]])
            return as_sent(array[first : last + 1])

        return [
            self.layout.shared_rows(functools.partial(read, array), rows)
            for array in arrays
        ]

    def seconds_per_batch(self) -> float:
        return seconds_per_streamed_batch(self.recipe, self.first_step, self.places)


class ResidentLoader(HostLoader):
    """Data that stays on the devices. Only an epoch's order is sent to them."""

    def __init__(self, recipe: Recipe, layout: Layout, first_step: int = 0) -> None:
        super().__init__(recipe, layout, first_step)
        self.data = [self.upload(read) for read in self.readers]
        self.epoch: int | None = None

    def seconds_per_batch(self) -> float:
        return 0.0

    def upload(self, read: ReadRows) -> Tensor:
        """An example is one row, as a TPU pads short last axes."""
        layout, count = self.layout, self.recipe.count

        def read_flat(rows: Picks) -> np.ndarray:
            return (values := read(rows)).reshape(len(values), -1)

        if not layout.mesh.is_multi_process:
            return jax.device_put(read_flat(slice(None)), layout.copied)
        rows = np.arange(count + -count % layout.mesh.size) % count
        return layout.shared_rows(read_flat, rows)

    def take(self, count: int) -> Iterator[Stretch]:
        recipe, end = self.recipe, self.step + count
        full = recipe.per_epoch if recipe.pads_last else recipe.count // recipe.size
        while (first := self.step) < end:
            epoch, taken = divmod(first, recipe.per_epoch)
            if taken == full:  # a short batch, which has a program of its own
                rows, self.step = next(rows_of_steps(recipe, first)), first + 1
                raw = [self.layout.shared_rows(read, rows) for read in self.readers]
                yield Stretch(first, 1, raw)
                continue
            if epoch != self.epoch:
                self.rows = placed(rows_of_epoch(recipe, epoch), self.layout.copied)
            self.epoch, self.step = epoch, min(end, first + full - taken)
            yield Stretch(first, self.step - first, self.data, self.rows)


def fits_on_devices(recipe: Recipe, layout: Layout) -> bool:
    held = [each for each in recipe.arrays if type(each) is np.ndarray]
    if recipe.count < recipe.size or len(held) < len(recipe.arrays):
        return False
    size = sum(each.size * min(each.itemsize, 4) for each in held)
    shares = layout.mesh.size if layout.mesh.is_multi_process else 1
    return bool(size <= shares * layout.room_for_data())
