"""JAX's checkpoint format: a folder with Orbax's arrays, and one JSON text."""

import glob
import json
import os
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..io.files import download, is_local, list_folder, publish, put_text, read_bytes
from ..io.libraries import library_for
from .identity import checksum_of_values
from .record import Record

STATE_FILE = "state.json"


def orbax_for(job: str) -> ModuleType:
    orbax: ModuleType = library_for(job, "orbax.checkpoint")
    return orbax


def lone_checkpointer(orbax: ModuleType) -> Any:
    """One that waits for no other process of the run."""
    process = orbax.multihost.process_index()
    alone = orbax.options.MultiprocessingOptions(
        primary_host=process, active_processes={process}
    )
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)


def suits_orbax(prefix: str) -> bool:
    """It takes a path for a pattern. Any other checkpoint goes through a scratch folder."""
    path = os.path.abspath(prefix)
    return is_local(prefix) and glob.escape(path) == path


def sealed(state: str) -> str:
    """A JSON object gains a first key, whose value is the checksum of the rest."""
    return f'{{"seal": {zlib.crc32(state[1:].encode())}, {state[1:]}'


def unsealed(text: str) -> Record:
    seal, _, rest = text.partition(", ")
    is_older = seal.startswith('{"checksum": ')  # than the seal
    if not is_older and text != sealed("{" + rest):
        raise ValueError("its state is not that which was saved")
    return dict(json.loads(text))


def write_orbax(prefix: str, state: str, values: Sequence[np.ndarray]) -> None:
    checkpointer = lone_checkpointer(orbax_for("Writing a checkpoint"))
    # Orbax refuses an empty array, so its shape is stored in its place.
    tree = [value if value.size else np.array(value.shape) for value in values]
    empty = [index for index, value in enumerate(values) if not value.size]
    notes = json.dumps({"checksum": checksum_of_values(tree), "empty": empty})
    text = f"{notes[:-1]}, {state[1:]}"
    with tempfile.TemporaryDirectory() as scratch:
        local = prefix if suits_orbax(prefix) else scratch
        try:
            checkpointer.save(os.path.abspath(f"{local}/arrays"), {"values": tree})
        except ValueError as error:  # which is how a full disk reaches us
            raise OSError(str(error)) from None
        # Orbax takes a listing that fails for an empty one, and then writes no index.
        names = list_folder(f"{local}/arrays")
        has_parts = any(name.startswith("ocdbt.") for name in names)
        if has_parts and "manifest.ocdbt" not in names:
            raise OSError("Orbax could not list what it wrote")
        put_text(f"{local}/{STATE_FILE}", sealed(text))
        if local != prefix:
            publish(local, prefix, last=STATE_FILE)


def read_orbax(prefix: str) -> tuple[Record, list[np.ndarray]]:
    orbax = orbax_for(f"Reading {prefix}, which is in Orbax's format,")
    state = unsealed(read_bytes(f"{prefix}/{STATE_FILE}").decode())
    with tempfile.TemporaryDirectory() as scratch:
        arrays = f"{prefix}/arrays"
        if not suits_orbax(prefix):
            download(arrays, Path(arrays := f"{scratch}/arrays"))
        try:
            values = lone_checkpointer(orbax).restore(os.path.abspath(arrays))["values"]
        except Exception as error:  # it wraps some in a bare `Exception`
            raise ValueError(str(error)) from None
    if checksum_of_values(values) != state.pop("checksum"):
        raise ValueError("its arrays are not those that were saved")
    for index in state.pop("empty"):
        values[index] = np.zeros(values[index], "float32")
    return state, values
