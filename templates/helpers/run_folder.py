"""Who may use a run folder, and whether what is in it may be continued."""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.io import gfile

from .files import read_record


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
                raise SystemExit(f"Another run is using {folder}.") from None
        yield


@contextlib.contextmanager
def run_folder(folder: str | None, fresh: bool, size: int) -> Iterator[str]:
    """Claim a folder with room for `size` bytes; None is a temporary one."""
    with contextlib.ExitStack() as cleanup:
        folder = folder or cleanup.enter_context(tempfile.TemporaryDirectory())
        try:
            cleanup.enter_context(locked(folder))
            if fresh and gfile.exists(os.path.join(folder, "run.json")):
                if Path.cwd().is_relative_to(Path(folder).resolve()):
                    raise SystemExit(
                        f"--fresh can't move {folder}: the script runs inside it."
                    )
                names = (f"{folder.rstrip('/')}.old-{n}" for n in itertools.count(1))
                gfile.rename(
                    folder,
                    aside := next(each for each in names if not gfile.exists(each)),
                )
                print(f"Moved the old run to {aside}.")
                cleanup.enter_context(locked(folder))
        except (OSError, tf.errors.OpError) as error:
            raise SystemExit(f"Could not use {folder}: {error}") from None
        if "://" not in folder and shutil.disk_usage(folder).free < size:
            raise SystemExit(
                f"The disk of {folder} is full: the run needs {size / 1e6:.1f} MB."
            )
        yield folder


def require_same(folder: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    if changed := [name for name in {**old, **new} if old.get(name) != new.get(name)]:
        raise SystemExit(
            f"The run in {folder} can't go on, as this has changed: {', '.join(changed)}. "
            "Pass --fresh to move it aside, and --init-from FILE to start from its weights."
        )


def is_finished(folder: str, record: dict[str, Any], can_extend: bool = False) -> bool:
    """Stop if the folder holds weights that this run must not overwrite."""
    old = read_record(folder)
    names = gfile.listdir(folder) if gfile.exists(folder) else []
    stored = [
        each
        for each in names
        if each.rstrip("/").endswith((".keras", ".h5", "checkpoints"))
    ]
    if stored and not old:
        raise SystemExit(
            f"{folder} holds {stored[0]} but no run.json: choose another --out."
        )
    if stored or old.get("finished"):
        require_same(folder, old["fingerprint"], record["fingerprint"])
    if not old.get("finished"):
        return False
    if old["settings"]["steps"] >= record["settings"]["steps"]:
        print(
            f"The run in {folder} is finished. Pass --fresh to move it aside and train again."
        )
        return True
    if not can_extend:
        raise SystemExit(
            f"The run in {folder} is finished, with no checkpoint to extend: pass --fresh, or --fresh --init-from FILE."
        )
    return False
