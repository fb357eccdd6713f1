"""The source `python`. It is a call of the user's code, so it has no word of its own."""

import ast
from collections.abc import Mapping
from typing import Any

from ..code import Writer, call, literal
from ..plan import expressions as e
from ..plan.settings import Source
from .base import SourceKind


class Python(SourceKind):
    is_for_short_form = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        own = source["call"].expr
        assert isinstance(own, e.UserCall)
        function = "python_rows" if script.plan.names_fields else "python_pair_rows"
        return call(function, literal(f"{own.module}.{own.name}"), script.value(source["call"]))

    def brightest(self, source: Source) -> None:
        return None

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return "x", "y"
