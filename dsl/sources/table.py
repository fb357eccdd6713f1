"""The source `table`."""

import ast
from collections.abc import Mapping

from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import NAME_OR_NONE, PATH, TABLE_FORMAT, SourceKind, format_code, given_code


class Table(SourceKind):
    word = Word(
        "source",
        "A table, or a glob of them, for named inputs and outputs",
        {"path": PATH, "id": Slot(NAME_OR_NONE, None), **TABLE_FORMAT},
    )
    counterpart, shares_arguments = "csv", True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        path, key = script.value(source["path"]), given_code(script, source, "id")
        return call("TableRows", path, id=key, form=format_code(script, source))
