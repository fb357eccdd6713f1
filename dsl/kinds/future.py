"""The output `future`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, unless
from ..plan.fields import Declaration, InputField, OutputField
from ..plan.settings import Dataset
from .base import (
    COLUMNS,
    SCORING,
    Context,
    Kind,
    Misfit,
    Problem,
    column_list,
    folded,
    limit_code,
    stated,
)
from .number import TRANSFORM
from .numbers import column_count
from .past import is_by_window, series_misfit


def _columns(declared: Declaration) -> list[str]:
    return list(map(folded, declared.columns))


def window_scale_of(output: OutputField, inputs: Sequence[InputField]) -> tuple[str, list[int]] | None:
    """The past that scales a forecast back, and its columns' places there."""
    wanted = _columns(output.declared) if output.declared and output.word == "future" else []
    for field in inputs:
        if wanted and field.declared and is_by_window(field.declared) and set(wanted) <= set(_columns(field.declared)):
            return field.name, list(map(_columns(field.declared).index, wanted))
    return None


class Future(Kind):
    word = Word(
        "output",
        "The rows from a moment on",
        {
            "columns": COLUMNS,
            "steps": Slot(k.COUNT),
            "transform": TRANSFORM,
            **SCORING,
            "quantiles": Slot(k.list_of(k.SHARE) | k.NONE, None),
        },
    )

    def size(self, given: Mapping[str, Any]) -> int | None:
        return column_count(given)

    def problem(self, declared: Declaration, role: str) -> Problem | None:
        shares = declared["quantiles"].value
        if shares is not None and (len(shares) < 2 or 0.5 not in shares or list(shares) != sorted(set(shares))):
            return "quantiles", "`quantiles` must rise, and have 0.5 and at least one more", "write [0.1, 0.5, 0.9]"
        return None

    def misfit(
        self, declared: Declaration, inputs: Sequence[Declaration], outputs: Sequence[Declaration], data: Dataset
    ) -> Misfit | None:
        if misfit := series_misfit(declared, data):
            return misfit
        scaled = [set(_columns(own)) for own in inputs if is_by_window(own)]
        if any(own & set(_columns(declared)) for own in scaled):
            if not any(own >= set(_columns(declared)) for own in scaled):
                return 'only some of its columns are in a `past` with scale="window"', "put all of them there"
            if declared["transform"].value:
                return 'it is scaled back as its `past` with scale="window" is, which has no transform', "remove one"
        steps = {other["steps"].value for other in outputs if other.word == "future"}
        return ("every `future` must have the same `steps`", "") if len(steps) > 1 else None

    def output(self, output: OutputField, declared: Declaration, context: Context) -> OutputField:
        quantiles = tuple(declared["quantiles"].value or ())
        shape = (declared["steps"].value, declared.size or 0, *[len(quantiles)] * bool(quantiles))
        return replace(output, kind="number", shape=shape, names=tuple(declared.columns), quantiles=quantiles)

    def output_code(self, field: OutputField, declared: Declaration, script: Writer) -> ast.expr:
        is_flat = unless(False, len(field.shape or ()) == 1 + bool(field.quantiles))
        options = stated(script, declared, "transform", "quantiles") | {"is_flat": is_flat}
        options["scaled_as"] = unless(None, window_scale_of(field, script.plan.fed_inputs))
        given = column_list(script, declared), script.value(declared["steps"])
        return call("Quantiles" if field.quantiles else "Future", *given, **options, limit=limit_code(script, field))
