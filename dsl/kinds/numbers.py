"""The input `numbers`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal
from ..plan.fields import Declaration, InputField
from .base import (
    COLUMNS,
    Kind,
    Problem,
    column_list,
    limit_code,
    stated,
)


def column_count(given: Mapping[str, Any]) -> int:
    return 1 if isinstance(given["columns"], str) else len(given["columns"])


class Numbers(Kind):
    word = Word(
        "input",
        "Columns of numbers",
        {
            "columns": COLUMNS,
            "missing": Slot(k.one_of("error", "mean", "median") | k.NUMBER, "median"),
            "scale": Slot(k.one_of("standard", "quantile") | k.NONE, "standard"),
            "count": Slot(k.COUNT | k.NONE, None),
        },
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return given["count"] or column_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        count, has_pattern = declared["count"].value, any("*" in column for column in declared.columns)
        if count is None and has_pattern and isinstance(declared["columns"].value, str):
            return "columns", "a pattern needs the number of its columns", "add `count=`"
        if count not in (None, len(declared.columns)) and not has_pattern:
            return (
                "count",
                f"{len(declared.columns)} columns are listed, not {count}",
                "`count` is for a pattern with `*`",
            )
        return None

    def input_code(self, field: InputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "missing", "scale", "count")
        if declared["missing"].value == "error":
            options["missing"] = literal(None)
        return call("Numbers", column_list(script, declared), **options, limit=limit_code(script, field))
