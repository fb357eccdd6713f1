"""The source `npz`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import NAME_OR_NONE, PATH, SourceKind, given_code


class Npz(SourceKind):
    word = Word(
        "source",
        "Arrays in a NumPy .npz file",
        {"path": PATH, "x": Slot(k.NAME, "x_train"), "y": Slot(NAME_OR_NONE, "y_train")},
    )
    is_for_short_form = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        path = script.value(source["path"])
        if script.plan.names_fields:
            return call("npz_rows", path)
        return call("npz_pair_rows", path, given_code(script, source, "x"), given_code(script, source, "y"))

    def brightest(self, source: Source) -> None:
        return None

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return source["x"].value, source["y"].value
