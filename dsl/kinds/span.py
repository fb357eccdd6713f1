"""The output `span`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..catalog.slots import Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, OutputField, Whole
from .base import COLUMN, SCORING, Context, Kind, input_named

_SCORES = (("exact_match", "SpanMatch"), ("token_f1", "TokenF1"))


class Span(Kind):
    word = Word(
        "output",
        "A stretch of a text, or of the last of two",
        {"start": COLUMN, "text": COLUMN, "of": COLUMN, **SCORING},
    )
    naming = "of", ("text",)

    def size(self, given: Mapping[str, Any]) -> int | None:
        """A token has a score as the first, and one as the last."""
        return 2

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        text, hint = input_named(declared, context), "end with `Dense(2)` on the text's positions"
        whole = Whole(
            "a span of a text",
            _SCORES,
            tuple(dict(_SCORES)),
            ("value", "probability"),
            "SpanLoss",
            (*text.shape, 2),
            hint,
        )
        return replace(output, shape=(4,), dtype="int32", follows=text.name, whole=whole)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        return call("Span", script.value(declared["start"]), script.value(declared["text"]), literal(field.follows))
