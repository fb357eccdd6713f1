"""The output `labels`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..catalog.slots import CLASSES, Slot, Word
from ..code import Writer, call, unless
from ..plan.fields import Declaration, OutputField
from .base import (
    COLUMNS,
    MISSING,
    SCORING,
    Context,
    Kind,
    Problem,
    column_list,
)
from .classes import class_count, class_names, classes_code, label_options, names_problem


class Labels(Kind):
    word = Word(
        "output", "Several classes", {"column": COLUMNS, "classes": Slot(CLASSES), "missing": MISSING, **SCORING}
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return class_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        count = len(declared.columns)
        misfit = "column", f"there are {count} columns for {declared.size} classes", ""
        return names_problem(declared) or (None if count in (1, declared.size) else misfit)

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        of_columns = tuple(declared.columns) if declared.columns[1:] else None
        return replace(output, classes=declared.size, names=class_names(declared) or of_columns)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        options = label_options(field) | {"skips": unless(False, "missing" in declared.stated)}
        return call("Labels", classes_code(script, field), column=column_list(script, declared), **options)
