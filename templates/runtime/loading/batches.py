"""Examples as batches of (inputs, targets), with weights where there is padding."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Self, TypeAlias

import numpy as np

from ..augment.layer_draws import BATCH_DRAWS
from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..fields.collection import Fields, Packed, packed, unpacked
from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import (
    draw_normal,
    seed_of_step,
    seed_of_stream,
    split_seed,
    stretched,
)
from .fed_examples import Feed, FeedOrder, feeder_of
from .recipe import BatchParts, Recipe

# Takes raw inputs, targets, a seed and the input's field. Gives inputs and targets.
Augment: TypeAlias = Callable[..., tuple[Tensor, Tensor]]
# Takes a batch of stored photos, and four draws from 0 to 1 for each.
Crop: TypeAlias = Callable[[Values, np.ndarray], np.ndarray]
FILLER_ROWS = 8


def spread_rows(examples: Examples, most: int) -> Examples:
    count = min(most, len(examples))
    return examples.take(np.arange(count) * len(examples) // count)


@dataclasses.dataclass
class Batches:
    examples: Examples
    fields: Fields
    size: int
    cache: bool | str = False  # for streamed images: in memory, or in that folder

    def for_model(self) -> Self:
        """Without the inputs that only objectives see."""
        fields = self.fields.for_model()
        if fields is self.fields:
            return self
        view = copy.copy(self)  # which shares any feed
        view.fields = fields
        return view

    def drawn_inputs(self) -> list[str]:
        """Those that each batch draws anew."""
        return []

    @functools.cached_property
    def converted(self) -> dict[str, Values]:
        return self.fields.as_arrays(self.examples, self.drawn_inputs())

    @property
    def held_rows(self) -> int:
        """Those that batches are cut from."""
        if self.fields.regroups:
            return len(self.converted[self.fields.input.name])
        return len(self.examples)

    def arrays(self, with_targets: bool = True) -> tuple[Values, ...]:
        names = list(self.fields.inputs)
        if with_targets:
            names += [
                name for name, out in self.fields.outputs.items() if out.has_labels
            ]
        held = self.examples.inputs | self.examples.targets | self.converted
        if not held.keys() >= set(names):
            raise ScriptError(f"{self.examples.source} has no labels.")
        return tuple(held[name] for name in names)

    def part_arrays(
        self, part: Examples, steps: np.ndarray, places: np.ndarray
    ) -> list[np.ndarray]:
        """Of some rows of a stream."""
        return list(map(np.asarray, Batches(part, self.fields, self.size).arrays()))

    def streamed(self, recipe: Recipe, feed: Feed, count: int) -> Recipe:
        few = spread_rows(self.examples, FILLER_ROWS)
        filler = self.part_arrays(few, np.zeros(len(few), int), np.zeros(len(few), int))
        stream = functools.partial(
            feed.batches, convert=self.part_arrays, filler=filler
        )
        return dataclasses.replace(
            recipe, arrays=tuple(filler), stream=stream, streamed_rows=count
        )

    def make(self, step: Tensor, *raw: Tensor) -> BatchParts:
        """From a batch of each array to inputs and targets, and any row weights."""
        parts = iter(raw)
        inputs = {name: next(parts) for name in self.fields.inputs}
        targets = {
            name: output.targets(next(parts))
            for name, output in self.fields.outputs.items()
            if output.has_labels
        }
        for name, output in self.fields.outputs.items():
            if output.along:  # a text's padding has no target
                mask = self.fields.inputs[output.along].mask(inputs[output.along])
                is_real = stretched(mask, targets[name]) > 0
                gaps = ops.full_like(targets[name], -1)
                targets[name] = ops.where(is_real, targets[name], gaps)
        x, y = self.prepared(step, inputs, packed(targets))
        return x, x if y is None else y, *parts

    def prepared(
        self, step: Tensor, raw: dict[str, Tensor], y: Packed
    ) -> tuple[Packed, Packed]:
        return self.fields.prepare(raw), y


@dataclasses.dataclass
class TrainBatches(Batches):
    """A batch and its augmentation follow from the seed and the step alone."""

    seed: int = 0
    augment: Augment | Mapping[str, Augment] | None = None  # by input, for several
    shuffle: bool = True
    keep_last: bool = False
    pads_last: bool = True
    crops: Mapping[str, Crop] = dataclasses.field(
        default_factory=dict
    )  # of a stream, by input

    def __post_init__(self) -> None:
        feeder = feeder_of(self.examples)
        count = self.count = feeder.count() if feeder else self.held_rows
        if feeder and (
            feeder.is_mixed or not feeder.is_counted
        ):  # so no batch is the last
            count = self.count = max(count // self.size, 1) * self.size
        if count < self.size and not self.keep_last:
            rows = "rows of tokens" if self.fields.regroups else "training examples"
            problem = f"{count} {rows} do not fill a batch of {self.size}"
            raise ScriptError(f'{problem}: lower it, or set last_batch = "keep".')
        self.per_epoch = (math.ceil if self.keep_last else math.floor)(
            count / self.size
        )
        self.require_tags(self.examples)
        order = FeedOrder(
            self.size, self.per_epoch, count, self.seed if self.shuffle else None, False
        )
        self.feed = feeder.feed(order) if feeder else None

    def require_tags(self, examples: Examples) -> None:
        for name, output in self.fields.outputs.items():
            if output.along and not output.reads_as_stored:
                text = self.fields.inputs[output.along]
                text.require_tag_for_each_token(examples, name)

    def cropped(
        self, part: Examples, steps: np.ndarray, places: np.ndarray
    ) -> Examples:
        """Each row's draws follow from its step and its place."""
        inputs = dict(part.inputs)
        for stream, (name, crop) in enumerate(self.crops.items()):
            draws = {
                step: np.random.RandomState([self.seed, step, stream]).rand(
                    self.size, 4
                )
                for step in set(steps.tolist())
            }
            own = [
                draws[step][place] for step, place in zip(steps, places, strict=True)
            ]
            inputs[name] = crop(inputs[name], np.array(own))
        return dataclasses.replace(part, inputs=inputs)

    def part_arrays(
        self, part: Examples, steps: np.ndarray, places: np.ndarray
    ) -> list[np.ndarray]:
        self.require_tags(part)
        weights = [] if part.weights is None else [part.weights]
        return [
            *super().part_arrays(self.cropped(part, steps, places), steps, places),
            *weights,
        ]

    def for_pictures(self, size: int) -> "TrainBatches":
        """With batches of that size. Those of a stream come from its sample."""
        examples = self.examples
        if self.feed:
            examples = spread_rows(examples, size)
            examples = self.cropped(
                examples, np.arange(len(examples)), np.zeros(len(examples), int)
            )
        size = size if self.keep_last else min(size, len(examples))
        return dataclasses.replace(self, examples=examples, size=size, pads_last=True)

    def drawn_inputs(self) -> list[str]:
        return [name for name, field in self.fields.inputs.items() if field.is_drawn]

    def prepared(
        self, step: Tensor, raw: dict[str, Tensor], y: Packed
    ) -> tuple[Packed, Packed]:
        inputs, seeds = self.fields.inputs, [seed_of_step(self.seed, step)]
        for stream, name in enumerate(self.drawn_inputs(), 1):
            seed = seed_of_stream(self.seed, step, stream)
            raw = raw | {name: draw_normal(raw[name], seed, inputs[name].shape)}
        if not self.augment:
            return super().prepared(step, raw, y)
        stated = unpacked(self.fields.whole.inputs, self.augment)
        augments = {name: stated[name] for name in stated if name in inputs}
        if not augments:
            return super().prepared(step, raw, y)
        if len(augments) > 1:
            seeds = split_seed(seeds[0], len(augments))
        x = {
            n: field.prepare(raw[n]) for n, field in inputs.items() if n not in augments
        }
        BATCH_DRAWS.clear()
        for (name, augment), seed in zip(augments.items(), seeds, strict=True):
            x[name], y = augment(raw[name], y, seed, inputs[name])
        return packed(x), y

    def recipe(self) -> Recipe:
        weights = [] if self.examples.weights is None else [self.examples.weights]
        recipe = Recipe(
            () if self.feed else (*self.arrays(), *weights),
            self.make,
            self.size,
            self.per_epoch,
            seed=self.seed if self.shuffle else None,
            has_weights=self.keep_last or bool(weights),
            pads_last=self.pads_last,
            is_augmented=bool(self.augment),
        )
        return self.streamed(recipe, self.feed, self.count) if self.feed else recipe


@dataclasses.dataclass
class EvalBatches(Batches):
    """Every example once, in order. A short batch is padded, with weights of 0."""

    def __len__(self) -> int:
        return math.ceil(self.count / self.size)

    @property
    def count(self) -> int:
        feeder = feeder_of(self.examples)
        return feeder.count(exactly=True) if feeder else self.held_rows

    def recipe(self) -> Recipe:
        feeder = feeder_of(self.examples)
        recipe = Recipe(
            () if feeder else self.arrays(),
            self.make,
            self.size,
            len(self),
            has_weights=True,
        )
        if not feeder:
            return recipe
        return self.streamed(
            recipe,
            feeder.feed(FeedOrder(self.size, len(self), self.count, None, True)),
            self.count,
        )

    def inputs(self) -> Recipe:
        """Without the targets, which need not be there."""

        def make_inputs(step: Tensor, *raw: Tensor) -> BatchParts:
            return (fields.prepare(dict(zip(fields.inputs, raw, strict=True))),)

        fields, arrays = self.fields.for_model(), self.for_model().arrays(False)
        return Recipe(arrays, make_inputs, self.size, len(self))
