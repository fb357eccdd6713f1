"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import contextlib
import sys
import tempfile
import threading
import zlib
from typing import Any

import numpy as np

from ..backend.files import is_folder, matching, read_bytes
from ..backend.record_files import features_of, scan_records
from .decoding import Stream, StreamedExamples
from .examples import Examples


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
    keys: list[tuple[int, ...]] = []
    labels, ids = [], []
    for file, path in enumerate(paths):
        for number, (record, offset) in enumerate(scan_records(path, spool)):
            where = f"{path}, record {number}"
            if len(record_values(record, image, where, "bytes")) != 1:
                sys.exit(f"{where}: {image!r} must hold one encoded image.")
            if label:
                labels.append(as_text(record_values(record, label, where)))
            ids.append(as_text(record_values(record, id, where)) if id else len(keys))
            keys.append((file, number, offset, len(record)))
    if not keys:
        sys.exit(f"Found no records at {pattern}.")

    def fetch(key: Any) -> tuple[bytes, str]:
        file, number, offset, size = key
        where = f"{paths[file]}, record {number}"
        if offset < 0:
            with spool_lock:
                spool.seek(-1 - offset)
                record = spool.read(size)
        else:
            with open(paths[file], "rb") as stream:
                stream.seek(offset)
                record = stream.read(size)
        return record_values(record, image, where)[0], where

    x, y = Stream(np.array(keys), fetch, shape), (
        np.array(labels, object) if label else None
    )
    return StreamedExamples(pattern, x, y, np.array(ids, object))
