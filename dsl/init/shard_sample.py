"""Rows from all through some shards, in time and memory that their size does not add to."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from ..templates.runtime.account import telling_once
from ..templates.runtime.errors import ScriptError
from ..templates.runtime.shards.counts import threads_for
from ..templates.runtime.shards.formats.base import Piece, joined_tables
from ..templates.runtime.shards.source import Shards
from ..templates.runtime.sources.tables.columns import Table

_PIECES = 256
_READ_BYTES, _READ_ROWS = 2**28, 2**20
_KEPT_BYTES, _KEPT_ROWS = 2**26, 2**16


def _spread(count: int, most: float) -> np.ndarray:
    """With the first and the last, where sorted shards have their lowest and highest class."""
    return np.linspace(0, count - 1, min(count, max(int(most), 2))).round().astype(int)


class ShardSample:
    def __init__(self, pattern: str, share: float = 1) -> None:
        """`share` makes it smaller."""
        self.shards = shards = Shards(pattern)
        self.names: list[str] = shards.names
        pieces = shards.uncounted
        chosen = [pieces[at] for at in _spread(len(pieces), _PIECES * share)]
        with shards.naming_rows(), ThreadPoolExecutor(min(threads_for(shards.format), 8)) as threads:
            found = list(threads.map(lambda piece: self._rows_of(piece, share / len(chosen)), chosen))
        if not (tables := [table for own, _ in found for table in own]):
            raise ScriptError(f"{pattern} has no rows.")
        self._rows = joined_tables(tables)
        counts = [count for _, count in found if count is not None]
        self.is_counted = shards.format.has_counts or len(counts) == len(pieces)
        if shards.format.has_counts:
            self.count = sum(piece.rows for piece in pieces)
        elif len(counts) == len(chosen):
            self.count = round(sum(counts) * shards.size / sum(piece.size for piece in chosen))
        else:
            self.count = shards.estimate_rows()
        self.is_whole = self.is_counted and self.count == len(self)

    def __len__(self) -> int:
        return len(self._rows)

    def _rows_of(self, piece: Piece, share: float) -> tuple[list[pa.Table], int | None]:
        """Some rows, and how many it has. A long piece is read only at its start, and so not counted."""
        format, tables, count, size = self.shards.format, [], 0, 0
        is_short = format.can_be_cut(piece.shard)
        for table in (reading := format.read(piece, self.names)):
            tables.append(table)
            count, size = count + len(table), size + table.nbytes
            if not is_short and (size > _READ_BYTES * share or count > _READ_ROWS * share):
                break
        if not count:
            return [], 0
        kept = _spread(count, share * min(_KEPT_ROWS, _KEPT_BYTES * count / size))
        if 1 < len(kept) < count:  # even steps might meet only one of the classes that take turns
            inner = np.random.RandomState(piece.shard).choice(count - 2, len(kept) - 2, replace=False)
            kept[1:-1] = np.sort(inner) + 1
        return [joined_tables(tables).take(kept)], count if next(reading, None) is None else None

    def table(self, columns: Sequence[str]) -> Table:
        with self.shards.naming_rows(), telling_once(set(), is_silent=True):
            return self.shards.format.table(self.shards.source, self._rows, columns)

    def summary(self) -> str:
        files = len(self.shards.files)
        count = f"{self.count:,}" if self.is_counted else f"about {float(f'{self.count:.2g}'):,.0f}"
        found = f"{self.shards.source} has {count} rows in {files:,} file{'s' * (files > 1)}."
        return found + f" These guesses come from a sample of {len(self):,}." * (not self.is_whole)
