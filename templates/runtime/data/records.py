"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import contextlib
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..backend.files import is_folder, matching, read_bytes, read_range
from ..backend.record_files import features_of, is_zipped, scan_records
from ..backend.team import TEAM
from .examples import Examples, pairs
from .streams import Stream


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


class RecordFiles:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.paths = pattern, matching(pattern)
        self.spool = tempfile.TemporaryFile()  # noqa: SIM115 (kept open)
        self.spool_lock = threading.Lock()  # Windows can't open it a second time

    def index(self, describe: Callable[[bytes, str], Any]) -> tuple[Any, list[Any]]:
        """Each record's key, and what `describe(record, where)` gives for it."""

        def scan(files: Sequence[int]) -> Iterator[tuple[Any, Any]]:
            for file in files:
                # One of several processes fetches only its own records from a bucket.
                path, is_alone = self.paths[file], TEAM.size == 1
                records = scan_records(path, self.spool, copies_remote=is_alone)
                for number, (record, offset) in enumerate(records):
                    key = file, number, offset, len(record)
                    yield key, describe(record, f"{path}, record {number}")

        files = range(len(self.paths))
        is_shared = TEAM.size > 1 and not any(map(is_zipped, self.paths))
        found = TEAM.divide(scan, files) if is_shared else list(scan(files))
        if not found:
            sys.exit(f"Found no records at {self.pattern}.")
        return np.array([key for key, _ in found]), [facts for _, facts in found]

    def record(self, key: Any) -> tuple[bytes, str]:
        file, number, offset, size = key
        where = f"{self.paths[file]}, record {number}"
        if offset >= 0:
            return read_range(self.paths[file], offset, size), where
        with self.spool_lock:
            self.spool.seek(-1 - offset)
            return self.spool.read(size), where


def read_tfrecord(
    pattern: str, shape: tuple[int, ...], image: str, label: str | None, id: str | None
) -> Examples:
    files = RecordFiles(pattern)

    def describe(record: bytes, where: str) -> list[str | None]:
        if len(record_values(record, image, where, "bytes")) != 1:
            sys.exit(f"{where}: {image!r} must hold one encoded image.")
        return [
            name and as_text(record_values(record, name, where)) for name in (label, id)
        ]

    def fetch(key: Any) -> tuple[bytes, str]:
        record, where = files.record(key)
        return record_values(record, image, where)[0], where

    keys, texts = files.index(describe)
    labels, ids = zip(*texts, strict=True)
    y = np.array(labels, object) if label else None
    names = np.array(ids if id else range(len(keys)), object)
    return pairs(pattern, Stream(keys, fetch, shape), y, names)
