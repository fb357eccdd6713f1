"""Shards in each format, written by other libraries than ours, and a spec that tells its rows by their numbers."""

import gzip
import io
import json
import struct
import tarfile
from pathlib import Path

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.parquet
from PIL import Image

from tests.specs import spec

FORMATS = ["parquet", "jsonl", "jsonl.gz", "jsonl.zst", "tfrecord", "tfrecord.gz", "tar", "tar.gz"]
NUMBERED = 'input row = array("row", shape=(1,)); output y = label("label", classes=10)'


def encoded(pixels, format="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def part(number, content):
    """Of a protocol buffer."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], str | bytes):
        return part(1, b"".join(part(1, one.encode() if isinstance(one, str) else one) for one in values))
    if isinstance(values[0], float):
        return part(2, part(1, np.array(values, "<f4").tobytes()))
    return part(3, part(1, b"".join(map(varint, values))))


def record(row):
    def checked(content):
        crc = google_crc32c.value(content)
        return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    entries = (part(1, name.encode()) + part(2, feature(value)) for name, value in row.items() if value is not None)
    example = part(1, b"".join(part(1, entry) for entry in entries))
    return checked(struct.pack("<Q", len(example))) + checked(example)


def tar_of(rows, first=0, prefix="", format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for number, row in enumerate(rows, first):
            for ending, value in ((name, value) for name, value in row.items() if value is not None):
                content = value if isinstance(value, bytes) else str(value).encode()
                member = tarfile.TarInfo(f"{prefix}{number:06}.{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def write_shard(path, rows, first=0, group=50):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        return pyarrow.parquet.write_table(
            pa.Table.from_pylist(rows), path, row_group_size=group, write_page_checksum=True
        )
    if ".tar" in path.suffixes:
        content = tar_of(rows, first)
    elif ".jsonl" in path.suffixes:
        content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    else:
        content = b"".join(map(record, rows))
    packers = {".gz": gzip.compress, ".zst": lambda plain: pa.compress(plain, "zstd", asbytes=True)}
    path.write_bytes(packers.get(path.suffix, bytes)(content))


def write_shards(stem, ending, rows, sizes, **options):
    starts = np.cumsum([0, *sizes])
    assert starts[-1] == len(rows)
    for at, first in enumerate(starts[:-1]):
        write_shard(f"{stem}-{at:03}.{ending}", rows[first : starts[at + 1]], first, **options)
    return f"{stem}-*.{ending}"


def numbered_rows(count, first=0, ballast=0):
    """Sorted by class. `ballast` is how many letters each has besides."""
    dice = np.random.RandomState(first)
    return [
        {"row": [first + at], "label": 10 * at // count, "ballast": dice.bytes(ballast // 2).hex()}
        for at in range(count)
    ]


def numbered_spec(source, more="batch = 32", train="length = 2 epochs", top=NUMBERED, **sections):
    model = "Rescaling(0.001); Dense(8); BatchNormalization(); Dropout(0.1); Dense(10)"
    return spec(top, dataset=f"source = {source}; {more}", train=train, **{"model": model} | sections)


def rows_of_steps(batches, first, end, places=None):
    """The rows' numbers, as they go to the devices."""
    places = np.arange(batches.size) if places is None else places
    return np.array([arrays[0][:, 0] for arrays in batches.recipe().stream(first, end, places)], int)
