"""The input or output `text`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.hub import HUB, tokenizer_facts
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal, unless
from ..plan.fields import Declaration, InputField, OutputField, Whole
from .base import (
    COLUMNS,
    SCORING,
    Context,
    Kind,
    Problem,
    first,
    stated,
)
from .classes import one_class

_SCORES = {"exact_match": "TextMatch", "chrf": "Chrf", "bleu": "Bleu", "cer": "CharacterErrors", "wer": "WordErrors"}
_WRITTEN = Whole("a text", tuple(_SCORES.items()), ("exact_match", "chrf"), ("value", "probability"))
_TOKENIZING = ("vocabulary", "by", "tokenizer", "revision")


def _is_pair(declared: Declaration) -> bool:
    return declared.word == "text" and not isinstance(declared["column"].value, str)


class Text(Kind):
    word = Word(
        "input or output",
        "Text as ids, with 0 for padding",
        {
            "column": COLUMNS,
            "length": Slot(k.COUNT),
            "vocabulary": Slot(k.whole(3) | k.NONE, None),
            "by": Slot(k.one_of("word", "character", "subword"), "word"),
            "tokenizer": Slot(k.NAME | k.NONE, None),
            "revision": Slot(k.NAME | k.NONE, None),
            "pack": Slot(k.FLAG, False),
            **SCORING,
        },
    )
    files: str | None = "texts"

    def size(self, given: Mapping[str, Any]) -> int | None:
        size: int | None = given["vocabulary"] or tokenizer_facts(given["tokenizer"]).get("vocabulary")
        return size

    def parts(self, declared: Declaration, role: str) -> tuple[str, ...]:
        return ("previous",) if role == "output" else ("segments",) * _is_pair(declared)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        if _is_pair(declared) and (role == "output" or len(declared.columns) != 2):
            return "column", f"an {role} text is one column" + ", or a list of two" * (role == "input"), ""
        if "pack" in declared.stated and (role == "output" or _is_pair(declared)):
            return "pack", "only a language model's one text can be packed", "remove it"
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

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        length = (declared["length"].value,)
        if not context.wants_ctc:
            return one_class(output, declared, context, positions=length, skips=True, whole=_WRITTEN)
        hint = f"end with `Dense({output.name}.size)` on a sequence of frames"
        whole = replace(
            _WRITTEN, usual_scores=("exact_match", "cer"), loss="CtcLoss", head=(None, declared.size), head_hint=hint
        )
        return replace(output, kind="ctc", shape=length, dtype="int32", whole=whole)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, *_TOKENIZING, "pack")
        if script.plan.is_language_model:
            return call("Documents", first(script, declared), literal(field.shape[0]), **options)
        words = {output.word for output in script.plan.outputs if output.follows == field.name}
        options |= {
            "is_predicted": unless(False, "next_token" in words),
            "keeps_spaces": unless(False, "span" in words),
        }
        name = "TextPair" if _is_pair(declared) else "Words" if "tags" in words else "Text"
        return call(name, first(script, declared), literal(field.shape[0]), **options)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        given = first(script, declared), literal(declared["length"].value)
        options = stated(script, declared, *_TOKENIZING)
        if field.kind == "ctc":
            return call("CtcText", *given, frames=literal(field.frames), **options)
        options |= {"one_hot": literal(field.classes) if field.one_hot else None, "logits": unless(False, field.logits)}
        reads_previous = any(own.part_of == field.name for own in script.plan.fed_inputs)
        return call("DecodedText" if reads_previous else "TextOutput", *given, **options)
