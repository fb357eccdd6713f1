"""Lanes. Each reads its own stretch of an epoch's pieces, and shuffles a window at a time.

A lane's rows follow from the seed alone, so it does not matter which host runs it.
"""

import abc
import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent import futures
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import ScriptError
from .formats.base import joined_tables

GOLDEN_SHARE = (5**0.5 - 1) / 2  # its multiples spread evenly between 0 and 1
PIECES_AHEAD = 4
LARGE_CELL_BYTES = 2**15
MOST_EMPTY_EPOCHS = 100


class Deck(abc.ABC):
    """A source's pieces, which each epoch deals out anew."""

    source: str
    weights: np.ndarray  # each piece's rows or, if they were not counted, its bytes
    is_counted: bool

    @abc.abstractmethod
    def read(self, piece: int) -> Iterator[pa.Table]: ...

    def read_soon(self, piece: int) -> None:  # noqa: B027
        """A bucket may be asked for it already."""

    def finished(self, window: pa.Table) -> pa.Table:
        """The rows that a lane gives for these. Only where it is not counted may their number differ."""
        return window


class Cut(NamedTuple):
    """A lane's part of a piece, in the units of the piece's weight."""

    piece: int
    low: int
    high: int
    dropped: tuple[int, ...] = ()  # rows among those, which this epoch leaves out


class Bookmark(NamedTuple):
    """Where a window starts."""

    row: int = 0  # how many the lane gave before it
    epoch: int = 0
    cut: int = 0
    skip: int = 0  # how many of that cut's rows lie before it


