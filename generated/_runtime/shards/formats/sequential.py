"""Formats whose rows lie end to end, in a file that may be compressed."""

import abc
import contextlib
import io
import itertools
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ...errors import ScriptError
from ...io.files import is_local
from ...sources.tfrecord_format import is_packed
from ..listing import Shard
from ..ranges import FETCHED, ShardFile, shard_bytes
from .base import TABLE_BYTES, TABLE_ROWS, UNCOUNTED, Piece, ShardFormat, with_places

PACKED_ENDINGS = {".gz": "gzip", ".tgz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
ZSTD = b"\x28\xb5\x2f\xfd"
SEARCHED_BYTES = 2**14  # at a time, for the start of a row
LARGEST_FETCH = 2**25
ROWS_FOR_NAMES = 1000


class StoredRow(NamedTuple):
    start: int  # its first byte, counted from where reading began
    size: int
    cells: Mapping[str, object]


def packing_of(start: bytes) -> str | None:
    """Arrow's gzip reads zlib too."""
    return "zstd" if start.startswith(ZSTD) else "gzip" if is_packed(start) else None


def unpacking(
    file: io.RawIOBase, packing: str | None, buffer: int = TABLE_BYTES
) -> IO[bytes]:
    buffered = io.BufferedReader(file, buffer)
    if not packing:
        return buffered
    return io.BufferedReader(pa.CompressedInputStream(buffered, packing), 2**16)


def binary_column(cells: Sequence[bytes]) -> pa.Array:
    """`pa.array` would copy them several times as it grows, while all other threads wait."""
    offsets = np.cumsum([0, *map(len, cells)], dtype="int64")
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
    return pa.Array.from_buffers(pa.large_binary(), len(cells), buffers)


class SequentialFormat(ShardFormat):
    """A row's place is its first byte, once the file is unpacked."""

    title: str

    def __init__(self, shards: Sequence[Shard], packing: str | None) -> None:
        super().__init__(shards)
        # A TFRecord file's name seldom tells, so those are taken to be like the first.
        self.packing = None if self.named_packing(0) else packing

    @abc.abstractmethod
    def rows_in(
        self,
        file: IO[bytes],
        columns: Sequence[str] | None,
        first: int,
        ends_file: bool,
    ) -> Iterator[StoredRow]:
        """With None, every column. It raises EOFError where it meets anything but a whole row.

        `first` is the byte of the shard at which `file` starts.
        """

    @abc.abstractmethod
    def search_row(self, file: IO[bytes]) -> int | None:
        """The start of a row at or soon after the file's position, which is not 0."""

    def names_in(self, row: StoredRow) -> Sequence[str]:
        return list(row.cells)

    def as_column(self, cells: list[object]) -> pa.Array:
        files = [cell for cell in cells if isinstance(cell, bytes)]
        if len(files) < len(cells):
            return pa.array(cells, pa.large_binary())
        return binary_column(files)

    def named_packing(self, shard: int) -> str | None:
        return PACKED_ENDINGS.get(os.path.splitext(self.shards[shard].path)[1].lower())

    def can_be_cut(self, shard: int) -> bool:
        return not (self.packing or self.named_packing(shard))

    def whole_pieces(self, shard: int) -> list[Piece]:
        size = self.shards[shard].size
        return [Piece(shard, 0, size, size)]

    def opened(
        self, file: ShardFile, shard: int, buffer: int = TABLE_BYTES
    ) -> IO[bytes]:
        return unpacking(file, self.packing or self.named_packing(shard), buffer)

    def row_start(self, shard: Shard, near: int) -> int:
        """Two pieces that meet at a byte both go by this, so each row is in one of them."""
        if not 0 < near < shard.size:
            return near
        (file := io.BufferedReader(ShardFile(shard), SEARCHED_BYTES)).seek(near)
        with contextlib.suppress(EOFError):  # the piece before it then meets the damage
            return self.search_row(file) or shard.size
        return shard.size

    def read_soon(self, piece: Piece) -> None:
        shard = self.shards[piece.shard]
        is_small = 0 < piece.size <= LARGEST_FETCH and piece.rows != UNCOUNTED
        if is_small and self.can_be_cut(piece.shard) and not is_local(shard.path):
            FETCHED.begin(shard, piece.start, piece.stop)

    def stored_rows(
        self, piece: Piece, columns: Sequence[str] | None, buffer: int = TABLE_BYTES
    ) -> Iterator[StoredRow]:
        shard, start, stop = self.shards[piece.shard], piece.start, piece.stop
        if piece.rows == UNCOUNTED:
            start, stop = self.row_start(shard, start), self.row_start(shard, stop)
        is_whole = (start, stop) == (0, shard.size)
        if not is_whole and start >= stop:
            return
        reached = start
        try:
            if is_whole and (
                piece.rows == UNCOUNTED or not self.can_be_cut(piece.shard)
            ):
                file = self.opened(ShardFile(shard), piece.shard, buffer)
            else:
                file = io.BytesIO(shard_bytes(shard, start, stop))
            for row in self.rows_in(file, columns, start, stop == shard.size):
                reached = start + row.start + row.size
                yield StoredRow(start + row.start, row.size, row.cells)
        except (EOFError, OSError, zlib.error, pa.ArrowException) as error:
            unpacked = (
                "" if self.can_be_cut(piece.shard) else " of its unpacked content"
            )
            problem = f"{shard.path} is not {self.title}, or is damaged or cut short"
            raise ScriptError(f"{problem} after byte {reached}{unpacked}.") from error

    def column_names(self) -> list[str]:
        """A row may leave out what it has no value for."""
        names: dict[str, None] = {}
        for shard in range(len(self.shards)):
            rows = self.stored_rows(self.whole_pieces(shard)[0], None, SEARCHED_BYTES)
            for number, row in enumerate(itertools.islice(rows, ROWS_FOR_NAMES)):
                names |= dict.fromkeys(self.names_in(row))
                if number and row.start > 4 * SEARCHED_BYTES:
                    break
            if names:
                break
        return list(names)

    def read(self, piece: Piece, columns: Sequence[str]) -> Iterator[pa.Table]:
        def table_of(rows: list[StoredRow]) -> pa.Table:
            cells = {
                name: self.as_column([row.cells[name] for row in rows])
                for name in rows[0].cells
            }
            return with_places(
                pa.table(cells), piece.shard, [row.start for row in rows]
            )

        rows: list[StoredRow] = []
        for row in self.stored_rows(piece, columns):
            rows.append(row)
            if len(rows) == TABLE_ROWS or row.start - rows[0].start > TABLE_BYTES:
                yield table_of(rows)
                rows = []
        if rows:
            yield table_of(rows)

    def estimate_rows(self, piece: Piece) -> float:
        """By the start of its shard."""
        file, count = ShardFile(self.shards[piece.shard]), 0
        with contextlib.suppress(EOFError, OSError):  # which reading it will name
            for _ in self.rows_in(
                self.opened(file, piece.shard, SEARCHED_BYTES), (), 0, True
            ):
                count += 1
                if file.position > 4 * TABLE_BYTES:
                    break
        return count / max(file.position, 1)

    def row_name(self, shard: int, place: int) -> str:
        return f"at byte {place} of {self.shards[shard].path}"

    def number_at(self, shard: int, place: int) -> int:
        rows = self.stored_rows(self.whole_pieces(shard)[0], ())
        return next(number for number, row in enumerate(rows, 1) if row.start >= place)

    def with_row_numbers(self, message: str) -> str:
        for shard, own in enumerate(self.shards):
            if own.path in message and (
                found := re.search(
                    rf"row at byte (\d+) of {re.escape(own.path)}", message
                )
            ):
                with contextlib.suppress(ScriptError):
                    number = self.number_at(shard, int(found[1]))
                    return message.replace(found[0], f"row {number} of {own.path}")
        return message
