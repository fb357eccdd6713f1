"""What every format of shard does.

Rows travel in Arrow tables, still encoded. Each has two more columns for its place.
"""

import abc
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...account import tell
from ...errors import ScriptError, failing_as
from ...names import fold, id_column_among
from ...sources.tables.columns import Table
from ...sources.tables.parquet import ParquetTable, StoredColumns
from ..listing import Shard

SHARD_COLUMN, PLACE_COLUMN = "__shard__", "__place__"
TABLE_BYTES, TABLE_ROWS = 2**20, 4096  # the most that is read at a time
UNCOUNTED = -1


class Piece(NamedTuple):
    """The least of a shard that can be read by itself: a row group, or a range of bytes."""

    shard: int
    start: int
    stop: int
    size: int  # in bytes
    rows: int = UNCOUNTED
    held: int = 0  # how many of its rows a split holds out


def with_places(
    table: pa.Table, shard: int, places: Sequence[int] | np.ndarray
) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    shards = np.full(len(places), shard, "int32")
    return pa.table(
        columns | {SHARD_COLUMN: shards, PLACE_COLUMN: np.array(places, "int64")}
    )


def joined_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """A column has no type where it is empty, and may hold floats where it has a gap."""
    with failing_as("The shards differ in the types of their columns"):
        return pa.concat_tables(tables, promote_options="permissive")


class ShardFormat(abc.ABC):
    default_id: str | None = None
    row_rule = ""  # what to say where none is found
    has_counts = False  # whether a shard says how many rows its pieces have

    def __init__(self, shards: Sequence[Shard]) -> None:
        self.shards = shards
        self.first_names: set[str] = set()  # of the columns, once they are known
        self.lacks_ids = False

    def look_at_names(
        self, names: Collection[str], columns: Sequence[str], place: str
    ) -> None:
        """For those of a later row or shard, which may have some that the first one lacks."""
        if not (
            new := {fold(name): name for name in names if name not in self.first_names}
        ):
            return
        for column in columns:
            if column not in names and fold(column) in new:
                problem = f"{place} has {new[fold(column)]!r} where the first shard has {column!r}"
                raise ScriptError(f"{problem}: spell it alike in all.")
        if self.lacks_ids and id_column_among(new):
            self.lacks_ids = False
            tell(
                f"Warning: {place} has ids, but the first shard has none, so every row is named by its place."
            )

    @abc.abstractmethod
    def column_names(self) -> list[str]:
        """By the first shard."""

    @abc.abstractmethod
    def whole_pieces(self, shard: int) -> list[Piece]:
        """Those that need no search for a row's start."""

    @abc.abstractmethod
    def read(self, piece: Piece, columns: Sequence[str]) -> Iterator[pa.Table]: ...

    def can_be_cut(self, shard: int) -> bool:
        """Whether reading can start at any row, whose place is then its first byte."""
        return False

    def read_soon(self, piece: Piece) -> None:  # noqa: B027
        """A bucket may be asked for it already."""

    def estimate_rows(self, piece: Piece) -> float:
        """For each of its bytes."""
        return piece.rows / piece.size

    def row_names(self, rows: pa.Table) -> list[str]:
        """As messages have them, after the word "row"."""
        places = zip(
            rows[SHARD_COLUMN].to_pylist(), rows[PLACE_COLUMN].to_pylist(), strict=True
        )
        return [self.row_name(shard, place) for shard, place in places]

    def row_name(self, shard: int, place: int) -> str:
        return f"{place + 1} of {self.shards[shard].path}"

    def with_row_numbers(self, message: str) -> str:
        """Where finding them takes more reading, only an error is worth it."""
        return message

    def typed_column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        return rows[name]

    def table(self, source: str, rows: pa.Table, columns: Sequence[str]) -> Table:
        """For the fields to read."""
        stored = StoredColumns(source, columns, rows.select)
        stored.update(enumerate(self.typed_column(rows, name) for name in columns))
        return ParquetTable(
            source,
            list(columns),
            columns=stored,
            rows=np.array(self.row_names(rows), object),
            typed={},
            is_a_sheet=False,
            types=[column.type for column in stored.values()],
        )
