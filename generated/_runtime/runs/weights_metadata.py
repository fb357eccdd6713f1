"""The part of a run's record that travels inside each of its weights files."""

import json
import zipfile

import h5py

from .record import Record

METADATA_KEYS = (
    "format",
    "params",
    "learned",
    "data",
    "fingerprint",
    "pretrained",
    "fold",
)
METADATA_NAME = "tpugen.json"


def add_weights_metadata(path: str, record: Record) -> None:
    """To a local .keras or .h5 file. Keras passes over it."""
    text = json.dumps({key: record[key] for key in METADATA_KEYS if key in record})
    if path.endswith(".keras"):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo(METADATA_NAME), text)
    else:
        with h5py.File(path, "a") as file:
            file.attrs[METADATA_NAME] = text


def metadata_text(path: str) -> str | bytes | None:
    if path.endswith(".keras"):
        with zipfile.ZipFile(path) as archive:
            has_one = METADATA_NAME in archive.namelist()
            return archive.read(METADATA_NAME) if has_one else None
    with h5py.File(path) as file:
        return str(file.attrs[METADATA_NAME]) if METADATA_NAME in file.attrs else None


def read_weights_metadata(path: str) -> Record:
    """Nothing for a file from elsewhere, or from the first release."""
    return dict(json.loads(metadata_text(path) or "{}"))
