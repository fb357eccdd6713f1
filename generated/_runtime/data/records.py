"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import contextlib
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..backend.files import is_folder, matching, read_bytes, read_range
from ..backend.record_files import features_of, is_zipped, scan_records
from ..backend.team import TEAM
from .examples import Examples
from .streams import Stream, StreamedExamples


def record_values(record: bytes, name: str, where: str, kind: str = "") -> Any:
    features = features_of(record)
    kinds = {key: features[key].WhichOneof("kind") or "" for key in sorted(features)}
    if not kinds.get(name) or not kinds[name].startswith(kind):
        real = ", ".join(f"{key!r} ({kinds[key][:-5] or 'empty'})" for key in kinds)
        wanted = f"{name!r} of {kind}" if kind else repr(name)
        sys.exit(f"{where} has no feature {wanted}; it has {real}.")
    return getattr(features[name], kinds[name]).value


def as_text(values: Any) -> str:
    return ";".join(
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in values
    )


def holds_records(pattern: str) -> bool:
    """A record starts with its length in eight bytes, of which the last four are 0."""
    paths = matching(pattern)
    if not paths or is_folder(paths[0]):
        return False
    start = read_bytes(paths[0], 4096)
    if start.startswith(b"\x1f\x8b"):
        with contextlib.suppress(zlib.error):
            start = zlib.decompressobj(31).decompress(start, 8)
    return start[4:8] == bytes(4)


def read_tfrecord(
    pattern: str, shape: tuple[int, ...], image: str, label: str | None, id: str | None
) -> Examples:
    paths = matching(pattern)
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as `fetch`)
    spool_lock = threading.Lock()  # Windows can't open it a second time

    def index(files: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        for file in files:
            # One of several processes fetches only its own records from a bucket.
            records = scan_records(paths[file], spool, copies_remote=TEAM.size == 1)
            for number, (record, offset) in enumerate(records):
                where = f"{paths[file]}, record {number}"
                if len(record_values(record, image, where, "bytes")) != 1:
                    sys.exit(f"{where}: {image!r} must hold one encoded image.")
                texts = [
                    name and as_text(record_values(record, name, where))
                    for name in (label, id)
                ]
                yield (file, number, offset, len(record)), *texts

    files = range(len(paths))
    is_shared = TEAM.size > 1 and not any(map(is_zipped, paths))
    found = TEAM.divide(index, files) if is_shared else list(index(files))
    if not found:
        sys.exit(f"Found no records at {pattern}.")
    keys, labels, ids = zip(*found, strict=True)

    def fetch(key: Any) -> tuple[bytes, str]:
        file, number, offset, size = key
        where = f"{paths[file]}, record {number}"
        if offset < 0:
            with spool_lock:
                spool.seek(-1 - offset)
                record = spool.read(size)
        else:
            record = read_range(paths[file], offset, size)
        return record_values(record, image, where)[0], where

    y = np.array(labels, object) if label else None
    names = np.array(ids if id else range(len(keys)), object)
    return StreamedExamples(pattern, Stream(np.array(keys), fetch, shape), y, names)
