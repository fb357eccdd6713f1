"""The input `audio`."""

import ast

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, InputField
from .base import (
    COLUMN,
    Context,
    Kind,
    Problem,
    first,
)


class Audio(Kind):
    word = Word(
        "input", "Mono samples", {"column": COLUMN, "rate": Slot(k.whole(1, 10**6)), "seconds": Slot(k.POSITIVE)}
    )
    files, takes_patterns, may_stream = "sounds", True, True

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        fits = 1 <= declared["rate"].value * declared["seconds"].value < 2**31
        return None if fits else ("seconds", "a clip has from 1 to 2 ** 31 samples", "")

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        samples = round(declared["rate"].value * declared["seconds"].value)
        return InputField(name, "audio", (samples,), declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        rate, samples = script.value(declared["rate"]), literal(field.shape[0])
        return call("Sound", first(script, declared), rate=rate, samples=samples)
