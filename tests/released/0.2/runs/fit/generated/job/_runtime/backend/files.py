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

from .file_systems import Bucket, file_errors, is_local, system_of


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300]


def path_exists(path: str) -> bool:
    return bool(system_of(path).exists(path))


def is_folder(path: str) -> bool:
    return bool(system_of(path).isdir(path))


def list_folder(folder: str) -> list[str]:
    """The names in a folder; none where it does not exist."""
    names = system_of(folder).listdir(folder) if is_folder(folder) else []
    return sorted(name.rstrip("/") for name in names)


def matching(pattern: str) -> list[str]:
    """The file of that very name, or else those that it matches as a glob."""
    if path_exists(pattern):
        return [pattern]
    return sorted(system_of(pattern).glob(pattern))


def make_folder(folder: str) -> None:
    system_of(folder).makedirs(folder)


def move_path(source: str, target: str) -> None:
    system_of(source).rename(source, target, overwrite=True)


def remove_path(path: str) -> None:
    system = system_of(path)
    (system.rmtree if system.isdir(path) else system.remove)(path)


def open_bytes(path: str, mode: str = "rb") -> IO[bytes]:
    file: IO[bytes] = system_of(path).GFile(path, mode)
    return file


def read_bytes(path: str, count: int = -1) -> bytes:
    with open_bytes(path) as file:
        return file.read(count)


def read_range(path: str, offset: int, count: int) -> bytes:
    if isinstance(bucket := system_of(path), Bucket):  # whose files read far ahead
        return bytes(bucket.system.cat_file(path, start=offset, end=offset + count))
    with open_bytes(path) as file:
        file.seek(offset)
        return file.read(count)


def copy_bytes(source: str, target: str) -> None:
    with open_bytes(source) as old, open_bytes(target, "wb") as new:
        shutil.copyfileobj(old, new, 2**22)


def put_in_place(local: str, path: str) -> None:
    """A link or a pipe is written through, and a file keeps its mode."""
    is_there = is_local(path) and os.path.exists(path)
    if is_there and (not os.path.isfile(path) or os.stat(path).st_nlink > 1):
        return copy_bytes(local, path)
    if is_local(path) and os.path.islink(path):
        path = os.path.realpath(path)
    make_folder(os.path.dirname(path) or ".")
    partial = f"{path}.partial"
    try:
        copy_bytes(local, partial)
        if is_there:
            shutil.copymode(path, partial)
        move_path(partial, path)
    except BaseException:
        with contextlib.suppress(*file_errors()):
            remove_path(partial)
        raise


@contextlib.contextmanager
def naming_failed_write(path: str) -> Iterator[None]:
    try:
        yield
    except file_errors() as error:
        sys.exit(f"Could not write {path}: {one_line(error)}")


@contextlib.contextmanager
def writing(folder: str, name: str) -> Iterator[str]:
    """Yield a scratch path, whose file reaches the folder whole or not at all."""
    path = os.path.join(folder, name)
    with naming_failed_write(path), tempfile.TemporaryDirectory() as scratch:
        yield (local := os.path.join(scratch, os.path.basename(path)))
        put_in_place(local, path)


@contextlib.contextmanager
def reading(path: str, advice: str = "") -> Iterator[str]:
    """Yield a file's path on this disk. Whatever fails while it is read is one line."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            local = path
            if not (is_local(path) and os.path.isfile(path)):
                copy_bytes(path, local := os.path.join(scratch, os.path.basename(path)))
            yield local
    except Exception as error:  # h5py, zipfile and Keras raise many kinds
        reason = one_line(error).rstrip(".")
        sys.exit(f"Could not load {path}: {reason}. {advice}".strip())


def copy_file(source: str, folder: str, name: str) -> None:
    with writing(folder, name) as path:
        copy_bytes(source, path)


def publish(source: str, target: str, last: str) -> None:
    """Copy a local folder. A bucket can't rename one, so the file that counts comes last."""
    if path_exists(marker := os.path.join(target, last)):
        remove_path(marker)
    files = [path for path in Path(source).rglob("*") if path.is_file()]
    for file in sorted(files, key=lambda path: path.name == last):
        put_in_place(
            str(file), os.path.join(target, file.relative_to(source).as_posix())
        )


def write_text(folder: str, name: str, text: str) -> None:
    with writing(folder, name) as path:
        Path(path).write_bytes(text.encode(errors="replace"))


def write_json(folder: str, name: str, value: object) -> None:
    write_text(folder, name, json.dumps(value, indent=2) + "\n")
