"""One source of a feed: its sample, its lanes, and its rows as examples."""

import abc
import contextlib
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np
import pyarrow as pa

from ..account import tell, telling_once
from ..errors import ScriptError
from ..examples.examples import Examples
from ..examples.streams import Stream
from ..fields.collection import Fields
from ..io.process_group import PROCESSES
from ..loading.reading import read_fields
from .counts import threads_for
from .formats.base import joined_tables
from .lanes import Bookmark, Deal, Deck, Lane
from .listing import QUICKLY_READ_BYTES
from .seating import FEWEST_LANES
from .source import ShardDeck, Shards, side_of

SAMPLE_STRETCHES = FEWEST_LANES  # so each host samples what its lanes will read first
SAMPLE_BYTES, SAMPLE_OF_ROWS = 2**26, 2**16
SAMPLE_OF_FILES = 2**13  # of rows that must be decoded
HELD_OUT_SAMPLE = 2**10
PROBED_ROWS = 16


class Supply(abc.ABC):
    source: str
    identity: str
    sample: Examples  # as it was read, with no labels encoded
    row_bytes: int

    @abc.abstractmethod
    def deck(self, counts: bool = False) -> Deck: ...

    @abc.abstractmethod
    def count(self, exactly: bool = False) -> int: ...

    @abc.abstractmethod
    def examples(self, rows: pa.Table) -> Examples:
        """With their labels encoded, and checked."""

    def naming_rows(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()


def checked_part(examples: Examples, fields: Fields) -> Examples:
    """The fields' other checks only tell, which they did of the sample."""
    examples.is_a_part = True
    fields.encode(examples)
    for name, values in (examples.inputs | examples.targets).items():
        is_a_photo = isinstance(values, Stream) and values.decoder
        if getattr(field := fields.all[name], "limit", None) and not is_a_photo:
            field.check(examples.of(name))
        field.check_later(field.view(examples))
    return examples


def power_of_two_above(number: float) -> int:
    return 1 << int(number).bit_length()


class ShardSupply(Supply):
    """With no seed it is held out or new, and has a small sample of its first rows."""

    def __init__(
        self,
        shards: Shards,
        fields: Fields,
        seed: Sequence[int] | None,
        *,
        counts: bool = False,
        targets: Literal["needed", "optional", "unread"] = "needed",
        weights: str | None = None,
        is_held: bool = False,
    ) -> None:
        self.shards, self.fields, self.seed = shards, fields, seed
        self.counts, self.is_held, self.weights = counts, is_held, weights
        self.source, self.identity = (
            shards.source,
            f"{shards.identity} {shards.holdout} {is_held}",
        )
        self.decks: dict[bool, ShardDeck] = {}
        self.is_new, shards.run_folders = targets == "unread", fields.run_folders
        self.rows = shards.rows(self.sampled)
        # New rows are only probed here, and told of as they are predicted.
        silence = telling_once(set(), is_silent=True)
        with shards.naming_rows(), silence if self.is_new else contextlib.nullcontext():
            self.sample = read_fields(self.rows, fields, targets, weights)
        shards.id = self.rows.id
        if self.sample.ids is None:
            self.sample.ids = shards.place_ids(self.rows.stored)
        self.targets: Literal["needed", "unread"] = (
            "needed" if self.sample.targets else "unread"
        )
        del self.rows

    def deck(self, counts: bool = False) -> ShardDeck:
        if (counts := counts or self.counts) not in self.decks:
            self.decks[counts] = ShardDeck(
                self.shards, self.columns, self.is_held, counts
            )
        return self.decks[counts]

    def count(self, exactly: bool = False) -> int:
        if (deck := self.deck(exactly)).is_counted:
            return int(deck.weights.sum())
        return self.estimate

    @functools.cached_property
    def estimate(self) -> int:
        held = self.shards.holdout.fraction if self.shards.holdout else 0
        share = held if self.is_held else 1 - held
        return int(float(f"{self.shards.estimate_rows() * share:.2g}"))

    def tables(self) -> Iterator[pa.Table]:
        """Every row, in the order of the files."""
        shards, columns = self.shards, list(
            dict.fromkeys([*self.columns, *self.shards.split_columns])
        )
        for shard in range(len(shards.files)):
            for piece in shards.format.whole_pieces(shard):
                yield from filter(len, side_of(shards, piece, columns, self.is_held))

    def sampled(self, columns: Sequence[str]) -> pa.Table:
        self.columns = columns
        if self.is_new:
            if (first := next(self.tables(), None)) is None:
                raise ScriptError(f"{self.source} has no rows.")
            self.row_bytes = power_of_two_above(first.nbytes / len(first))
            return first[:PROBED_ROWS]
        deal = Deal(self.deck(), self.seed)
        total = int(deal.deck.weights.sum())
        # A split's held-out rows lie far apart, and finding many would read much of large data.
        is_sparse = self.is_held and self.shards.size > QUICKLY_READ_BYTES

        def first_rows(stretch: int, count: int) -> list[pa.Table]:
            low, high = (
                total * at // SAMPLE_STRETCHES for at in (stretch, stretch + 1)
            )
            windows = Lane(deal, low, high, count).windows_of_epoch(Bookmark())
            # A copy, or all that was read beside these rows would be kept and sent.
            return [
                rows.take(np.arange(len(rows)))
                for _, rows in itertools.islice(windows, 1)
            ]

        def probe(turns: range) -> Iterator[pa.Table]:
            found = (
                rows
                for at in range(SAMPLE_STRETCHES)
                for rows in first_rows(at, 1 if is_sparse else PROBED_ROWS)
            )
            return itertools.islice(found, int(0 in turns))

        def share(stretches: range) -> list[pa.Table]:
            with futures.ThreadPoolExecutor(threads_for(self.shards.format)) as threads:
                found = threads.map(
                    functools.partial(first_rows, count=count), stretches
                )
                return list(itertools.chain(*found))

        if not (probed := PROCESSES.divide(probe, range(PROCESSES.size))):
            raise ScriptError(f"{self.source} has no rows.")
        self.row_bytes = power_of_two_above(probed[0].nbytes / len(probed[0]))
        most = (
            HELD_OUT_SAMPLE
            if self.seed is None
            else SAMPLE_OF_FILES if self.rows.large else SAMPLE_OF_ROWS
        )
        count = max(min(most, SAMPLE_BYTES // self.row_bytes) // SAMPLE_STRETCHES, 1)
        sample = joined_tables(
            probed if is_sparse else PROCESSES.divide(share, range(SAMPLE_STRETCHES))
        )
        if not (deal.deck.is_counted and len(sample) == total):
            what = (
                "what is told of its held-out rows"
                if self.seed is None
                else "what is learned or told of it"
            )
            tell(f"{self.source}: {what} comes from a sample of {len(sample):,} rows.")
        return sample

    def unencoded(self, rows: pa.Table) -> Examples:
        part = self.shards.rows(lambda _: rows)
        part.is_a_part = True
        return read_fields(part, self.fields, self.targets, self.weights)

    def examples(self, rows: pa.Table) -> Examples:
        return checked_part(self.unencoded(rows), self.fields)

    def naming_rows(self) -> AbstractContextManager[object]:
        return self.shards.naming_rows()
