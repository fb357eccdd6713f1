"""The input `text`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.hub import HUB, tokenizer_facts
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal, unless
from ..plan.fields import Declaration, InputField
from .base import (
    COLUMN,
    Context,
    Kind,
    Problem,
    first,
    stated,
)


class Text(Kind):
    word = Word(
        "input",
        "Text as ids, with 0 for padding",
        {
            "column": COLUMN,
            "length": Slot(k.COUNT),
            "vocabulary": Slot(k.whole(3) | k.NONE, None),
            "by": Slot(k.one_of("word", "character", "subword"), "word"),
            "tokenizer": Slot(k.NAME | k.NONE, None),
            "revision": Slot(k.NAME | k.NONE, None),
            "pack": Slot(k.FLAG, False),
        },
    )
    files: str | None = "texts"

    def size(self, given: Mapping[str, Any]) -> int | None:
        size: int | None = given["vocabulary"] or tokenizer_facts(given["tokenizer"]).get("vocabulary")
        return size

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        tokenizer, vocabulary = declared["tokenizer"].value, declared["vocabulary"].value
        if tokenizer is None and vocabulary is None:
            return "column", "a text needs `vocabulary`, or a `tokenizer`", "add `vocabulary=10000`"
        if tokenizer and "by" in declared.stated:
            return "by", "a tokenizer splits text in its own way", "remove `by`"
        if declared["revision"].value and not str(tokenizer).startswith(HUB):
            return "revision", f"only an {HUB} tokenizer has a revision", "remove it"
        if vocabulary and vocabulary < (size := tokenizer_facts(tokenizer).get("vocabulary", 0)):
            return "vocabulary", f"this tokenizer has {size:,} tokens", "remove `vocabulary`"
        return None

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, "text", (declared["length"].value,), "int32", declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "vocabulary", "by", "tokenizer", "revision", "pack")
        if script.plan.is_language_model:
            return call("Documents", first(script, declared), literal(field.shape[0]), **options)
        predicted = [output.follows for output in script.plan.outputs if output.word == "next_token"]
        options["is_predicted"] = unless(False, field.name in predicted)
        return call("Text", first(script, declared), literal(field.shape[0]), **options)
