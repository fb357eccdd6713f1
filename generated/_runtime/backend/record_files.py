"""The TFRecord format."""

import sys
from collections.abc import Iterator
from typing import IO, Any

import tensorflow as tf

from .files import read_bytes


def features_of(record: bytes) -> Any:
    return tf.train.Example.FromString(record).features.feature


def scan_records(path: str, spool: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each record and its offset, which is negative if it was copied to `spool`."""
    zipped = read_bytes(path, 3) == b"\x1f\x8b\x08"
    records, offset = tf.data.TFRecordDataset(path, "GZIP" if zipped else ""), 0
    try:
        for record in records.as_numpy_iterator():
            if zipped or "://" in path:  # neither can seek cheaply
                yield record, -1 - spool.tell()
                spool.write(record)
            else:
                yield record, offset + 12  # after the length and its checksum
            offset += len(record) + 16
        spool.flush()
    except tf.errors.OpError:
        sys.exit(f"{path} is not a TFRecord file, or is damaged at byte {offset}.")
    except OSError as error:
        advice = "set TMPDIR to a folder with room for it"
        sys.exit(f"Could not unpack {path} ({error.strerror}): {advice}.")
