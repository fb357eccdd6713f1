"""The source `text_file`."""

import ast
from collections.abc import Mapping, Sequence

from ..catalog.slots import Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import PATH, SourceKind


class TextFile(SourceKind):
    word = Word("source", "One text, in consecutive pieces", {"path": PATH})
    is_ordered = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return call("TextFileRows", script.value(source["path"]))

    def columns(self, source: Source) -> Sequence[str]:
        return ("text",)
