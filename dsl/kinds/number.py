"""The output `number`."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, unless
from ..plan.fields import Declaration, OutputField
from .base import (
    COLUMNS,
    MISSING,
    SCORING,
    Context,
    Kind,
    column_list,
    limit_code,
    stated,
)
from .numbers import column_count

TRANSFORM = Slot(k.one_of("log", "log1p") | k.NONE, None)


class Number(Kind):
    word = Word(
        "output", "One number or several", {"columns": COLUMNS, "transform": TRANSFORM, "missing": MISSING, **SCORING}
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return column_count(given)

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        return replace(output, names=tuple(declared.columns))

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "transform") | {"skips": unless(False, field.skips)}
        return call("Number", column_list(script, declared), **options, limit=limit_code(script, field))
