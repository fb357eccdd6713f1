"""A folder of checkpoints, in either backend's format."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..io.files import list_folder, path_exists, remove_path
from .orbax_checkpoints import STATE_FILE, read_orbax, write_orbax
from .tensorflow_checkpoints import list_for_tensorflow, read_bundle, write_bundle


class Checkpoint(NamedTuple):
    state: dict[str, Any]
    values: list[Any]  # the model's variables, then the optimizer's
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
    matches = [re.match(r"ckpt-(\d+)", name) for name in list_folder(folder)]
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
    for name in list_folder(folder):
        if re.match(rf"ckpt-{step}(?!\d)", name):
            remove_path(os.path.join(folder, name))


def write_checkpoint(
    folder: str, step: int, state: str, values: Sequence[Any], backend: str
) -> None:
    """`state` is JSON."""
    if "jax" in {backend, *markers_of(prefix_of(folder, step))}:
        remove_checkpoint(folder, step)  # a damaged one, now caught up with
    write = write_orbax if backend == "jax" else write_bundle
    write(prefix_of(folder, step), state, values)


def keep_newest(folder: str, step: int, count: int, backend: str) -> None:
    """Remove all but `count` checkpoints up to `step`, and what killed runs left."""
    kept = [saved for saved in saved_steps(folder) if saved <= step][-count:]
    for other in begun_steps(folder):
        if other not in kept:
            remove_checkpoint(folder, other)
    for name in list_folder(folder):
        if re.fullmatch(r"ckpt-\d+_temp.*", name):
            remove_path(os.path.join(folder, name))
    if backend == "tensorflow":
        list_for_tensorflow(folder, [f"ckpt-{saved}" for saved in kept])
