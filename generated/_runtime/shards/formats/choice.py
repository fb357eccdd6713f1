"""Telling the shards' format, by the content of the first."""

import contextlib
import itertools
import os
import re
from collections.abc import Sequence
from typing import NoReturn

import pyarrow as pa

from ...errors import ScriptError
from ...sources.tables.formats import PARQUET
from ...sources.tfrecord_format import starts_with_a_record
from ..listing import Shard, shards_there
from ..ranges import ShardFile, shard_bytes
from .base import ShardFormat
from .json_lines import JsonShards
from .parquet import ParquetShards
from .sequential import SEARCHED_BYTES, packing_of, unpacking
from .tar import TAR_BLOCK, TarShards
from .tfrecord import RecordShards

MOST_ENDINGS = 8  # with more, they tell nothing of formats
MOST_BLANK_SHARDS = 64


def unpacked_start(shard: Shard) -> tuple[bytes, str | None]:
    start = shard_bytes(shard, 0, TAR_BLOCK)
    # A tar file starts with a name, which may look like zlib's mark.
    if packing := None if start[257:262] == b"ustar" else packing_of(start):
        with contextlib.suppress(OSError, pa.ArrowException):
            start = unpacking(ShardFile(shard), packing, SEARCHED_BYTES).read(TAR_BLOCK)
    return start, packing


def format_of(shards: Sequence[Shard]) -> ShardFormat | None:
    """A tar or packed file with no rows still has a size, and tells nothing."""
    starts = map(
        unpacked_start,
        itertools.islice((own for own in shards if own.size), MOST_BLANK_SHARDS),
    )
    start, packing = next(
        (own for own in starts if own[0].strip(b"\0\r\n")), (b"", None)
    )
    if start.startswith(PARQUET) and not packing:
        return ParquetShards(shards)
    if starts_with_a_record(start):
        return RecordShards(shards, packing)
    if start[257:262] == b"ustar":
        return TarShards(shards, packing)
    return (
        JsonShards(shards, packing)
        if re.match(rb"(\xef\xbb\xbf)?\s*\{", start)
        else None
    )


def refuse_format(pattern: str, shards: Sequence[Shard]) -> NoReturn:
    if not (first := next((shard for shard in shards if shard.size), None)):
        raise ScriptError(f"Every file of {pattern} is empty.")
    problem = f"{first.path} is not a Parquet, JSON Lines, TFRecord or tar file"
    start = f"it starts with {str(shard_bytes(first, 0, 16))[1:]}"
    raise ScriptError(f"{problem}, or is damaged: {start}. {JsonShards.row_rule}")


def require_one_format(pattern: str, shards: Sequence[Shard]) -> None:
    """By one file of each ending. A stray file of another is named when it is read."""
    by_ending = {
        re.sub(r"\d", "", os.path.splitext(own.path)[1]): own
        for own in reversed(shards)
    }
    if 1 < len(by_ending) <= MOST_ENDINGS:
        formats = ((format_of([own]), own.path) for own in by_ending.values())
        paths = sorted(
            {type(format): path for format, path in formats if format}.values()
        )
        if len(paths) > 1:
            raise ScriptError(
                f"{paths[0]} and {paths[1]} differ in format: narrow {pattern}, or join the two with `mix`."
            )


def holds_shards(given: object) -> bool:
    """Whether it is a path whose first file has one of those formats."""
    if not isinstance(given, str):
        return False
    return format_of(shards_there(given)) is not None
