"""The short form's `csv`: a table, with the columns that its one input reads."""

from collections.abc import Iterator
from typing import Any

from ..catalog import expects as k
from ..catalog.records import Map
from ..catalog.slots import Slot, Word
from ..diagnostics import in_quotes
from ..plan.settings import Source
from .base import COLUMNS, NAME_OR_NONE, PATH, TABLE_FORMAT, Flaw, Known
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

    def known(self, source: Source) -> Known:
        return Known((len(source["numbers"].value) + sum(len(names) for _, names in source["categories"].value),))

    def flaws(self, source: Source) -> Iterator[Flaw]:
        target = source["target"].value
        targets = target if isinstance(target, tuple) else [target] * (target is not None)
        used = (*source["numbers"].value, *dict(source["categories"].value), *targets)
        columns = [column.strip().casefold() for column in used]
        if self.known(source).shape == (0,):
            yield Flaw("missing", "this table has no inputs", "list columns in `numbers` or `categories`")
        elif repeated := [column for index, column in enumerate(columns) if column in columns[:index]]:
            yield Flaw(
                "conflict", f"the column {in_quotes(repeated[0])} is used twice", "a column is one input, or the target"
            )
        for column, names in source["categories"].value:
            if len({str(name).strip() for name in names}) < max(len(names), 1):
                yield Flaw("wrong value", f"the categories of {in_quotes(column)} must be listed, and all differ")

    def brightest(self, source: Source) -> None:
        return None

    def short_columns(self, source: Source) -> tuple[Any, Any]:
        return None, source["target"].value
