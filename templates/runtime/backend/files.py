"""Files on a disk or in a bucket."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import tensorflow as tf
from tensorflow.io import gfile

FILE_ERRORS = (OSError, tf.errors.OpError)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300]


def path_exists(path: str) -> bool:
    return bool(gfile.exists(path))


def is_folder(path: str) -> bool:
    return bool(gfile.isdir(path))


def list_folder(folder: str) -> list[str]:
    """The names in a folder; none where it does not exist."""
    names = gfile.listdir(folder) if gfile.exists(folder) else []
    return sorted(name.rstrip("/") for name in names)


def matching(pattern: str) -> list[str]:
    """The file of that very name, or else those that it matches as a glob."""
    return [pattern] if gfile.exists(pattern) else sorted(gfile.glob(pattern))


def make_folder(folder: str) -> None:
    gfile.makedirs(folder)


def move_path(source: str, target: str) -> None:
    gfile.rename(source, target)


def remove_path(path: str) -> None:
    (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)


def read_bytes(path: str, count: int = -1) -> bytes:
    file: IO[bytes]
    with open(path, "rb") if is_local(path) else gfile.GFile(path, "rb") as file:
        return file.read(count)


def is_local(path: str) -> bool:
    return "://" not in path


def put_in_place(local: str, path: str) -> None:
    """A link or a pipe is written through, and a file keeps its mode."""
    is_there = is_local(path) and os.path.exists(path)
    if is_there and (not os.path.isfile(path) or os.stat(path).st_nlink > 1):
        with open(local, "rb") as source, open(path, "wb") as target:
            return shutil.copyfileobj(source, target)
    if is_local(path) and os.path.islink(path):
        path = os.path.realpath(path)
    gfile.makedirs(os.path.dirname(path) or ".")
    try:
        gfile.copy(local, f"{path}.partial", overwrite=True)
        if is_there:
            shutil.copymode(path, f"{path}.partial")
        gfile.rename(f"{path}.partial", path, overwrite=True)
    finally:
        with contextlib.suppress(tf.errors.OpError):
            gfile.remove(f"{path}.partial")


@contextlib.contextmanager
def writing(folder: str, name: str) -> Iterator[str]:
    """Yield a scratch path, whose file reaches the folder whole or not at all."""
    path = os.path.join(folder, name)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield (local := os.path.join(scratch, os.path.basename(path)))
            put_in_place(local, path)
    except FILE_ERRORS as error:
        sys.exit(f"Could not write {path}: {one_line(error)}")


@contextlib.contextmanager
def reading(path: str, advice: str = "") -> Iterator[str]:
    """Yield a file's path on this disk. Whatever fails while it is read is one line."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            local = path
            if not (is_local(path) and os.path.isfile(path)):
                gfile.copy(path, local := os.path.join(scratch, os.path.basename(path)))
            yield local
    except Exception as error:  # h5py, zipfile and Keras raise many kinds
        reason = one_line(error).rstrip(".")
        sys.exit(f"Could not load {path}: {reason}. {advice}".strip())


def copy_file(source: str, folder: str, name: str) -> None:
    with writing(folder, name) as path:
        gfile.copy(source, path)


def write_text(folder: str, name: str, text: str) -> None:
    with writing(folder, name) as path:
        Path(path).write_bytes(text.encode(errors="replace"))


def write_json(folder: str, name: str, value: object) -> None:
    write_text(folder, name, json.dumps(value, indent=2) + "\n")
