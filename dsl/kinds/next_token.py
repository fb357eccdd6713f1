"""The output `next_token`. Its size is that of its text."""

import ast
from collections.abc import Sequence

from ..catalog.slots import Word
from ..code import Writer, call, literal, unless
from ..plan.fields import Declaration, OutputField
from ..plan.settings import Dataset
from .base import (
    COLUMN,
    SCORING,
    Context,
    Kind,
    Misfit,
)
from .classes import one_class


class NextToken(Kind):
    word = Word("output", "A text input, one step on", {"input": COLUMN, **SCORING})

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        return None if declared.size else ("the number of tokens is not known", "state the text's `vocabulary`")

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        [text] = (field for field in context.inputs if field.name == declared.columns[0])
        return one_class(output, declared, context, positions=text.shape, follows=text.name, skips=True)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        forms = {"one_hot": literal(field.classes) if field.one_hot else None, "logits": unless(False, field.logits)}
        return call("NextToken", literal(field.follows), literal(field.positions[0]), **forms)
