"""JAX's checkpoint format: a folder with Orbax's arrays, and one JSON text."""

import bisect
import functools
import glob
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..io.files import download, is_local, list_folder, publish, put_text, read_bytes
from ..io.libraries import library_for
from .identity import checksum_of_values
from .record import Record

STATE_FILE = "state.json"
GROUP_BYTES = 2**31  # of arrays that are written or read together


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


def arrays_folder(prefix: str, group: int) -> str:
    return f"{prefix}/arrays-{group + 1}" if group else f"{prefix}/arrays"


def write_group(folder: str, values: Sequence[np.ndarray]) -> Record:
    """Gives what reading them needs."""
    checkpointer = lone_checkpointer(orbax_for("Writing a checkpoint"))
    # Orbax refuses an empty array, so its shape is stored in its place.
    tree = [value if value.size else np.array(value.shape) for value in values]
    empty = [index for index, value in enumerate(values) if not value.size]
    with tempfile.TemporaryDirectory() as scratch:
        local = folder if suits_orbax(folder) else f"{scratch}/arrays"
        try:
            checkpointer.save(os.path.abspath(local), {"values": tree})
        except ValueError as error:  # which is how a full disk reaches us
            raise OSError(str(error)) from None
        # Orbax takes a listing that fails for an empty one, and then writes no index.
        names = list_folder(local)
        has_parts = any(name.startswith("ocdbt.") for name in names)
        if has_parts and "manifest.ocdbt" not in names:
            raise OSError("Orbax could not list what it wrote")
        if local != folder:
            publish(local, folder, last="manifest.ocdbt")
    return {"checksum": checksum_of_values(tree), "empty": empty}


def up_to_a_group(values: Iterator[np.ndarray]) -> list[np.ndarray]:
    group, size = [], 0
    for value in values:
        group.append(value)
        if (size := size + value.nbytes) >= GROUP_BYTES:
            break
    return group


def write_orbax(prefix: str, state: str, values: Iterable[np.ndarray]) -> None:
    remaining, groups, start = iter(values), list[Record](), 0
    while group := up_to_a_group(remaining):
        notes = write_group(arrays_folder(prefix, len(groups)), group)
        groups.append(notes | {"start": start})
        start += len(group)
        group.clear()  # before the next is gathered
    text = json.dumps({"groups": groups} if groups[1:] else notes)
    put_text(f"{prefix}/{STATE_FILE}", sealed(f"{text[:-1]}, {state[1:]}"))


def read_group(prefix: str, group: int, notes: Record) -> list[np.ndarray]:
    orbax = orbax_for(f"Reading {prefix}, which is in Orbax's format,")
    with tempfile.TemporaryDirectory() as scratch:
        arrays = arrays_folder(prefix, group)
        if not suits_orbax(prefix):
            download(arrays, Path(arrays := f"{scratch}/arrays"))
        try:
            values = lone_checkpointer(orbax).restore(os.path.abspath(arrays))["values"]
        except Exception as error:  # it wraps some in a bare `Exception`
            raise ValueError(str(error)) from None
    if checksum_of_values(values) != notes["checksum"]:
        raise ValueError("its arrays are not those that were saved")
    for index in notes["empty"]:
        values[index] = np.zeros(values[index], "float32")
    return list(values)


class StoredGroups:
    """A large checkpoint's arrays. All are checked at once, and then read again as needed."""

    def __init__(self, prefix: str, groups: Sequence[Record], count: int) -> None:
        self.starts, self.count = [notes["start"] for notes in groups], count
        self.read = functools.lru_cache(1)(
            lambda at: read_group(prefix, at, groups[at])
        )
        for at, notes in enumerate(groups):
            read_group(prefix, at, notes)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> np.ndarray:
        group = bisect.bisect_right(self.starts, index) - 1
        return np.asarray(self.read(group)[index - self.starts[group]])


def read_orbax(prefix: str) -> tuple[Record, list[np.ndarray] | StoredGroups]:
    state = unsealed(read_bytes(f"{prefix}/{STATE_FILE}").decode())
    if "groups" in state:
        return state, StoredGroups(prefix, state["groups"], state["count"])
    return state, read_group(prefix, 0, state)
