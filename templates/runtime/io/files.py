"""Files on a disk or in a bucket, through fsspec."""

import contextlib
import glob
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import fsspec

from ..errors import ScriptError, failing_as, one_line
from .libraries import library_for

BUCKET_LIBRARIES = {"gs": "gcsfs", "s3": "s3fs"}


def is_local(path: str) -> bool:
    return "://" not in str(path)


def file_system(path: str) -> fsspec.AbstractFileSystem:
    if is_local(path):
        return fsspec.filesystem("file")
    scheme, job = path.partition("://")[0], f"Reaching {path}"
    library_for(job, BUCKET_LIBRARIES.get(scheme, "fsspec"))
    with failing_as(f"{job} failed"):
        # Other processes write there too, so a listing must not be remembered.
        return fsspec.filesystem(scheme, use_listings_cache=False)


def path_exists(path: str) -> bool:
    return bool(file_system(path).exists(path))


def is_folder(path: str) -> bool:
    return bool(file_system(path).isdir(path))


def list_folder(folder: str) -> list[str]:
    """The names in a folder; none where it does not exist."""
    paths = file_system(folder).ls(folder, detail=False) if is_folder(folder) else []
    return sorted(os.path.basename(path.rstrip("/")) for path in paths)


def matching(pattern: str) -> list[str]:
    """The file of that very name, or else those that it matches as a glob."""
    if path_exists(pattern):
        return [pattern]
    if is_local(pattern):  # fsspec would make the paths absolute, and match hidden ones
        return sorted(glob.glob(pattern))
    scheme, paths = pattern.partition("://")[0], file_system(pattern).glob(pattern)
    return sorted(f"{scheme}://{path.lstrip('/')}" for path in paths)


def make_folder(folder: str) -> None:
    """A bucket's folders are only the beginnings of its files' names."""
    if is_local(folder):
        os.makedirs(folder, exist_ok=True)


def move_path(source: str, target: str) -> None:
    if is_local(source):  # fsspec may copy, which a kill could cut short
        return os.replace(source, target)
    file_system(source).mv(source, target, recursive=is_folder(source))


def remove_path(path: str) -> None:
    if is_folder(path):
        file_system(path).rm(path, recursive=True)
    else:
        file_system(path).rm_file(path)


def open_bytes(path: str, mode: str = "rb") -> IO[bytes]:
    file: IO[bytes] = file_system(path).open(path, mode)
    return file


def read_bytes(path: str, count: int = -1) -> bytes:
    with open_bytes(path) as file:
        return file.read(count)


def read_range(path: str, offset: int, count: int) -> bytes:
    return bytes(file_system(path).cat_file(path, start=offset, end=offset + count))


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
        with contextlib.suppress(OSError):
            remove_path(partial)
        raise


@contextlib.contextmanager
def naming_failed_write(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScriptError(f"Could not write {path}: {one_line(error)}") from error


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
    with (
        failing_as(f"Could not load {path}", advice),
        tempfile.TemporaryDirectory() as scratch,
    ):
        local = path
        if not (is_local(path) and os.path.isfile(path)):
            copy_bytes(path, local := os.path.join(scratch, os.path.basename(path)))
        yield local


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


def download(source: str, target: Path) -> None:
    if is_folder(source):
        target.mkdir()
        for name in list_folder(source):
            download(f"{source}/{name}", target / name)
    else:
        copy_bytes(source, str(target))


def write_text(folder: str, name: str, text: str) -> None:
    with writing(folder, name) as path:
        Path(path).write_bytes(text.encode(errors="replace"))


def write_json(folder: str, name: str, value: object) -> None:
    write_text(folder, name, json.dumps(value, indent=2) + "\n")
