"""Parquet shards, whose pieces are their row groups."""

import functools
import re
import urllib.parse
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ...errors import ScriptError, failing_as
from ...io.files import is_local
from ...sources.tables.arrow_cells import PRINTED_TYPES, extension_of, is_text, printed
from ...sources.tables.formats import PARQUET
from ...sources.tables.pandas_indexes import counted_indexes
from ..listing import Shard
from ..ranges import ShardFile, shard_bytes
from .base import PLACE_COLUMN, TABLE_BYTES, TABLE_ROWS, Piece, ShardFormat, with_places

LARGEST_SPAN = 2**25
FOOTERS_KEPT = 64


def read_footer(shard: Shard) -> pyarrow.parquet.FileMetaData:
    """pyarrow would fetch 64 kB, which may be much of a small shard."""
    end = shard_bytes(shard, max(shard.size - 8, 0), shard.size)
    start = shard.size - 8 - int.from_bytes(end[:4], "little")
    if end[4:] != PARQUET or start < 0:
        raise ScriptError(f"{shard.path} is not a Parquet file, or is cut short.")
    with failing_as(f"{shard.path} is damaged in its footer"):
        footer = PARQUET + shard_bytes(shard, start, shard.size - 8) + end
        return pyarrow.parquet.read_metadata(pa.BufferReader(footer))


def span_of(group: pyarrow.parquet.RowGroupMetaData, columns: Sequence[str]) -> range:
    """The bytes of these columns, if they are few and lie close together."""
    starts, sizes = [], []
    for chunk in map(group.column, range(group.num_columns)):
        if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in columns):
            starts.append(chunk.dictionary_page_offset or chunk.data_page_offset)
            sizes.append(chunk.total_compressed_size)
    span = range(starts[0], starts[-1] + sizes[-1]) if starts else range(0)
    return span if len(span) <= min(LARGEST_SPAN, 1.1 * sum(sizes)) else range(0)


def plain_column(
    column: pa.ChunkedArray, field: pa.Field, first: pa.DataType
) -> pa.ChunkedArray:
    """Each shard has a dictionary of its own, and may have offsets of another width. `first` is the first shard's type."""
    if extension_of(field)[0] in PRINTED_TYPES:
        return printed(column, field)
    if pa.types.is_timestamp(column.type) and pa.types.is_timestamp(first):
        return column.cast(
            pa.timestamp(first.unit, column.type.tz)
        )  # or one time would have two texts
    if is_text(column.type):
        return column.cast(pa.string())
    return (
        column.cast(column.type.value_type)
        if pa.types.is_dictionary(column.type)
        else column
    )


def has_whole_items(kind: pa.DataType) -> bool | None:
    """None unless it is a list of numbers."""
    leaf = kind
    while pa.types.is_nested(leaf) and hasattr(leaf, "value_type"):
        leaf = leaf.value_type
    is_numeric = pa.types.is_integer(leaf) or pa.types.is_floating(leaf)
    return bool(pa.types.is_integer(leaf)) if is_numeric and leaf is not kind else None


def partition_of(shard: Shard) -> dict[str, str | None]:
    """Folders such as "year=2024" give a column of text, as they do for a table."""
    found = re.findall(r"(?:^|/)([^/=]+)=([^/]*)(?=/)", shard.path)
    return {
        key: (
            None
            if value == "__HIVE_DEFAULT_PARTITION__"
            else urllib.parse.unquote(value)
        )
        for key, value in found
    }


