"""This disk and buckets, each with the few calls of `tf.io.gfile` that the scripts use."""

import errno
import glob
import importlib.util
import os
import shutil
import sys
from typing import IO, Any

from .optional import library_for

BUCKET_LIBRARIES = {"gs": "gcsfs", "s3": "s3fs"}


class Disk:
    exists = staticmethod(os.path.exists)
    isdir = staticmethod(os.path.isdir)
    listdir = staticmethod(os.listdir)
    glob = staticmethod(glob.glob)
    remove = staticmethod(os.remove)
    rmtree = staticmethod(shutil.rmtree)
    GFile = staticmethod(open)

    def makedirs(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def rename(self, source: str, target: str, overwrite: bool) -> None:
        os.replace(source, target)


class Bucket:
    """One of fsspec's file systems."""

    def __init__(self, system: Any, scheme: str) -> None:
        self.system, self.scheme = system, scheme
        self.exists, self.isdir = system.exists, system.isdir
        self.remove = system.rm_file

    def listdir(self, folder: str) -> list[str]:
        paths = self.system.ls(folder, detail=False)
        return [os.path.basename(path.rstrip("/")) for path in paths]

    def glob(self, pattern: str) -> list[str]:
        paths = self.system.glob(pattern)
        return [f"{self.scheme}://{path.lstrip('/')}" for path in paths]

    def makedirs(self, folder: str) -> None:
        """A bucket's folders are only the beginnings of its files' names."""

    def rename(self, source: str, target: str, overwrite: bool) -> None:
        self.system.mv(source, target, recursive=self.isdir(source))

    def rmtree(self, folder: str) -> None:
        self.system.rm(folder, recursive=True)

    def GFile(self, path: str, mode: str) -> IO[bytes]:
        file: IO[bytes] = self.system.open(path, mode)
        return file


def is_local(path: str) -> bool:
    return "://" not in str(path)


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def system_of(path: str) -> Any:
    """On JAX a bucket goes through fsspec, unless only TensorFlow can reach it."""
    if is_local(path):
        return Disk()
    scheme, job = path.partition("://")[0], f"Reaching {path}"
    library = BUCKET_LIBRARIES.get(scheme, "fsspec")
    prefers_fsspec = os.environ.get("KERAS_BACKEND") == "jax" and scheme != "ram"
    if is_installed("tensorflow") and not (prefers_fsspec and is_installed(library)):
        return library_for(job, "tensorflow").io.gfile
    library_for(job, library)
    try:
        # Other processes write there too, so a listing must not be remembered.
        system = library_for(job, "fsspec").filesystem(scheme, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise OSError(errno.EPROTONOSUPPORT, str(error)) from None
    return Bucket(system, scheme)


def file_errors() -> tuple[type[Exception], ...]:
    """What a failed read or write raises. TensorFlow's own errors are no `OSError`."""
    tensorflow = sys.modules.get("tensorflow")
    return (OSError, tensorflow.errors.OpError) if tensorflow else (OSError,)
