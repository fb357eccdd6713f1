"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import io
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from .examples import Examples
from .images import Stream, decode_image


def record_values(
    record: bytes, name: str, where: str, kinds: str = "bytes int64 float"
) -> Any:
    features = tf.train.Example.FromString(record).features.feature
    found = {
        key: str(each.WhichOneof("kind")).removesuffix("_list")
        for key, each in features.items()
    }
    if found.get(name, "") not in kinds.split():
        real = ", ".join(f"{key!r} ({kind})" for key, kind in sorted(found.items()))
        raise SystemExit(
            f"{where} has no feature {name!r} of {kinds.replace(' ', ' or ')}; it has {real}."
        )
    return getattr(features[name], f"{found[name]}_list").value


def as_text(values: Any) -> str:
    return ";".join(
        each.decode(errors="replace") if isinstance(each, bytes) else str(each)
        for each in values
    )


def scan_records(path: str, spool: Any) -> Iterator[tuple[bytes, int]]:
    """Each record and its offset, which is negative for one that was copied to `spool`."""
    with tf.io.gfile.GFile(path, "rb") as file:
        zipped = file.read(3) == b"\x1f\x8b\x08"
    offset = 0
    try:
        for record in tf.data.TFRecordDataset(
            path, "GZIP" if zipped else ""
        ).as_numpy_iterator():
            if zipped or "://" in path:  # neither can seek cheaply
                yield record, -1 - spool.tell()
                spool.write(record)
            else:
                yield record, offset + 12  # after the length and its checksum
            offset += len(record) + 16
    except tf.errors.OpError:
        raise SystemExit(
            f"{path} is not a TFRecord file, or is damaged at byte {offset}."
        ) from None
    spool.flush()


def holds_records(pattern: str) -> bool:
    """A record starts with its length in eight bytes, unless the file is GZIP."""
    paths = (
        [pattern] if tf.io.gfile.exists(pattern) else sorted(tf.io.gfile.glob(pattern))
    )
    if not paths or tf.io.gfile.isdir(paths[0]):
        return False
    with tf.io.gfile.GFile(paths[0], "rb") as file:
        start = file.read(8)
    return bool(start.startswith(b"\x1f\x8b") or start[4:] == bytes(4))


def read_tfrecord(
    pattern: str, shape: tuple[int, ...], image: str, label: str | None, id: str | None
) -> Examples:
    paths = (
        [pattern] if tf.io.gfile.exists(pattern) else sorted(tf.io.gfile.glob(pattern))
    )
    spool = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lives as long as `read`)
    keys: list[tuple[int, ...]] = []
    labels, ids = [], []
    for file, path in enumerate(paths):
        for number, (record, offset) in enumerate(scan_records(path, spool)):
            where = f"{path}, record {number}"
            if len(record_values(record, image, where, "bytes")) != 1:
                raise SystemExit(f"{where}: {image!r} must hold one encoded image.")
            if label:
                labels.append(as_text(record_values(record, label, where)))
            ids.append(as_text(record_values(record, id, where)) if id else len(keys))
            keys.append((file, number, offset, len(record)))
    if not keys:
        raise SystemExit(f"Found no records at {pattern}.")

    def read(key: Any) -> Any:
        file, number, offset, size = key
        where = f"{paths[file]}, record {number}"
        with open(spool.name if offset < 0 else paths[file], "rb") as stream:
            stream.seek(-1 - offset if offset < 0 else offset)
            encoded = record_values(stream.read(size), image, where)[0]
        return decode_image(io.BytesIO(encoded), where, shape)

    y = np.array(labels) if label else None
    return Examples(pattern, Stream(np.array(keys), read), y, np.array(ids, object))