class ParquetShards(ShardFormat):
    has_counts = True

    def __init__(self, shards: Sequence[Shard]) -> None:
        super().__init__(shards)
        self.footer = functools.lru_cache(FOOTERS_KEPT)(read_footer)
        self.schema = self.footer(shards[0]).schema.to_arrow_schema()
        for name in self.counted_in(shards[0]):
            self.schema = self.schema.append(pa.field(name, pa.int64()))

    def counted_in(self, shard: Shard) -> dict[str, range]:
        footer = self.footer(shard)
        schema = footer.schema.to_arrow_schema().with_metadata(footer.metadata or {})
        return counted_indexes(schema, footer.num_rows)

    def column_names(self) -> list[str]:
        return list(dict.fromkeys([*self.schema.names, *partition_of(self.shards[0])]))

    def whole_pieces(self, shard: int) -> list[Piece]:
        footer = self.footer(self.shards[shard])
        groups = map(footer.row_group, range(footer.num_row_groups))
        return [
            Piece(shard, at, at + 1, group.total_byte_size, group.num_rows)
            for at, group in enumerate(groups)
            if group.num_rows
        ]

    def require_like_the_first(
        self, path: str, schema: pa.Schema, columns: Sequence[str]
    ) -> None:
        for name in columns:
            if name not in schema.names:
                raise ScriptError(
                    f"{path} has no column {name!r}, as {self.shards[0].path} has."
                )
            fields = [own.field(name) for own in (self.schema, schema)]
            if len({has_whole_items(one.type) for one in fields} - {None}) > 1:
                kinds = f"{name!r} holds {fields[1].type}, but {fields[0].type} in {self.shards[0].path}"
                raise ScriptError(
                    f"{path}: {kinds}, so their scales may differ. Store all in one type."
                )
            if fields[0].type != fields[1].type:
                empty = (
                    plain_column(pa.chunked_array([], one.type), one, fields[0].type)
                    for one in fields
                )
                with failing_as(f"{path} differs from {self.shards[0].path}"):
                    pa.concat_tables(
                        [pa.table({name: own}) for own in empty],
                        promote_options="permissive",
                    )

    def read(self, piece: Piece, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Some columns are in no row group: a folder's name, and an index that counts."""
        shard = self.shards[piece.shard]
        counted, folders = self.counted_in(shard), partition_of(shard)
        unstored = counted.keys() | (folders.keys() - self.schema.names)
        for rows in self.read_stored(
            piece, [own for own in columns if own not in unstored]
        ):
            for name in (own for own in columns if own in unstored):
                if index := counted.get(name):
                    cells = pa.array(
                        index.start + index.step * rows[PLACE_COLUMN].to_numpy()
                    )
                else:
                    cells = pa.repeat(pa.scalar(folders[name], pa.string()), len(rows))
                rows = rows.append_column(name, cells)
            yield rows

    def read_stored(self, piece: Piece, columns: Sequence[str]) -> Iterator[pa.Table]:
        shard = self.shards[piece.shard]
        footer = self.footer(shard)
        group = footer.row_group(piece.start)
        row = sum(footer.row_group(at).num_rows for at in range(piece.start))
        end = row + group.num_rows
        if not columns:
            yield with_places(pa.table({}), piece.shard, np.arange(row, end))
            return
        size = int(
            np.clip(TABLE_BYTES * group.num_rows / max(piece.size, 1), 1, TABLE_ROWS)
        )
        span = range(0) if is_local(shard.path) else span_of(group, columns)
        with failing_as(f"{shard.path} is damaged in its rows {row + 1:,} to {end:,}"):
            file = pyarrow.parquet.ParquetFile(
                ShardFile(shard, span),
                metadata=footer,
                buffer_size=TABLE_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            self.look_at_names(file.schema_arrow.names, columns, shard.path)
            self.require_like_the_first(shard.path, file.schema_arrow, columns)
            # Arrow's threads may abort the process at its exit, if they hold Python's files.
            for batch in file.iter_batches(
                size, [piece.start], columns, use_threads=False
            ):
                table = pa.Table.from_batches([batch])
                table.validate(full=True)
                plain = {
                    name: plain_column(
                        table[name], table.field(name), self.schema.field(name).type
                    )
                    for name in columns
                }
                yield with_places(
                    pa.table(plain), piece.shard, np.arange(row, row + len(table))
                )
                row += len(table)
            if row != end:
                raise EOFError("some are missing")
