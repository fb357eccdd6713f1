"""The input or output `array`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, InputField, OutputField
from .base import (
    COLUMN,
    SCORING,
    SHAPE,
    Context,
    Kind,
    Problem,
    first,
    limit_code,
    stated,
)


class Array(Kind):
    word = Word(
        "input or output",
        "An array, as it is",
        {"column": COLUMN, "shape": SHAPE, "dtype": Slot(k.one_of("float32", "int32"), "float32"), **SCORING},
    )
    files, may_stream = "arrays", True

    def size(self, given: Mapping[str, Any]) -> int | None:
        return given["shape"][0] if len(given["shape"]) == 1 else None

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        if role == "output" and "dtype" in declared.stated:
            return "dtype", "a dense target is float32", "for classes use `label` with a `shape`"
        return None

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, "array", tuple(declared["shape"].value), declared["dtype"].value, declared=declared)

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        return replace(output, shape=tuple(declared["shape"].value))

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "dtype") | {"limit": limit_code(script, field)}
        return call("Array", first(script, declared), literal(field.shape), **options)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        like = call("Array", first(script, declared), literal(field.shape))
        return call("DenseTarget", like, limit=limit_code(script, field))
