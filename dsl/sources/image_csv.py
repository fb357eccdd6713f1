"""The short form's `image_csv`."""

import ast
from collections.abc import Mapping
from typing import Any

from ..catalog import expects as k
from ..catalog.slots import Slot, Word
from ..code import Writer, call, list_of
from ..plan.settings import Source
from .base import COLUMNS, NAME_OR_NONE, PATH, TABLE_FORMAT, SourceKind, format_code


def listing_code(script: Writer, source: Source, path: ast.expr, is_new: bool = False) -> ast.expr:
    """A new listing's files may be where those of the spec's own are."""
    listings = [other for other in script.plan.dataset.sources if other.kind == source.kind]
    own = list_of(ast.Tuple([script.value(other["path"]), script.value(other["folder"])]) for other in listings)
    options = {"folder": script.value(source["folder"]), "file": script.value(source["file"])}
    return call("ListingRows", path, **options, form=format_code(script, source, is_new), own=own if is_new else None)


class ImageCsv(SourceKind):
    word = Word(
        "source",
        "Image files that a table lists",
        {
            "path": PATH,
            "folder": Slot(NAME_OR_NONE, None, True),
            "file": Slot(k.NAME, "file"),
            "label": Slot(NAME_OR_NONE | COLUMNS, "label"),
            **TABLE_FORMAT,
        },
    )
    is_for_named_fields, is_for_short_form, counterpart = False, True, "table"

    def rows(self, source: Source, script: Writer, files: Mapping[str, str]) -> ast.expr:
        return listing_code(script, source, script.value(source["path"]))

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return source["file"].value, source["label"].value
