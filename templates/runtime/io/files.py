"""Files on a disk or in a bucket, through fsspec."""

import contextlib
import errno
import glob
import hashlib
import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import fsspec

from ..errors import ScriptError, StorageError, failing_as, one_line
from .libraries import library_for

BUCKET_LIBRARIES = {"gs": "gcsfs", "s3": "s3fs"}
PARTIAL_FILE = re.compile(r"\..+\.\d+\.tpugen-partial")
# As WebDataset numbers its files: "train-{000..146}.tar".
NUMBER_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")
# That a path does not exist, or could not.
ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)


def is_local(path: str) -> bool:
    return "://" not in str(path)


def file_system(path: str) -> fsspec.AbstractFileSystem:
    if is_local(path):
        return fsspec.filesystem("file")
    scheme, job = path.partition("://")[0], f"Reaching {path}"
    library = library_for(job, BUCKET_LIBRARIES.get(scheme, "fsspec"))
    # It logs a traceback of each error that it raises.
    logging.getLogger(library.__name__).setLevel(logging.CRITICAL)
    with failing_as(f"{job} failed"):
        # Other processes write there too, so a listing must not be remembered.
        return fsspec.filesystem(scheme, use_listings_cache=False)


@contextlib.contextmanager
def reaching(path: str, verb: str = "read") -> Iterator[None]:
    """Names a failure of the disk or the bucket, which says nothing of what is stored.

    A bucket's library has tried again by then. A file's absence is left to the caller.
    """
    try:
        yield
    except ScriptError:
        raise
    except Exception as error:  # each bucket's library has kinds of its own
        if verb == "read" and isinstance(error, FileNotFoundError):
            raise
        reason = one_line(error).rstrip(".") or type(error).__name__
        raise StorageError(
            f"Could not {verb} {path}: {reason}. Put that right, and run this again."
        ) from error


def path_info(path: str) -> dict[str, object]:
    """Empty where nothing is there. fsspec's own `isdir` takes any error for that."""
    with reaching(path):
        try:
            return dict(file_system(path).info(path))
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno in ABSENT:
                return {}
            raise


def path_exists(path: str) -> bool:
    return bool(path_info(path))


def is_folder(path: str) -> bool:
    return path_info(path).get("type") == "directory"


def list_folder(folder: str) -> list[str]:
    """The names in a folder; none where it does not exist."""
    if not is_folder(folder):
        return []
    with reaching(folder, "list"):
        paths = file_system(folder).ls(folder, detail=False)
    # Some programs mark a bucket's folder with an object, which is listed as itself.
    own = folder.partition("://")[2].strip("/")
    return sorted(
        {os.path.basename(path.rstrip("/")) for path in paths if path.strip("/") != own}
    )


def files_below(folder: str) -> Iterator[str]:
    """At any depth, by their paths from it."""
    for name in list_folder(folder):
        if is_folder(inner := os.path.join(folder, name)):
            yield from (f"{name}/{path}" for path in files_below(inner))
        else:
            yield name


def matching(pattern: str) -> list[str]:
    """The file of that very name, or else those that it matches as a glob.

    Excel keeps a lock named "~$..." beside a workbook that is open.
    """
    if path_exists(pattern):
        return [pattern]
    if is_local(pattern):  # fsspec would make the paths absolute, and match hidden ones
        return sorted(
            path
            for path in glob.glob(pattern)
            if not os.path.basename(path).startswith("~$")
        )
    with reaching(pattern, "list"):
        scheme, paths = pattern.partition("://")[0], file_system(pattern).glob(pattern)
    return sorted(f"{scheme}://{path.lstrip('/')}" for path in paths)


def make_folder(folder: str) -> None:
    """A bucket's folders are only the beginnings of its files' names."""
    if is_local(folder):
        os.makedirs(folder, exist_ok=True)


def move_path(source: str, target: str) -> None:
    with reaching(source, "move"):
        if is_local(source):  # fsspec may copy, which a kill could cut short
            return os.replace(source, target)
        file_system(source).mv(source, target, recursive=is_folder(source))


def remove_path(path: str) -> None:
    """A folder goes with all that it holds. A link goes, but not what it leads to."""
    with reaching(path, "remove"):
        if is_local(path):
            is_tree = os.path.isdir(path) and not os.path.islink(path)
            return shutil.rmtree(path) if is_tree else os.remove(path)
        for name in files_below(path):
            file_system(path).rm_file(f"{path}/{name}")
        if path_info(path).get("type") == "file":
            file_system(path).rm_file(path)


def open_bytes(path: str, mode: str = "rb") -> IO[bytes]:
    file: IO[bytes] = file_system(path).open(path, mode)
    return file


def read_bytes(path: str, count: int = -1) -> bytes:
    with reaching(path), open_bytes(path) as file:
        return file.read(count)


def read_range(path: str, offset: int, count: int) -> bytes:
    with reaching(path):
        return bytes(file_system(path).cat_file(path, start=offset, end=offset + count))


def file_checksum(path: str) -> str:
    digest = hashlib.sha256()
    with reaching(path), open_bytes(path) as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()[:16]


def copy_bytes(source: str, target: str) -> None:
    with open_bytes(source) as old, open_bytes(target, "wb") as new:
        shutil.copyfileobj(old, new, 2**22)


def put_in_place(local: str, path: str) -> None:
    """Whole or not at all. A link or a pipe is written through, and a file keeps its mode."""
    with reaching(path, "write"):
        is_there = is_local(path) and os.path.exists(path)
        if is_there and (not os.path.isfile(path) or os.stat(path).st_nlink > 1):
            return copy_bytes(local, path)
        folder, name = os.path.split(os.path.realpath(path) if is_local(path) else path)
        make_folder(folder)
        partial = os.path.join(folder, f".{name[:40]}.{os.getpid()}.tpugen-partial")
        try:
            copy_bytes(local, partial)
            if is_there:
                shutil.copymode(path, partial)
            move_path(partial, os.path.join(folder, name))
        except BaseException:
            with contextlib.suppress(StorageError):
                remove_path(partial)
            raise


def put_json(path: str, value: object) -> None:
    """For a file that is known to be ours by its form. Others go through a `Ledger`."""
    put_text(path, json.dumps(value, indent=2) + "\n")


def put_text(path: str, text: str) -> None:
    with reaching(path, "write"), tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "text").write_bytes(text.encode(errors="replace"))
        put_in_place(os.path.join(scratch, "text"), path)


@contextlib.contextmanager
def reading(path: str, advice: str = "") -> Iterator[str]:
    """Yield a file's path on this disk. Whatever fails while it is read is one line."""
    with (
        failing_as(f"Could not load {path}", advice),
        tempfile.TemporaryDirectory() as scratch,
    ):
        local = path
        if not (is_local(path) and os.path.isfile(path)):
            local = os.path.join(scratch, os.path.basename(path))
            with reaching(path):
                copy_bytes(path, local)
        yield local


def publish(source: str, target: str, last: str) -> None:
    """Copy a local folder. A bucket can't rename one, so the file that counts comes last."""
    if path_exists(marker := os.path.join(target, last)):
        remove_path(marker)
    for name in sorted(files_below(source), key=lambda name: name == last):
        put_in_place(os.path.join(source, name), os.path.join(target, name))


def download(source: str, target: Path) -> None:
    """A folder."""
    for name in files_below(source):
        with reaching(path := f"{source}/{name}"):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            copy_bytes(path, str(target / name))
