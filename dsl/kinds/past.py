"""The input `past`."""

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
)
from .numbers import column_count


def series_misfit(declared: Declaration, data: Dataset) -> Misfit | None:
    if {source.kind for source in data.sources} == {"series"}:
        return None
    return f"`{declared.word}` needs every source to be a `series(...)`", 'write `series("data.csv", time="date")`'


class Past(Kind):
    word = Word("input", "The rows before a moment", {"columns": COLUMNS, "steps": Slot(k.COUNT)})

    def size(self, given: Mapping[str, Any]) -> int | None:
        return column_count(given)

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        return series_misfit(declared, data)

    def input(self, name: str, declared: Declaration, context: Context) -> InputField:
        return InputField(name, "past", (declared["steps"].value, declared.size or 0), declared=declared)

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        return call("Past", column_list(script, declared), script.value(declared["steps"]))
