"""Counting the rows of shards once, and finding those counts again."""

import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

import numpy as np
import pyarrow as pa

from ..errors import StorageError
from ..io.files import is_local, path_exists, put_text, read_bytes
from ..io.process_group import PROCESSES
from ..loading.fed_examples import COUNTS_FILE
from .formats.base import PLACE_COLUMN, Piece, ShardFormat
from .listing import Shard

FEWEST_PIECE_BYTES, MOST_PIECE_BYTES, MOST_PIECES = 2**16, 2**20, 2**20
FEWEST_PIECE_ROWS = 8
UNCOUNTED_PIECE_BYTES = 2**21  # more, as the start of each must be searched for


def digest_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def piece_bytes(shards: Sequence[Shard], is_counted: bool) -> int:
    """Small pieces mix well, and large ones are quick to fetch."""
    total = sum(shard.size for shard in shards)
    counted = min(max(total // 8192, FEWEST_PIECE_BYTES), MOST_PIECE_BYTES)
    return max(counted if is_counted else UNCOUNTED_PIECE_BYTES, total // MOST_PIECES)


def of_each_shard(
    work: Callable[[int], list[Piece]], count: int, at_once: int
) -> list[Piece]:
    def share(shards: range) -> Iterator[list[Piece]]:
        with futures.ThreadPoolExecutor(at_once) as threads:
            try:
                yield from threads.map(work, shards)
            finally:
                threads.shutdown(cancel_futures=True)

    return [piece for own in PROCESSES.divide(share, range(count)) for piece in own]


def threads_for(format: ShardFormat) -> int:
    """A bucket is mostly waited for."""
    return 4 if is_local(format.shards[0].path) else 32


def uncounted_pieces(format: ShardFormat) -> list[Piece]:
    shards = format.shards
    if format.has_counts:
        return of_each_shard(format.whole_pieces, len(shards), threads_for(format))
    step, pieces = piece_bytes(shards, False), []
    for at, shard in enumerate(shards):
        count = max(round(shard.size / step), 1) if format.can_be_cut(at) else 1
        ends = itertools.pairwise(
            shard.size * part // count for part in range(count + 1)
        )
        pieces += [Piece(at, start, stop, stop - start) for start, stop in ends]
    return pieces


def counted_pieces(
    format: ShardFormat,
    columns: Sequence[str],
    is_held: Callable[[pa.Table], np.ndarray],
) -> list[Piece]:
    """`is_held` says which rows a split holds out, by these columns."""
    step = piece_bytes(format.shards, True)

    def count(whole: Piece) -> Iterator[Piece]:
        starts: list[int] = []
        counts: list[list[int]] = []
        stride = step if format.can_be_cut(whole.shard) else 2**62
        for table in format.read(whole, tuple(columns)):
            places, held = table[PLACE_COLUMN].to_numpy(), is_held(table)
            firsts = np.unique(places // stride, return_index=True)[1]
            for first, own in zip(firsts, np.split(held, firsts[1:]), strict=True):
                if not starts or (
                    counts[-1][0] >= FEWEST_PIECE_ROWS
                    and places[first] // stride != starts[-1] // stride
                ):
                    starts.append(int(places[first]))
                    counts.append([0, 0])
                counts[-1] = [counts[-1][0] + len(own), counts[-1][1] + int(own.sum())]
        if len(counts) == 1:
            yield Piece(*whole[:4], *counts[0])
        elif counts:
            ends = itertools.pairwise([0, *starts[1:], whole.stop])
            for (start, stop), (rows, held_rows) in zip(ends, counts, strict=True):
                yield Piece(whole.shard, start, stop, stop - start, rows, held_rows)

    def count_shard(shard: int) -> list[Piece]:
        return [piece for whole in format.whole_pieces(shard) for piece in count(whole)]

    return of_each_shard(count_shard, len(format.shards), threads_for(format))


class StoredCounts:
    """In this machine's cache, and in a run's folder for the machine that resumes it."""

    def __init__(self, key: str, run_folders: Sequence[str]) -> None:
        self.key, self.run_folders = key, run_folders
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self.cache = os.path.join(caches, "tpugen", "shards", f"{key}.json")

    def find(self) -> list[Piece] | None:
        paths = [os.path.join(folder, COUNTS_FILE) for folder in self.run_folders]
        for path in filter(path_exists, [self.cache, *paths]):
            content = read_bytes(path)
            with contextlib.suppress(
                ValueError, LookupError, TypeError
            ):  # so count again
                stored = json.loads(content)[self.key]
                if stored["checksum"] == digest_of(stored["pieces"]):
                    return [Piece(*piece) for piece in stored["pieces"]]
        return None

    def entry(self, pieces: Sequence[Piece]) -> dict[str, object]:
        return {self.key: {"checksum": digest_of(pieces), "pieces": pieces}}

    def or_else(self, count: Callable[[], list[Piece]]) -> list[Piece]:
        """All processes count together, unless each has the counts."""
        found = self.find()
        if all(PROCESSES.gather(found is not None)):
            return found or []
        pieces = count()
        with contextlib.suppress(
            StorageError
        ):  # a cache that can't be written is no loss
            put_text(self.cache, json.dumps(self.entry(pieces)))
        return pieces
