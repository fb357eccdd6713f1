"""The output `future`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, unless
from ..plan.fields import Declaration, OutputField
from ..plan.settings import Dataset
from .base import (
    COLUMNS,
    SCORING,
    Context,
    Kind,
    Misfit,
    column_list,
    limit_code,
    stated,
)
from .number import TRANSFORM
from .numbers import column_count
from .past import series_misfit


class Future(Kind):
    word = Word(
        "output",
        "The rows from a moment on",
        {"columns": COLUMNS, "steps": Slot(k.COUNT), "transform": TRANSFORM, **SCORING},
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return column_count(given)

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if misfit := series_misfit(declared, data):
            return misfit
        steps = {other["steps"].value for other in outputs if other.word == "future"}
        return ("every `future` must have the same `steps`", "") if len(steps) > 1 else None

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        shape = (declared["steps"].value, declared.size or 0)
        return replace(output, kind="number", shape=shape, names=tuple(declared.columns))

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        options = stated(script, declared, "transform") | {"is_flat": unless(False, len(field.shape or ()) == 1)}
        steps = script.value(declared["steps"])
        return call("Future", column_list(script, declared), steps, **options, limit=limit_code(script, field))
