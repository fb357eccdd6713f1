"""The part of a run's record that travels inside each of its weights files."""

import json
import zipfile

import h5py

from ..record import Record

PASSPORT_KEYS = (
    "format",
    "params",
    "learned",
    "data",
    "fingerprint",
    "pretrained",
    "fold",
)
PASSPORT_NAME = "tpugen.json"


def add_passport(path: str, record: Record) -> None:
    """To a local .keras or .h5 file. Keras passes over it."""
    text = json.dumps({key: record[key] for key in PASSPORT_KEYS if key in record})
    if path.endswith(".keras"):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(zipfile.ZipInfo(PASSPORT_NAME), text)
    else:
        with h5py.File(path, "a") as file:
            file.attrs[PASSPORT_NAME] = text


def read_passport(path: str) -> Record:
    """Nothing for a file from elsewhere, or from the first release."""
    if path.endswith(".keras"):
        with zipfile.ZipFile(path) as archive:
            has_one = PASSPORT_NAME in archive.namelist()
            text = archive.read(PASSPORT_NAME) if has_one else "{}"
    else:
        with h5py.File(path) as file:
            text = file.attrs.get(PASSPORT_NAME, "{}")
    return dict(json.loads(text))
