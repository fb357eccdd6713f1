"""`NAME.previous` and `NAME.segments`, which are inputs that no statement declares."""

import ast

from ..catalog.slots import Word
from ..code import Writer, call, literal
from ..plan.expressions import Literal, Value
from ..plan.fields import Declaration, InputField
from .base import Context, Kind

_SEGMENTS = 2


def part_declaration(part: str, owner: str, declared: Declaration) -> Declaration:
    size = _SEGMENTS if part == "segments" else declared.size
    return Declaration(part, (("of", Value(owner, Literal(owner))),), ("of",), size, declared)


class Part(Kind):
    word = Word("part", "A whole number for each position of a text", {})

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        assert declared.of
        return InputField(name, declared.word, (declared.of["length"].value,), "int32", declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        return call(declared.word.title(), literal(field.part_of), literal(field.shape[0]))
