"""The source `folders`."""

import ast
from collections.abc import Mapping, Sequence

from ..catalog.slots import Word
from ..code import Writer, call, unless
from ..plan.settings import Source
from .base import PATH, SourceKind


class Folders(SourceKind):
    word = Word("source", "Files in a folder for each class, for named inputs and outputs", {"path": PATH})
    counterpart = "image_folder"

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return call("folder_rows", script.value(source["path"]), unless("images", files.get("file", "images")))

    def columns(self, source: Source) -> Sequence[str]:
        return "file", "label"
