"""The source `shards`: its files, its pieces, and its rows as examples."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ..account import telling_once
from ..errors import ScriptError, StorageError
from ..io.process_group import PROCESSES
from ..names import id_column_among
from .counts import StoredCounts, counted_pieces, digest_of, uncounted_pieces
from .formats.base import PLACE_COLUMN, SHARD_COLUMN, Piece
from .formats.choice import format_of, refuse_format, require_one_format
from .holdout import Holdout, scrambled, text_keys
from .lanes import Deck
from .listing import QUICKLY_READ_BYTES, list_shards
from .shard_rows import ShardRows


class Shards:
    def __init__(self, pattern: str, id: str | None = None) -> None:
        self.source, self.files = pattern, list_shards(pattern)
        if not (format := format_of(self.files)):
            refuse_format(pattern, self.files)
        require_one_format(pattern, self.files)
        self.format = format
        self.size = sum(shard.size for shard in self.files)
        self.names = format.column_names()
        if not self.names:
            raise ScriptError(
                f"{pattern} has no rows with named columns. {format.row_rule}".strip()
            )
        self.id = id or format.default_id or id_column_among(self.names)
        format.first_names, format.lacks_ids = set(self.names), not self.id
        self.holdout: Holdout | None = None
        self.run_folders: Sequence[str] = ()  # that may hold its counts
        self.entries: dict[str, object] = {}  # for those
        # Those in different folders may have one name, as Parquet's partitions do.
        paths = [shard.path.rpartition("://")[2] for shard in self.files]
        home = os.path.commonpath(map(os.path.dirname, map(os.path.abspath, paths)))
        self.file_names = [os.path.relpath(path, home) for path in paths]
        # It stays the same when the files are moved or copied.
        self.identity = digest_of(self.file_names, [shard.size for shard in self.files])

    def rows(self, fetch: Callable[[Sequence[str]], pa.Table]) -> ShardRows:
        return ShardRows(self.source, self.format, self.names, self.id, fetch)

    @property
    def split_columns(self) -> list[str]:
        column = self.holdout and self.holdout.column
        return [self.rows(pa.table).name_of(column)] if column else []

    @functools.cached_property
    def file_keys(self) -> np.ndarray:
        return scrambled(text_keys(self.file_names))

    def place_ids(self, rows: pa.Table) -> np.ndarray:
        places = zip(
            rows[SHARD_COLUMN].to_pylist(), rows[PLACE_COLUMN].to_pylist(), strict=True
        )
        return np.array(
            [f"{self.file_names[shard]}:{place}" for shard, place in places], object
        )

    def is_held(self, rows: pa.Table) -> np.ndarray:
        if not self.holdout:
            return np.zeros(len(rows), bool)
        if columns := self.split_columns:
            with telling_once(set(), is_silent=True):
                keys = text_keys(
                    self.format.table(self.source, rows, columns).texts(columns[0])
                )
        else:
            keys = self.file_keys[rows[SHARD_COLUMN].to_numpy()] + rows[
                PLACE_COLUMN
            ].to_numpy().astype("uint64")
        return self.holdout.holds(keys)

    def stored(self, kind: str, find: Callable[[], list[Piece]]) -> list[Piece]:
        """A bucket's hashes outlast a move to another folder, as dates do not."""
        stamps = [shard.stamp if shard.is_hashed else shard[:3] for shard in self.files]
        store = StoredCounts(
            digest_of(kind, self.identity, stamps, repr(self.holdout)), self.run_folders
        )
        pieces = store.or_else(find)
        self.entries |= store.entry(pieces)
        return pieces

    @property
    def is_quickly_counted(self) -> bool:
        return self.size <= QUICKLY_READ_BYTES or (
            self.format.has_counts and not self.holdout
        )

    @functools.cached_property
    def counted(self) -> list[Piece]:
        def count() -> list[Piece]:
            if self.format.has_counts and not self.holdout:
                return uncounted_pieces(self.format)
            if not self.is_quickly_counted:
                print(
                    f"Counting the rows of {self.source}, {self.size / 1e9:,.1f} GB. That is done once."
                )
            with self.naming_rows():
                return counted_pieces(self.format, self.split_columns, self.is_held)

        return self.stored("counted", count)

    @functools.cached_property
    def uncounted(self) -> list[Piece]:
        if self.format.has_counts:
            return self.stored("footers", lambda: uncounted_pieces(self.format))
        return uncounted_pieces(self.format)

    def estimate_rows(self) -> int:
        """One process works it out, and it is kept, so that a run's epochs never change."""

        def estimate(pieces: range) -> Iterator[Piece]:
            for _ in pieces:
                first = max(
                    self.uncounted, key=lambda piece: self.files[piece.shard].size
                )
                size = sum(piece.size for piece in self.uncounted)
                yield Piece(
                    0, 0, 0, size, round(size * self.format.estimate_rows(first))
                )

        return self.stored("estimate", lambda: PROCESSES.divide(estimate, range(1)))[
            0
        ].rows

    @contextlib.contextmanager
    def naming_rows(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except ScriptError as error:
            raise ScriptError(self.format.with_row_numbers(str(error))) from error


class ShardDeck(Deck):
    """With a split, the rows of one side."""

    def __init__(
        self, shards: Shards, columns: Sequence[str], is_held: bool, counts: bool
    ) -> None:
        self.shards, self.source, self.is_held = shards, shards.source, is_held
        self.columns = list(dict.fromkeys([*columns, *shards.split_columns]))
        self.is_counted = counts or shards.is_quickly_counted
        self.pieces = shards.counted if self.is_counted else shards.uncounted
        self.weights = np.array(
            [self.weight_of(piece) for piece in self.pieces], "int64"
        )
        if not self.weights.any():
            side = ("training ", "held-out ")[is_held] if shards.holdout else ""
            raise ScriptError(f"{self.source} has no {side}rows.")

    def weight_of(self, piece: Piece) -> int:
        if not self.is_counted:
            return piece.size
        return piece.held if self.is_held else piece.rows - piece.held

    def read_soon(self, piece: int) -> None:
        self.shards.format.read_soon(self.pieces[piece])

    def read(self, piece: int) -> Iterator[pa.Table]:
        count = 0
        for rows in side_of(
            self.shards, self.pieces[piece], self.columns, self.is_held
        ):
            count += len(rows)
            if self.is_counted and count > self.weights[piece]:
                break
            yield rows
        if self.is_counted and count != self.weights[piece]:
            path = self.shards.files[self.pieces[piece].shard].path
            raise ScriptError(
                f"{path} has changed since its rows were counted. Run this again."
            )


def side_of(
    shards: Shards, piece: Piece, columns: Sequence[str], is_held: bool
) -> Iterator[pa.Table]:
    with shards.naming_rows():
        for rows in shards.format.read(piece, columns):
            yield (
                rows.filter(shards.is_held(rows) == is_held) if shards.holdout else rows
            )
