"""A model's inputs and outputs together."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Self, TypeAlias, TypeVar

import numpy as np

from ..examples.data_profile import DataProfile
from ..examples.examples import UNNAMED, Examples, Values
from ..keras_fixes.operations import Tensor, late_keras
from ..names import shortened
from ..runs.record import Record, has_first_rules
from .base import Field
from .input import Input
from .learned import Learned
from .output import Output

# Inputs, targets or outputs as Keras has them: by name if there are several.
Packed: TypeAlias = Tensor | dict[str, Tensor]
Filed = TypeVar("Filed", Learned, DataProfile)  # what a record has of each field
# The rules by which a run's data is read. A run that records none keeps the first.
READING_RULES = 2


def packed(by_name: Mapping[str, Tensor]) -> Packed:
    return dict(by_name) if len(by_name) > 1 else next(iter(by_name.values()), None)


def unpacked(names: Mapping[str, object], value: Packed) -> dict[str, Tensor]:
    return dict(value) if len(names) > 1 else dict.fromkeys(names, value)


class Fields:
    reads_as_stored = False
    keeps_point = False  # whether rows in memory must have training's decimal mark
    shown: Sequence[str] = ()  # columns that examples carry along, where rows have them
    regroups = False  # whether a batch's rows are others than the examples
    run_folders: Sequence[
        str
    ] = ()  # where a source may find what an earlier start counted

    def __init__(self, /, **fields: Field) -> None:
        self.all = fields
        self.inputs = {n: f for n, f in fields.items() if isinstance(f, Input)}
        self.outputs = {n: f for n, f in fields.items() if isinstance(f, Output)}
        self.are_named = UNNAMED[0] not in fields
        self.whole, self.fed = self, tuple(self.inputs)
        for name, field in fields.items():
            field.name, field.peers = name, fields
            field.learned, field.remembered = {}, {}

    def feeding(self, *names: str) -> Self:
        """The model takes these inputs. The others are only for objectives."""
        self.fed = names
        return self

    def showing(self, *columns: str) -> Self:
        self.shown = columns
        return self

    def for_model(self) -> Self:
        """The same fields with only those inputs. Its `whole` has all."""
        if self.fed == tuple(self.inputs):
            return self
        view = copy.copy(self)
        view.inputs = {name: self.inputs[name] for name in self.fed}
        return view

    @property
    def input(self) -> Input:
        """The only one."""
        [field] = self.inputs.values()
        return field

    @property
    def output(self) -> Output:
        """The only one."""
        [field] = self.outputs.values()
        return field

    def filed(self, by_name: Mapping[str, Filed]) -> Filed:
        """As a run's record has what belongs to each field: under any name that it has."""
        if self.are_named:
            return {"fields": {name: own for name, own in by_name.items() if own}}
        merged: Filed = {}
        for of_field in by_name.values():
            merged.update(of_field)
        return merged

    def share(self, filed: Filed, name: str) -> Filed:
        return filed.get("fields", {}).get(name, {}) if self.are_named else filed

    @property
    def learned(self) -> Learned:
        return self.filed({name: field.learned for name, field in self.all.items()})

    def restore(self, learned: Learned) -> None:
        for name, field in self.all.items():
            field.learned.update(self.share(learned, name))

    def remember(self, learned: Learned) -> None:
        """What an earlier run learned, whose weights this one goes on from."""
        for name, field in self.all.items():
            field.remembered.update(self.share(learned, name))

    def follow(self, record: Record) -> None:
        """Read data as this stored run did, so that it resumes and predicts the same."""
        self.reads_as_stored = has_first_rules(record)
        for field in self.all.values():
            field.is_trained |= bool(record)
            field.reads_as_stored = self.reads_as_stored

    def expect_bare_weights(self) -> None:
        for field in self.all.values():
            field.has_bare_weights = True

    def unlearned(self) -> list[str]:
        return [
            f"{name}.{lesson}" if self.are_named else lesson
            for name, field in self.all.items()
            for lesson in field.lessons()
            if lesson not in field.learned
        ]

    def encode(self, examples: Examples) -> Examples:
        """Turn stored labels into targets. The first examples settle the classes."""
        for name in examples.targets:
            output = self.outputs[name]
            examples.targets[name] = output.encode_with_gaps(examples.of(name))
        return examples

    def learn(self, training: Examples) -> None:
        for name, field in self.all.items():
            field.learn(training.of(name))

    def check(self, examples: Examples) -> None:
        """Stop at a value that the model or its loss can't take."""
        for name in examples.inputs | examples.targets:
            self.all[name].check(self.all[name].view(examples))

    def profile(self, training: Examples) -> DataProfile:
        own = {n: f.profile(training.of(n)) for n, f in self.inputs.items()}
        own |= {n: DataProfile(classes=f.classes()) for n, f in self.outputs.items()}
        profile = self.filed(own)
        if not self.reads_as_stored:
            profile["reading"] = READING_RULES
        return profile

    def misordered(self, examples: Examples, profile: DataProfile) -> str | None:
        """What stored weights, by their profile, have in another order than these fields."""
        orders = {n: f.order(examples.of(n)) for n, f in self.inputs.items()}
        orders |= {n: {"classes": f.classes()} for n, f in self.outputs.items()}
        for name, stated in orders.items():
            for part, now in stated.items():
                stored = self.share(profile, name).get(part)
                before = list(stored) if isinstance(stored, list | dict) else now
                if before != now and sorted(before) == sorted(now):
                    return f"has its {part} in the order {shortened(before, 400)}"
        return None

    def known_forms(self, examples: Examples) -> list[Examples]:
        """Those in which an earlier run may have had these rows."""
        return [examples]

    def as_arrays(
        self, examples: Examples, left_out: Collection[str]
    ) -> dict[str, Values]:
        """What differs between examples and batches, such as text and its ids."""
        held = examples.inputs | examples.targets
        fields = (self.all[name] for name in held if name not in left_out)
        arrays = {own.name: own.for_batches(own.view(examples)) for own in fields}
        return {name: own for name, own in arrays.items() if own is not held[name]}

    def prepare(self, raw: Mapping[str, Tensor]) -> Packed:
        """From a raw batch of each input to what the model takes."""
        return packed({n: f.prepare(raw[n]) for n, f in self.inputs.items()})

    def predictions(self, inputs: Packed, outputs: Packed) -> dict[str, Tensor]:
        given = unpacked(self.outputs, outputs)
        return {n: f.prediction(inputs, given[n]) for n, f in self.outputs.items()}

    def blank_inputs(self, count: int) -> Packed:
        inputs = self.inputs.items()
        return packed({n: np.zeros((count, *f.shape), f.dtype) for n, f in inputs})

    def blank_specs(self) -> Packed:
        inputs = self.inputs.items()
        return packed(
            {n: late_keras.KerasTensor((2, *f.shape), f.dtype) for n, f in inputs}
        )
