"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import sys
import tempfile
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
    """A record starts with its length in eight bytes, unless the file is GZIP."""
    paths = matching(pattern)
    if not paths or is_folder(paths[0]):
        return False
    start = read_bytes(paths[0], 8)
    return bool(start.startswith(b"\x1f\x8b") or start[4:] == bytes(4))


def read_tfrecord(
    pattern: str, shape: tuple[int, ...], image: str, label: str | None, id: str | None
) -> Examples:
    paths = matching(pattern)
    spool = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lives as long as `fetch`)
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
        with open(spool.name if offset < 0 else paths[file], "rb") as stream:
            stream.seek(-1 - offset if offset < 0 else offset)
            return record_values(stream.read(size), image, where)[0], where

    x, y = Stream(np.array(keys), fetch, shape), np.array(labels) if label else None
    return StreamedExamples(pattern, x, y, np.array(ids, object))