class Deal:
    """The order of the pieces in each epoch. With no seed it is their own."""

    def __init__(self, deck: Deck, seed: Sequence[int] | None) -> None:
        self.deck, self.seed = deck, seed
        self.order = functools.lru_cache(4)(self.work_out)

    def work_out(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The pieces, and the sum of the weights before each and after the last."""
        pieces = np.flatnonzero(self.deck.weights)
        if self.seed is not None:
            # NumPy promises never to change what this generator draws.
            pieces = np.random.RandomState([*self.seed, epoch]).permutation(pieces)
        return pieces, np.append(0, self.deck.weights[pieces].cumsum())

    def dropped(self, epoch: int, low: int, high: int, count: int) -> list[int]:
        """One from each of so many equal parts, so that sorted rows lose no whole class."""
        if self.seed is None or not count:
            return list(range(high - count, high))
        ends = low + np.arange(count + 1) * (high - low) // count
        dice = np.random.RandomState([*self.seed, epoch, *divmod(low, 2**32), count])
        return list(map(int, dice.randint(ends[:-1], ends[1:], dtype="int64")))

    def cuts(self, epoch: int, low: int, high: int, spare: int) -> list[Cut]:
        pieces, sums = self.order(epoch)
        dropped: dict[int, tuple[int, ...]] = {}
        for row in self.dropped(epoch, low, high, spare):
            at = int(sums.searchsorted(row, "right")) - 1
            dropped[at] = (*dropped.get(at, ()), row - int(sums[at]))
        first, end = sums.searchsorted(low, "right") - 1, sums.searchsorted(high)
        cuts = [
            Cut(
                int(pieces[at]),
                int(max(low - sums[at], 0)),
                int(min(high, sums[at + 1]) - sums[at]),
                dropped.get(at, ()),
            )
            for at in range(first, end if low < high else 0)
        ]
        # To start inside a piece is slow. Left until last, it is read as its neighbour reads it.
        return [*cuts[1:], cuts[0]] if cuts and cuts[0].low else cuts


def rows_between(
    tables: Iterator[pa.Table], low: int, high: int | None
) -> Iterator[pa.Table]:
    position = 0
    for table in tables:
        yield table[max(low - position, 0) : None if high is None else high - position]
        position += len(table)
        if high is not None and position >= high:
            return


def without_rows(
    tables: Iterator[pa.Table], dropped: Sequence[int]
) -> Iterator[pa.Table]:
    position = 0
    for table in tables:
        places = np.arange(position, position := position + len(table))
        kept = np.isin(places, dropped, invert=True)
        yield table if kept.all() else table.filter(kept)


def share_of_rows(
    tables: Iterator[pa.Table], low: float, high: float
) -> Iterator[pa.Table]:
    """Where no one knows how many there are, rows from all through the piece."""
    position = 0
    for table in tables:
        marks = (
            np.arange(position, position := position + len(table)) * GOLDEN_SHARE % 1
        )
        yield table.filter((low <= marks) & (marks < high))


def in_order(rows: pa.Table, order: np.ndarray) -> pa.Table:
    """Large cells are pointed to, and not copied."""

    def ordered(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if column.nbytes < LARGE_CELL_BYTES * len(column):
            return column.take(order)
        cells = [
            chunk.slice(at, 1) for chunk in column.chunks for at in range(len(chunk))
        ]
        return pa.chunked_array([cells[at] for at in order.tolist()], column.type)

    return pa.table(list(map(ordered, rows.columns)), schema=rows.schema)


class Lane:
    """It has the stretch from `low` to `high` of each epoch, in the units of the weights.

    It leaves out `spare` of those rows, which are its part of a dropped last batch.
    """

    def __init__(
        self, deal: Deal, low: int, high: int, window: int, spare: int = 0
    ) -> None:
        self.deal, self.deck = deal, deal.deck
        self.low, self.high, self.window, self.spare = low, high, window, spare
        # Of the windows that were read last. A checkpoint holds the one for its step.
        self.bookmarks: collections.deque[Bookmark] = collections.deque(maxlen=256)

    def bookmark_for(self, row: int) -> Bookmark:
        if not self.deck.is_counted:
            return max(
                (mark for mark in self.bookmarks.copy() if mark.row <= row),
                default=Bookmark(),
            )
        epoch, taken = divmod(row, self.high - self.low - self.spare)
        skip = taken - taken % self.window
        for at, cut in enumerate(
            self.deal.cuts(epoch, self.low, self.high, self.spare)
        ):
            if skip < (count := cut.high - cut.low - len(cut.dropped)):
                return Bookmark(row - taken % self.window, epoch, at, skip)
            skip -= count
        raise AssertionError("a lane's cuts hold all of its rows")

    def rows_of(self, cut: Cut, skip: int) -> Iterator[pa.Table]:
        tables, weight = self.deck.read(cut.piece), self.deck.weights[cut.piece]
        if self.deck.is_counted:
            end = None if cut.high == weight else cut.high - len(cut.dropped)
            kept = without_rows(tables, cut.dropped) if cut.dropped else tables
            return rows_between(kept, cut.low + skip, end)
        if cut.high - cut.low < weight:
            tables = share_of_rows(tables, cut.low / weight, cut.high / weight)
        return rows_between(tables, skip, None)

    def windows_of_epoch(self, start: Bookmark) -> Iterator[tuple[Bookmark, pa.Table]]:
        """From that one on, in the order of reading."""
        cuts = self.deal.cuts(start.epoch, self.low, self.high, self.spare)
        held: list[pa.Table] = []
        room, taken = self.window, start.skip
        for at in range(start.cut, len(cuts)):
            for coming in cuts[at + 1 : at + PIECES_AHEAD]:
                self.deck.read_soon(coming.piece)
            for table in self.rows_of(cuts[at], taken):
                while len(table):
                    held.append(some := table[:room])
                    table, room, taken = (
                        table[len(some) :],
                        room - len(some),
                        taken + len(some),
                    )
                    if not room:
                        rows = self.deck.finished(joined_tables(held))
                        yield start, rows
                        start = Bookmark(start.row + len(rows), start.epoch, at, taken)
                        held, room = [], self.window
            taken = 0
        if held:
            yield start, self.deck.finished(joined_tables(held))

    def windows(self, row: int) -> Iterator[pa.Table]:
        """Endless and shuffled, from that row of the lane on."""
        start, empty = self.bookmark_for(row), 0
        for epoch in itertools.count(start.epoch):
            reached = start.row
            for mark, rows in self.windows_of_epoch(start):
                self.bookmarks.append(mark)
                reached, order = mark.row + len(rows), np.arange(len(rows))
                if self.deal.seed is not None:
                    place = [*divmod(self.low, 2**32), *divmod(mark.row, 2**32)]
                    np.random.RandomState([*self.deal.seed, *place]).shuffle(order)
                if reached > row:
                    yield in_order(rows, order[max(row - mark.row, 0) :])
            if (empty := 0 if reached > start.row else empty + 1) > MOST_EMPTY_EPOCHS:
                problem = (
                    f"{self.deck.source} has too few rows to be read without counts"
                )
                raise ScriptError(f"{problem}: state `length` in epochs.")
            start = Bookmark(reached, epoch + 1)


class LaneReader:
    """Reads the next window while this one is used, but none from the row `end` on."""

    def __init__(
        self, lane: Lane, row: int, end: float, threads: futures.Executor
    ) -> None:
        self.windows, self.threads, self.left = lane.windows(row), threads, end - row
        self.rows, self.taken = pa.table({}), 0
        self.ask()

    def ask(self) -> None:
        if self.left > 0:
            self.coming = self.threads.submit(self.windows.__next__)

    def take(self, count: int) -> Iterator[pa.Table]:
        while count:
            if self.taken == len(self.rows):
                self.rows, self.taken = self.coming.result(), 0
                self.left -= len(self.rows)
                self.ask()
            some = self.rows.slice(self.taken, count)
            count, self.taken = count - len(some), self.taken + len(some)
            yield some
