"""The output `next_token`. Its size is that of its text."""

import ast
from dataclasses import replace

from ..catalog.slots import Word
from ..code import Writer, call, literal, unless
from ..plan.fields import CHATS, Declaration, OutputField
from .base import (
    COLUMN,
    SCORING,
    Context,
    Kind,
    Problem,
)
from .classes import one_class


class NextToken(Kind):
    word = Word("output", "A text one step on, or a chat's answers", {"input": COLUMN, **SCORING})
    naming = "input", ("text", *CHATS)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        is_pair = declared.of and declared.of.word == "text" and declared.of.columns[1:]
        return ("input", "a pair of texts has no next token", "make the second text an `output`") if is_pair else None

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        [text] = (field for field in context.inputs if field.name == declared.columns[0])
        own = one_class(output, declared, context, positions=text.shape, follows=text.name, skips=True)
        return replace(own, is_answer=text.kind != "text")

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        if field.is_answer:
            return call("Answer", literal(field.follows), literal(field.positions[0]))
        forms = {"one_hot": literal(field.classes) if field.one_hot else None, "logits": unless(False, field.logits)}
        return call("NextToken", literal(field.follows), literal(field.positions[0]), **forms)
