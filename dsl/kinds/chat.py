"""The inputs `chat` and `preference`."""

import ast

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, InputField
from .base import COLUMN, Context, Problem, stated
from .text import Text

_OPTIONAL = Slot(k.NAME | k.NONE, None)
_TOKENS = {"length": Slot(k.COUNT), "tokenizer": Slot(k.NAME)}
_OPTIONS = {
    "system": _OPTIONAL,
    "template": _OPTIONAL,
    "revision": _OPTIONAL,
    "vocabulary": Slot(k.whole(3) | k.NONE, None),
}


class Chat(Text):
    word = Word(
        "input",
        "Messages, as the model's chat template writes them",
        {
            "column": _OPTIONAL,
            **_TOKENS,
            "pack": Slot(k.FLAG, False),
            "prompt": _OPTIONAL,
            "answer": _OPTIONAL,
            **_OPTIONS,
        },
    )
    files = None
    runtime_class = "Chat"

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        given = {name for name in ("column", "prompt", "answer") if declared[name].value}
        if given not in ({"column"}, {"prompt", "answer"}):
            hint = 'write `chat("messages", ...)` or `chat(prompt="question", answer="reply", ...)`'
            return min(given, default="length"), "a chat has a column of messages, or else `prompt` and `answer`", hint
        return super().problem(declared, role)

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, declared.word, (declared["length"].value,), "int32", declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        column = "column" if "column" in declared.stated else "prompt"
        options = stated(script, declared, *(name for name in declared.stated if name not in (column, "length")))
        return call(self.runtime_class, script.value(declared[column]), literal(field.shape[0]), **options)


class Preference(Chat):
    word = Word(
        "input",
        "A prompt, with a chosen answer and a rejected one",
        {"prompt": COLUMN, "chosen": COLUMN, "rejected": COLUMN, **_TOKENS, **_OPTIONS},
    )
    runtime_class = "Preference"

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        return Text.problem(self, declared, role)

    def raw_input(self, field: InputField) -> tuple[tuple[int, ...], str, object]:
        return (2, *field.shape), field.dtype, 1
