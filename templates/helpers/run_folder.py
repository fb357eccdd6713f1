"""Who may use a run folder, and whether what is in it may be continued."""

import contextlib
import itertools
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.io import gfile

from .files import read_record


def new_record(
    model: keras.Model, device: str, replicas: int, settings: Any, fingerprint: Any
) -> dict[str, Any]:
    """What run.json holds."""
    trainable = sum(math.prod(each.shape) for each in model.trainable_weights)
    libraries = ("keras", "tensorflow", keras.backend.backend())
    return {
        "format": 1,
        "finished": False,
        "settings": settings,
        "parameters": {"total": model.count_params(), "trainable": trainable},
        "versions": {name: sys.modules[name].__version__ for name in libraries},
        "device": device,
        "replicas": replicas,
        "epoch_seconds": [],
        "fingerprint": fingerprint,
    }


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """The system drops the lock when the process dies. A bucket can't be locked."""
    gfile.makedirs(folder)
    with contextlib.ExitStack() as cleanup:
        if os.name == "posix" and "://" not in folder:
            import fcntl

            cleanup.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                sys.exit(f"Another run is using {folder}.")
        yield


def move_aside(folder: str) -> None:
    if Path.cwd().is_relative_to(Path(folder).resolve()):
        sys.exit(f"--fresh can't move {folder}: the script runs inside it.")
    names = (f"{folder.rstrip('/')}.old-{number}" for number in itertools.count(1))
    gfile.rename(folder, aside := next(itertools.filterfalse(gfile.exists, names)))
    print(f"Moved the old run to {aside}.")


@contextlib.contextmanager
def run_folder(folder: str | None, fresh: bool, size: int) -> Iterator[str]:
    """Claim a folder with room for `size` bytes; None is a temporary one."""
    with contextlib.ExitStack() as cleanup:
        folder = folder or cleanup.enter_context(tempfile.TemporaryDirectory())
        try:
            cleanup.enter_context(locked(folder))
            if fresh and gfile.exists(os.path.join(folder, "run.json")):
                move_aside(folder)
                cleanup.enter_context(locked(folder))
        except (OSError, tf.errors.OpError) as error:
            sys.exit(f"Could not use {folder}: {error}")
        if "://" not in folder and shutil.disk_usage(folder).free < size:
            sys.exit(f"The disk of {folder} is full: a run needs {size / 1e6:.1f} MB.")
        yield folder


def require_same(folder: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    old, new = old["fingerprint"], new["fingerprint"]
    if changed := ", ".join(key for key in old | new if old.get(key) != new.get(key)):
        sys.exit(
            f"The run in {folder} can't go on, as this has changed: {changed}. Pass "
            "--fresh to move it aside, and --init-from FILE to start from its weights."
        )


def is_finished(folder: str, record: dict[str, Any], can_extend: bool = False) -> bool:
    """Stop if the folder holds weights that this run must not overwrite."""
    old = read_record(folder)
    names = gfile.listdir(folder) if gfile.exists(folder) else []
    endings = (".keras", ".h5", "checkpoints", "checkpoints/")
    stored = [name for name in names if name.endswith(endings)]
    if stored and not old:
        sys.exit(f"{folder} holds {stored[0]} but no run.json: choose another --out.")
    if stored or old.get("finished"):
        require_same(folder, old, record)
    if not old.get("finished"):
        return False
    finished = f"The run in {folder} is finished"
    if old["settings"]["steps"] >= record["settings"]["steps"]:
        print(f"{finished}. Pass --fresh to move it aside and train again.")
        return True
    if not can_extend:
        hint = "pass --fresh, or --fresh --init-from FILE"
        sys.exit(f"{finished}, with no checkpoint to extend: {hint}.")
    return False


def require_fitting_run(folder: str, record: Any, fingerprint: dict[str, str]) -> None:
    if not record:
        sys.exit(f"There is no run in {folder}: train, or pass --run or --weights.")
    for part, wanted in fingerprint.items():
        if record["fingerprint"][part] != wanted:
            problem = f"The {part} has changed since {folder} was trained"
            sys.exit(f"{problem}: train again, or pass --weights.")
