"""The inputs `past` and `known`."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.fields import Declaration, InputField
from ..plan.settings import Dataset
from .base import (
    COLUMNS,
    Context,
    Kind,
    Misfit,
    column_list,
    folded,
)
from .numbers import column_count

_ROWS = {"columns": COLUMNS, "steps": Slot(k.COUNT)}


def is_by_window(declared: Declaration | None) -> bool:
    return bool(declared and declared.word == "past" and declared["scale"].value == "window")


def series_misfit(declared: Declaration, data: Dataset) -> Misfit | None:
    if {source.kind for source in data.sources} == {"series"}:
        return None
    return f"`{declared.word}` needs every source to be a `series(...)`", 'write `series("data.csv", time="date")`'


class Past(Kind):
    word = Word("input", "The rows before a moment", _ROWS | {"scale": Slot(k.one_of("overall", "window"), "overall")})

    def size(self, given: Mapping[str, Any]) -> int | None:
        return column_count(given)

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if is_by_window(declared) and declared["steps"].value < 2:
            return "one row has no spread to scale by", "raise `steps`, or remove `scale`"
        return series_misfit(declared, data)

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, declared.word, (declared["steps"].value, declared.size or 0), declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        return call(
            "WindowScaledPast" if is_by_window(declared) else declared.word.title(),
            column_list(script, declared),
            script.value(declared["steps"]),
        )


class Known(Past):
    word = Word("input", "The rows from a moment on, of columns that are known beforehand", _ROWS)

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        def columns_of(fields: Sequence[Declaration], *words: str) -> set[str]:
            return {folded(column) for own in fields if not words or own.word in words for column in own.columns}

        if targets := [column for column in declared.columns if folded(column) in columns_of(outputs)]:
            return f'"{targets[0]}" is a target, so it is not known beforehand', "take it out of `known`"
        if columns_of(inputs, "past") and not columns_of(inputs, "past") - columns_of(inputs, "known"):
            return "nothing would tell where a series' past ends", "put the target in a `past`"
        return series_misfit(declared, data)
