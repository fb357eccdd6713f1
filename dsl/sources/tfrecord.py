"""The source `tfrecord`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call
from ..plan.settings import Source
from .base import NAME_OR_NONE, PATH, SourceKind, given_code


def records_code(script: Writer, source: Source, pattern: ast.expr) -> ast.expr:
    reader = "RecordRows" if script.plan.names_fields else "ImageRecordRows"
    return call(reader, pattern, id=given_code(script, source, "id"))


class TfRecord(SourceKind):
    word = Word(
        "source",
        "Encoded images in TFRecord files, plain or GZIP",
        {
            "glob": PATH,
            "image": Slot(k.NAME, "image"),
            "label": Slot(NAME_OR_NONE, "class"),
            "id": Slot(NAME_OR_NONE, None),
        },
    )
    is_for_short_form = True

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return records_code(script, source, script.value(source["glob"]))

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return source["image"].value, source["label"].value
