"""The short form's `image_folder`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, literal
from ..plan.settings import Source
from .base import PATH, SourceKind


class ImageFolder(SourceKind):
    word = Word(
        "source",
        "Image files, in a folder for each class",
        {"path": PATH, "label": Slot(k.one_of("folder") | k.NONE, "folder")},
    )
    is_for_named_fields, is_for_short_form, counterpart = False, True, "folders"

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        path = script.value(source["path"])
        return call("image_folder_rows", path) if source.labelled else call("file_rows", path, literal("file"))

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return "file", "label"
