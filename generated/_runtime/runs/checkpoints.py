"""A folder of checkpoints, in either backend's format."""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..io.files import PARTIAL_FILE, list_folder, path_exists, remove_path
from .orbax_checkpoints import STATE_FILE, StoredGroups, read_orbax, write_orbax
from .record import Record
from .tensorflow_checkpoints import list_for_tensorflow, read_bundle, write_bundle

# A checkpoint's folder or files, whole or half written. A user's copy has another name.
CHECKPOINT_PART = re.compile(
    r"ckpt-([1-9]\d*)(\.(index|data-\d{5}-of-\d{5})(\.tempstate\d+|\.partial)?|_temp\w*)?"
)


class Checkpoint(NamedTuple):
    state: Record
    values: (
        list[np.ndarray] | StoredGroups
    )  # the model's variables, then the optimizer's
    backend: str  # the one whose format it has


def checkpoint_prefix(path: str) -> str:
    """From any of the ways in which a user may name a checkpoint."""
    return path.rstrip("/").removesuffix(".index").removesuffix(f"/{STATE_FILE}")


def markers_of(prefix: str) -> dict[str, str]:
    """For each backend, the file that is written last and removed first."""
    markers = {"jax": f"{prefix}/{STATE_FILE}", "tensorflow": f"{prefix}.index"}
    return {backend: path for backend, path in markers.items() if path_exists(path)}


def names_checkpoint(path: str) -> bool:
    return bool(markers_of(checkpoint_prefix(path)))


def begun_steps(folder: str) -> list[int]:
    matches = map(CHECKPOINT_PART.fullmatch, list_folder(folder))
    return sorted({int(match[1]) for match in matches if match})


def prefix_of(folder: str, step: int) -> str:
    return os.path.join(folder, f"ckpt-{step}")


def saved_steps(folder: str) -> list[int]:
    return [step for step in begun_steps(folder) if markers_of(prefix_of(folder, step))]


def read_checkpoint(path: str) -> Checkpoint:
    prefix = checkpoint_prefix(path)
    if "jax" in markers_of(prefix):
        return Checkpoint(*read_orbax(prefix), "jax")
    return Checkpoint(*read_bundle(prefix), "tensorflow")


def remove_checkpoint(folder: str, step: int) -> None:
    """The marker goes first, so that a kill leaves nothing that looks whole."""
    for marker in markers_of(prefix_of(folder, step)).values():
        remove_path(marker)
    for part in map(CHECKPOINT_PART.fullmatch, list_folder(folder)):
        if not part or int(part[1]) != step:
            continue
        path = os.path.join(folder, part[0])
        if part[2]:
            remove_path(path)
            continue
        for name in list_folder(path):  # anything else in it is the user's
            if re.fullmatch(r"arrays(-\d+)?(\.orbax-\S+)?", name) or PARTIAL_FILE.match(
                name
            ):
                remove_path(os.path.join(path, name))
        with contextlib.suppress(OSError):
            os.rmdir(path)


def write_checkpoint(
    folder: str, step: int, state: str, values: Iterable[np.ndarray], backend: str
) -> None:
    """`state` is JSON."""
    if "jax" in {backend, *markers_of(prefix_of(folder, step))}:
        remove_checkpoint(folder, step)  # a damaged one, now caught up with
    write = write_orbax if backend == "jax" else write_bundle
    write(prefix_of(folder, step), state, values)


def keep_newest(
    folder: str, step: int, count: int, backend: str, unread: Sequence[int] = ()
) -> None:
    """Remove all but `count` checkpoints up to `step`, and what killed runs left.

    The `unread` ones were passed over as damaged. Each stays until the run is beyond it.
    """
    whole = [saved for saved in saved_steps(folder) if saved not in unread]
    kept = [*(saved for saved in whole if saved < step), step][-count:]
    for other in begun_steps(folder):
        if other < step and other not in kept:
            remove_checkpoint(folder, other)
    for name in list_folder(folder):
        if re.fullmatch(r"ckpt-\d+_temp\w*", name) or PARTIAL_FILE.fullmatch(name):
            remove_path(os.path.join(folder, name))
    if backend == "tensorflow":
        list_for_tensorflow(folder, [f"ckpt-{saved}" for saved in kept])
