"""Batches from lanes: reading this host's rows, and decoding them ahead of the step."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from concurrent import futures
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..account import telling_once
from ..errors import ScriptError
from ..io.files import is_local
from ..io.process_group import PROCESSES
from ..io.threads import BATCHES_AHEAD, in_threads
from ..loading.fed_examples import Convert, Feed, FeedOrder
from .formats.base import joined_tables
from .lanes import Bookmark, Deal, Lane, LaneReader
from .seating import (
    FEWEST_LANES,
    PADDING,
    OneSource,
    Seating,
    SeveralSources,
    lane_edges,
)
from .supply import Supply

WINDOW_BYTES, WINDOW_ROWS = 2**23, 2**10  # of one of `FEWEST_LANES` lanes or more
# A source of a mix that is this small has one lane, so that it starts again only when all is used.
SMALL_SOURCE_BYTES, SMALL_SOURCE_ROWS = 2**25, 2**10
JOB_BYTES, JOB_ROWS = (
    2**23,
    2**12,
)  # that a thread decodes at once, unless a batch is more
DECODED_AHEAD_BYTES = 2**30
LANE_THREADS = 16  # which mostly wait for a bucket
# A disk's would only take turns at Python's lock.
LOCAL_LANE_THREADS = min(max(BATCHES_AHEAD // 2, 1), LANE_THREADS)


class StepRows(NamedTuple):
    """This host's rows of a few steps."""

    steps: np.ndarray
    tables: dict[int, pa.Table]  # by source
    seats: dict[int, np.ndarray]  # of each table's rows, among all of the job's


class SourceLanes(NamedTuple):
    edges: np.ndarray  # of their places in a batch
    lanes: list[Lane]


