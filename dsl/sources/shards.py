"""The source `shards`."""

import ast
from collections.abc import Mapping

from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import NAME_OR_NONE, PATH, SourceKind, given_code


class Shards(SourceKind):
    word = Word(
        "source",
        "Parquet, JSON Lines, TFRecord or tar files of any size, which are read as they are needed",
        {"glob": PATH, "id": Slot(NAME_OR_NONE, None)},
    )
    shares_arguments = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return call("Shards", script.value(source["glob"]), id=given_code(script, source, "id"))
