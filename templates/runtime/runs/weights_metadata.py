"""What each weights file says of itself: whose it is, and its checksum."""

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator

import h5py
import numpy as np

from ..errors import ScriptError
from ..io.files import is_folder, reading
from .checkpoints import checkpoint_prefix, names_checkpoint
from .identity import samples_behind
from .record import Record, read_record

METADATA_KEYS = (
    "format",
    "params",
    "learned",
    "data",
    "fingerprint",
    "init_from",
    "pretrained",
    "fold",
    "step",
    "wiring",
)
METADATA_NAME, CHECKSUM_NAME = "tpugen.json", "tpugen.checksum"


def checksum_of_arrays(file: h5py.File) -> int:
    """Of all that it holds. A .keras file is an archive, which has checksums already."""
    notes = {
        name: str(own) for name, own in file.attrs.items() if name != CHECKSUM_NAME
    }
    total, names = zlib.crc32(json.dumps(notes, sort_keys=True).encode()), list[str]()
    file.visit(names.append)
    for name in sorted(names):
        if isinstance(array := file[name], h5py.Dataset) and array.dtype != object:
            total = zlib.crc32(f"{name}{array.shape}{array.dtype}".encode(), total)
            total = zlib.crc32(np.asarray(array[()]).tobytes(), total)
    return total


def add_weights_metadata(path: str, record: Record) -> None:
    """To a local .keras or .h5 file. Keras passes over it."""
    text = json.dumps({key: record[key] for key in METADATA_KEYS if key in record})
    if path.endswith(".keras"):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo(METADATA_NAME), text)
    else:
        with h5py.File(path, "a") as file:
            file.attrs[METADATA_NAME] = text
            file.attrs[CHECKSUM_NAME] = checksum_of_arrays(file)


def metadata_text(path: str) -> str | bytes | None:
    """It raises a ValueError where the file is not as it was saved."""
    damage = ValueError("it is damaged, as its checksum shows")
    if path.endswith(".keras"):
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise damage
            has_one = METADATA_NAME in archive.namelist()
            return archive.read(METADATA_NAME) if has_one else None
    with h5py.File(path) as file:
        stated = file.attrs.get(CHECKSUM_NAME)
        if stated is not None and stated != checksum_of_arrays(file):
            raise damage
        return str(file.attrs[METADATA_NAME]) if METADATA_NAME in file.attrs else None


def read_weights_metadata(path: str) -> Record:
    """Nothing for a file from elsewhere, or from the first release."""
    return dict(json.loads(metadata_text(path) or "{}"))


def with_all_rows(own: Record, folder: str) -> Record:
    """A file's record, with the larger samples that its run's folder has."""
    with contextlib.suppress(ScriptError):  # the file stands without it
        beside = read_record(folder) if "sample" in own.get("data", {}) else {}
        if "trained_rows" in beside and beside["trained_rows"].startswith(
            own["data"]["sample"]
        ):
            keys = beside.keys() & {"trained_rows", "trained_views"}
            return own | {key: beside[key] for key in keys}
    return own


def record_of_weights(path: str) -> Record:
    """Their own, or else that of the run that they lie in, or that `path` is."""
    if not names_checkpoint(path):
        if is_folder(path):
            return read_record(path)
        with reading(path) as local:
            if local.endswith((".keras", ".h5")) and (
                own := read_weights_metadata(local)
            ):
                return with_all_rows(own, os.path.dirname(path))
    return read_record(
        os.path.dirname(checkpoint_prefix(path)).removesuffix("checkpoints")
    )


def records_behind(record: Record) -> Iterator[Record]:
    """It, and those of the runs that it began from, as far as they are still there."""
    samples, seen = samples_behind(record), set[str]()
    while True:
        yield record
        if not (path := (record.get("init_from") or {}).get("path")) or path in seen:
            return
        seen.add(path)
        try:
            record = record_of_weights(path)
        except ScriptError:
            return
        is_plain = "trained_on" in record
        if not (is_plain or record.get("data", {}).get("sample") in samples):
            return  # as it is another run's by now


def all_samples_behind(record: Record) -> list[str]:
    """With the larger ones that those runs' folders have."""
    larger = (own.get("trained_rows") for own in records_behind(record))
    return [*samples_behind(record), *filter(None, larger)]
