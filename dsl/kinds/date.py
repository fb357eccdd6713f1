"""The input `date`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.fields import Declaration, InputField
from .base import (
    COLUMN,
    Kind,
    Problem,
    first,
    format_problem,
    stated,
)

DATE_PARTS = ("year", "month", "day", "day_of_year", "weekday", "hour", "minute")


class Date(Kind):
    word = Word(
        "input",
        "The parts of a date",
        {
            "column": COLUMN,
            "parts": Slot(k.list_of(k.one_of(*DATE_PARTS)), ("year", "month", "weekday")),
            "format": Slot(k.NAME | k.NONE, None),
        },
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return sum(1 if part == "year" else 2 for part in given["parts"])

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        if len(set(parts := declared["parts"].value)) < max(len(parts), 1):
            return "parts", "`parts` needs one or more parts, each once", ""
        return ("format", *found) if (found := format_problem(declared["format"].value)) else None

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        return call("Date", first(script, declared), **stated(script, declared, "parts", "format"))

    def raw_input(self, field: InputField) -> tuple[tuple[int, ...], str, object]:
        return (6,), "float32", 1