class LaneFeed(Feed):
    """Make one for each size of batch. `weights` are the sources' shares."""

    def __init__(
        self, supplies: Sequence[Supply], weights: Sequence[float], order: FeedOrder
    ) -> None:
        self.supplies, self.order, self.weights = supplies, order, weights
        self.told: set[str] = set()
        self.seating: Seating = (
            SeveralSources(order.size, weights)
            if supplies[1:]
            else OneSource(order.size, order.per_epoch, order.count)
        )
        self.sources = [self.lanes_of(source) for source in range(len(supplies))]

    def lanes_of(self, source: int) -> SourceLanes:
        supply, order, is_mixed = (
            self.supplies[source],
            self.order,
            len(self.supplies) > 1,
        )
        deck = supply.deck(order.is_exact)
        total = int(deck.weights.sum())
        is_small = (
            total <= SMALL_SOURCE_ROWS or total * supply.row_bytes <= SMALL_SOURCE_BYTES
        )
        is_whole = is_mixed and deck.is_counted and is_small
        edges = lane_edges(
            order.size, is_whole or (order.seed is None and not order.is_exact)
        )
        shares = self.seating.filled(source, self.seating.period, edges)
        ends, spares = shares.cumsum(), np.zeros_like(shares)
        if (
            is_mixed or not deck.is_counted
        ):  # each lane that is used has something to read
            used = (shares > 0).cumsum()
            ends = np.round(ends / ends[-1] * (total - used[-1])).astype(int) + used
        else:
            spares = np.diff(ends * (total - ends[-1]) // ends[-1], prepend=0)
            ends += spares.cumsum()
        room = (
            max(FEWEST_LANES // len(shares), 1)
            * self.weights[source]
            / sum(self.weights)
        )
        window = (
            total
            if is_whole
            else math.ceil(room * min(WINDOW_BYTES / supply.row_bytes, WINDOW_ROWS))
        )
        deal = Deal(deck, None if order.seed is None else [order.seed, source])
        stretches = zip(
            itertools.pairwise([0, *ends.tolist()]), spares.tolist(), strict=True
        )
        return SourceLanes(
            edges, [Lane(deal, *stretch, window, spare) for stretch, spare in stretches]
        )

    def bookmarks(self, step: int) -> list[list[int]]:
        """Counted lanes need none. A lane that several hosts run is listed by each."""
        if all(own.lanes[0].deck.is_counted for own in self.sources):
            return []
        found = [
            [source, at, *lane.bookmark_for(int(row))]
            for source, (edges, lanes) in enumerate(self.sources)
            for at, (lane, row) in enumerate(
                zip(lanes, self.seating.filled(source, step, edges), strict=True)
            )
            if lane.bookmarks and not lane.deck.is_counted
        ]
        return [mark for own in PROCESSES.gather(found) for mark in own]

    def restore(self, bookmarks: Sequence[Sequence[int]]) -> None:
        for source, at, *mark in bookmarks:
            self.sources[source].lanes[at].bookmarks.append(Bookmark(*mark))

    def readers(
        self, first: int, end: int | None, is_own: np.ndarray, threads: futures.Executor
    ) -> Iterator[tuple[int, slice, LaneReader]]:
        """For each lane that has a place on this host: its source, and its places."""
        for source, (edges, lanes) in enumerate(self.sources):
            starts = self.seating.filled(source, first, edges).tolist()
            ends = (
                [math.inf] * len(lanes)
                if end is None
                else self.seating.filled(source, end, edges).tolist()
            )
            for at, lane in enumerate(lanes):
                places = slice(edges[at], edges[at + 1])
                if is_own[places].any() and lane.low < lane.high:
                    yield source, places, LaneReader(
                        lane, starts[at], ends[at], threads
                    )

    def jobs(
        self, first: int, end: int | None, places: np.ndarray, length: int
    ) -> Iterator[StepRows]:
        is_own = np.isin(np.arange(self.order.size), places)
        are_local = all(is_local(supply.source) for supply in self.supplies)
        threads = futures.ThreadPoolExecutor(
            LOCAL_LANE_THREADS if are_local else LANE_THREADS
        )
        try:
            readers = list(self.readers(first, end, is_own, threads))
            while end is None or first < end:
                epoch_end = first + self.order.per_epoch - first % self.order.per_epoch
                steps = np.arange(
                    first, first := min(first + length, epoch_end, end or epoch_end)
                )
                yield self.job_of(steps, is_own, readers)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def job_of(
        self,
        steps: np.ndarray,
        is_own: np.ndarray,
        readers: list[tuple[int, slice, LaneReader]],
    ) -> StepRows:
        turns = self.seating.sources_at(steps)
        numbers = np.full(turns.shape, PADDING)
        numbers[:, is_own] = np.arange(len(steps) * is_own.sum()).reshape(
            len(steps), -1
        )
        job = StepRows(steps, {}, {})
        for source, group in itertools.groupby(readers, lambda reader: reader[0]):
            tables: list[pa.Table] = []
            seats = []
            for _, places, reader in group:
                seats.append(numbers[:, places][turns[:, places] == source])
                tables += reader.take(len(seats[-1]))
            if (kept := (own := np.concatenate(seats)) != PADDING).any():
                rows = joined_tables(tables)
                job.tables[source], job.seats[source] = (
                    rows if kept.all() else rows.filter(kept)
                ), own[kept]
        return job

    def decoded(
        self,
        job: StepRows,
        places: np.ndarray,
        convert: Convert,
        filler: list[np.ndarray],
    ) -> list[np.ndarray]:
        """Each array has an axis for the steps, and one for this host's places."""
        steps, seated = np.repeat(job.steps, len(places)), np.tile(
            places, len(job.steps)
        )
        # Padding has a weight of 0, but BatchNorm sees it, so it is a real row.
        arrays = [np.empty((len(steps), *one.shape[1:]), one.dtype) for one in filler]
        is_padding = self.seating.sources_at(job.steps)[:, places].ravel() == PADDING
        for array, one in zip(arrays, filler, strict=True):
            array[is_padding] = one[seated[is_padding] % len(one)]
        for source, rows in job.tables.items():
            supply, seats = self.supplies[source], job.seats[source]
            with telling_once(self.told), supply.naming_rows():
                parts = convert(supply.examples(rows), steps[seats], seated[seats])
            is_in_place = np.array_equal(seats, np.arange(len(steps)))
            for at, (array, part) in enumerate(zip(arrays, parts, strict=True)):
                if is_in_place and (part.shape, part.dtype) == (
                    array.shape,
                    array.dtype,
                ):
                    arrays[at] = part
                    continue
                array[seats] = part
                if part.dtype != array.dtype and not np.allclose(
                    array[seats], part, rtol=1e-6, atol=0, equal_nan=True
                ):
                    problem = f"{supply.source} has rows of {part.dtype}, where its sample had {array.dtype}"
                    raise ScriptError(f"{problem}: store all in one type.")
        return [array.reshape(len(job.steps), -1, *array.shape[1:]) for array in arrays]

    def batches(
        self,
        first: int,
        end: int | None,
        places: np.ndarray,
        convert: Convert,
        filler: list[np.ndarray],
    ) -> Iterator[list[np.ndarray]]:
        row_bytes = sum(one[0].nbytes for one in filler) + max(
            supply.row_bytes for supply in self.supplies
        )
        length = max(min(JOB_BYTES // row_bytes, JOB_ROWS) // len(places), 1)
        ahead = np.clip(
            DECODED_AHEAD_BYTES // (length * len(places) * row_bytes),
            2,
            BATCHES_AHEAD + 1,
        )
        decode = functools.partial(
            self.decoded, places=places, convert=convert, filler=filler
        )
        for arrays in in_threads(
            decode, self.jobs(first, end, places, length), int(ahead)
        ):
            yield from map(list, zip(*arrays, strict=True))
