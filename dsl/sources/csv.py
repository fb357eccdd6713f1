"""The short form's `csv`: a table, with the columns that its one input reads."""

from typing import Any

from ..catalog import expects as k
from ..catalog.records import Map
from ..catalog.slots import Slot, Word
from ..plan.settings import Source
from .base import COLUMNS, NAME_OR_NONE, PATH, TABLE_FORMAT
from .table import Table


class Csv(Table):
    word = Word(
        "source",
        "A table of numbers and categories",
        {
            "path": PATH,
            "target": Slot(NAME_OR_NONE | COLUMNS, None),
            "numbers": Slot(COLUMNS, ()),
            "categories": Slot(k.map_of(k.list_of(k.TEXT | k.INTEGER)), Map()),
            "id": Slot(NAME_OR_NONE, None),
            "missing": Slot(k.one_of("error", "mean", "median") | k.NUMBER, "error"),
            **TABLE_FORMAT,
        },
    )
    is_for_named_fields, is_for_short_form, counterpart = False, True, "table"

    def brightest(self, source: Source) -> None:
        return None

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return None, source["target"].value
