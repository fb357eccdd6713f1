"""The examples of `shards` and of `mix`. In memory they are only a sample."""

import functools
import itertools
import mmap
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Literal

import numpy as np
import pyarrow as pa

from ..errors import failing_as
from ..examples.examples import Examples
from ..fields.collection import Fields
from ..loading.fed_examples import FedExamples, Feeder, FeedOrder
from ..runs.record import Record
from ..runs.shard_list import Listing
from .counts import digest_of
from .feed import LaneFeed
from .formats.base import joined_tables
from .holdout import Holdout
from .lanes import Bookmark, Deal, Deck, Lane
from .listing import stamps_of
from .source import Shards
from .supply import ShardSupply, Supply

PART_BYTES, PART_ROWS = 2**24, 2**14  # that are predicted at once


class ShardFeeder(Feeder):
    def __init__(
        self, supplies: Sequence[Supply], shares: Sequence[float] = (1,)
    ) -> None:
        self.supplies, self.shares, self.is_mixed = supplies, shares, len(supplies) > 1
        self.of_shards = [own for own in supplies if isinstance(own, ShardSupply)]
        self.copy: Examples | None = None

    @functools.cached_property
    def stamps(self) -> list[str]:
        return stamps_of(
            [shard for own in self.of_shards for shard in own.shards.files]
        )

    @property
    def listings(self) -> list[Listing]:
        stamps = iter(self.stamps)
        return [
            {
                name: [shard.size, next(stamps)]
                for name, shard in zip(
                    own.shards.file_names, own.shards.files, strict=True
                )
            }
            for own in self.of_shards
        ]

    def behind(self, sample: Examples) -> FedExamples:
        sample.identity = zlib.crc32(
            " ".join(supply.identity for supply in self.supplies).encode()
        )
        return FedExamples(**vars(sample), feeder=self)

    def count(self, exactly: bool = False) -> int:
        return sum(supply.count(exactly) for supply in self.supplies)

    @property
    def is_counted(self) -> bool:
        return all(supply.deck().is_counted for supply in self.supplies)

    def feed(self, order: FeedOrder) -> LaneFeed:
        return LaneFeed(self.supplies, self.shares, order)

    def facts(self, sample: Examples) -> Record:
        files = [shard for supply in self.of_shards for shard in supply.shards.files]
        return {
            "sample_rows": len(sample),
            "rows": self.count() if self.is_counted else None,
            "files": len(files),
            "bytes": sum(shard.size for shard in files),
            "stamps": digest_of(self.stamps),
        }

    def counts(self) -> dict[str, object]:
        return {
            key: entry
            for own in self.of_shards
            for key, entry in own.shards.entries.items()
        }

    def parts(self, row_bytes: int = 0) -> Iterator[Examples]:
        [supply] = self.of_shards
        size = max(min(PART_BYTES // (supply.row_bytes + row_bytes), PART_ROWS), 1)
        deal = Deal(InOrder(supply), None)
        for start, rows in Lane(deal, 0, 1, size).windows_of_epoch(Bookmark()):
            yield self.with_ids(supply.examples(rows.combine_chunks()), rows, start.row)

    def with_ids(self, examples: Examples, rows: pa.Table, first: int) -> Examples:
        """Where they have none, a split's rows go by their places, and others count from 0."""
        if examples.ids is None:
            shards = self.of_shards[0].shards
            examples.ids = (
                shards.place_ids(rows)
                if shards.holdout
                else np.arange(first, first + len(rows))
            )
        return examples

    def naming_rows(self) -> AbstractContextManager[object]:
        return self.supplies[0].naming_rows()

    def whole(self) -> Examples:
        if self.copy is None:
            [supply] = self.of_shards
            with self.naming_rows():
                rows = on_disk(supply.tables(), supply.source)
                self.copy = self.with_ids(
                    supply.fields.encode(supply.unencoded(rows)), rows, 0
                )
        return self.copy


class InOrder(Deck):
    """All of a source as one piece."""

    is_counted, weights = False, np.ones(1, int)

    def __init__(self, supply: ShardSupply) -> None:
        self.supply, self.source = supply, supply.source

    def read(self, piece: int) -> Iterator[pa.Table]:
        return self.supply.tables()


def on_disk(tables: Iterator[pa.Table], source: str) -> pa.Table:
    """In a nameless file, of which only what is in use needs memory."""
    with (
        failing_as(
            f"Could not copy {source}", "Set TMPDIR to a folder with room for it."
        ),
        tempfile.TemporaryFile() as file,
    ):
        ends = [0]
        for table in tables:
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            ends.append(file.tell())
        file.flush()
        whole = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return joined_tables(
        [
            pa.ipc.open_stream(whole[start:end]).read_all()
            for start, end in itertools.pairwise(ends)
        ]
    )


def read_shards(
    shards: Shards,
    fields: Fields,
    targets: Literal["needed", "optional", "unread"] = "needed",
    *,
    seed: int | None = None,
    counts: bool = False,
    weights: str | None = None,
    is_held: bool = False,
) -> FedExamples:
    """Training's have a `seed`, for their sample. `counts` says that epochs must be exact."""
    seeds = None if seed is None else [seed, 0]
    supply = ShardSupply(
        shards,
        fields,
        seeds,
        counts=counts,
        targets=targets,
        weights=weights,
        is_held=is_held,
    )
    supply.sample.is_a_part = seed is None
    with supply.naming_rows():
        return ShardFeeder([supply]).behind(fields.encode(supply.sample))


def split_shards(
    shards: Shards,
    fields: Fields,
    fraction: float,
    by: str | None = None,
    split_seed: int = 0,
    *,
    seed: int,
    counts: bool = False,
    weights: str | None = None,
) -> tuple[FedExamples, FedExamples]:
    shards.holdout = Holdout(fraction, by or shards.id, split_seed)
    training = read_shards(shards, fields, seed=seed, counts=counts, weights=weights)
    return training, read_shards(shards, fields, counts=counts, is_held=True)
