"""Some rows of shards, as the fields read them."""

import functools
import io
import itertools
import os
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from ..errors import ScriptError, failing_as
from ..sources.indexed import Indexed
from ..sources.lazy_column import LazyColumn
from ..sources.rows import Wanted
from ..sources.table import TableRows
from ..sources.tables.columns import Table
from ..sources.tables.numbers import parse_numbers
from .formats.base import ShardFormat

NUMPY_FILE = b"\x93NUMPY"


def is_encoded(kind: pa.DataType) -> bool:
    """Hugging Face's datasets store a file's bytes in a record."""
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_struct(kind)


class ShardRows(TableRows):
    """`fetch` gives the rows, once it is known which columns are wanted."""

    def __init__(
        self,
        source: str,
        format: ShardFormat,
        names: Sequence[str],
        id: str | None,
        fetch: Callable[[Sequence[str]], pa.Table],
    ) -> None:
        self.source, self.format, self.names = source, format, names
        self.id, self.fetch = id, fetch
        self.paths = [format.shards[0].path, format.shards[-1].path]
        self.homes = [os.path.dirname(self.paths[0])]

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        for name in needed:
            self.name_of(name)

    @functools.cached_property
    def first_rows(self) -> Table:
        """With every column, for a pattern to choose among."""
        pieces = itertools.chain.from_iterable(
            map(self.format.whole_pieces, range(len(self.format.shards)))
        )
        for piece in pieces:
            for rows in filter(len, self.format.read(piece, self.names)):
                return self.format.table(self.source, rows, self.names)
        raise ScriptError(f"{self.source} has no rows.")

    def holds_text(self, column: str) -> bool:
        return self.first_rows.holds_text(column)

    def gather(self, wanted: Wanted) -> None:
        columns = list(dict.fromkeys(map(self.name_of, wanted.names)))
        self.large = wanted.large
        self.stored = self.fetch(columns)
        table = self.format.table(self.source, self.stored, columns)
        self.tables, self.numbering = [table], table.rows
        self.parsed = [parse_numbers(table, wanted.numbers)]
        self.point, self.units = table.point, table.units

    def cells(self, column: str) -> Indexed:
        [table] = self.tables
        stored = table.columns[table.position(column)]
        if column not in self.large or not is_encoded(stored.type):
            return super().cells(column)

        def read(index: int) -> object:
            cell = stored[index].as_py()
            if cell is None:
                raise ScriptError(
                    f"{self.place(index, column)}: there is nothing in it."
                )
            if not (isinstance(cell, bytes) and cell.startswith(NUMPY_FILE)):
                return cell
            with failing_as(f"Could not read the array in {self.place(index, column)}"):
                return np.load(io.BytesIO(cell))

        are_files = not isinstance(read(0), np.ndarray)
        return LazyColumn(
            read, len(stored), np.arange(len(stored)) if are_files else None
        )
