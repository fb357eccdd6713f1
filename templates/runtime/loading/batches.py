"""Examples as batches of (inputs, targets), with weights where there is padding."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Self, TypeAlias

from keras import ops

from ..errors import ScriptError
from ..examples.examples import Examples, Values
from ..fields.collection import Fields, Packed, packed, unpacked
from ..keras_fixes.tensors import (
    Tensor,
    draw_normal,
    seed_of_step,
    seed_of_stream,
    split_seed,
    stretched,
)
from .recipe import BatchParts, Recipe

# Takes raw inputs, targets, a seed and the input's field. Gives inputs and targets.
Augment: TypeAlias = Callable[..., tuple[Tensor, Tensor]]


@dataclasses.dataclass
class Batches:
    examples: Examples
    fields: Fields
    size: int
    cache: bool | str = False  # for streamed images: in memory, or in that folder

    def for_model(self) -> Self:
        """Without the inputs that only objectives see."""
        fields = self.fields.for_model()
        return (
            self if fields is self.fields else dataclasses.replace(self, fields=fields)
        )

    def drawn_inputs(self) -> list[str]:
        """Those that each batch draws anew."""
        return []

    @functools.cached_property
    def converted(self) -> dict[str, Values]:
        """What differs between examples and batches, such as text and its ids."""
        held = self.examples.inputs | self.examples.targets
        names = held.keys() - self.drawn_inputs()
        arrays = {name: self.fields.all[name].as_array(held[name]) for name in names}
        return {
            name: array for name, array in arrays.items() if array is not held[name]
        }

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

    def __post_init__(self) -> None:
        count = len(self.examples)
        if count < self.size and not self.keep_last:
            problem = f"{count} training examples do not fill a batch of {self.size}"
            raise ScriptError(f'{problem}: lower it, or set last_batch = "keep".')
        self.per_epoch = (math.ceil if self.keep_last else math.floor)(
            count / self.size
        )
        for name, output in self.fields.outputs.items():
            if output.along and not output.reads_as_stored:
                text = self.fields.inputs[output.along]
                text.require_tag_for_each_token(self.examples, name)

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
        for (name, augment), seed in zip(augments.items(), seeds, strict=True):
            x[name], y = augment(raw[name], y, seed, inputs[name])
        return packed(x), y

    def recipe(self) -> Recipe:
        weights = [] if self.examples.weights is None else [self.examples.weights]
        return Recipe(
            (*self.arrays(), *weights),
            self.make,
            self.size,
            self.per_epoch,
            seed=self.seed if self.shuffle else None,
            has_weights=self.keep_last or bool(weights),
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

        def make_inputs(step: Tensor, *raw: Tensor) -> BatchParts:
            return (fields.prepare(dict(zip(fields.inputs, raw, strict=True))),)

        fields, arrays = self.fields.for_model(), self.for_model().arrays(False)
        return Recipe(arrays, make_inputs, self.size, len(self))
