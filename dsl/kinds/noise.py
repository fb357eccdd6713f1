"""The input `noise`."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from ..catalog.slots import Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, InputField
from ..plan.settings import Dataset
from .base import (
    SHAPE,
    Context,
    Kind,
    Misfit,
)


class Noise(Kind):
    word = Word("input", "Normal draws, from the seed and the step", {"shape": SHAPE})

    def size(self, given: Mapping[str, Any]) -> int | None:
        return given["shape"][0] if len(given["shape"]) == 1 else None

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if all(other.word == "noise" for other in (*inputs, *outputs)):
            return "noise is all that this spec reads", "add an input or an output that comes from the data"
        return None

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, "noise", tuple(declared["shape"].value), declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        return call("Noise", literal(field.shape))

    def raw_input(self, field: InputField) -> tuple[tuple[int, ...], str, object]:
        return (), "int32", 0
