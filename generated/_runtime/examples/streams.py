"""Images and arrays that are read as batches need them, and keeping them once decoded."""

import dataclasses
import errno
import io
import itertools
import math
import os
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Generic, NoReturn, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ScriptError
from ..io.images import Decoder
from ..io.process_group import PROCESSES
from ..io.threads import in_threads
from ..sources.indexed import Indexed
from .examples import Picks, Streamed, Values

RowKey = TypeVar("RowKey", int, str)  # a row's number in its source, or a file's name
# An encoded image or a finished array, and a name for messages.
Fetched: TypeAlias = tuple[bytes | np.ndarray, str]


def stacked(rows: Iterator[np.ndarray], count: int) -> np.ndarray:
    """Each is copied as it comes, while the processor's cache still holds it."""
    first = next(rows)
    whole = np.empty((count, *first.shape), first.dtype)
    for at, row in enumerate(itertools.chain([first], rows)):
        if (row.shape, row.dtype) != (first.shape, first.dtype):
            return np.stack([*whole[:at], row, *rows])
        whole[at] = row
    return whole


@dataclasses.dataclass
class Stream(Streamed, Generic[RowKey]):
    keys: np.ndarray
    fetch: Callable[[RowKey], Fetched]
    shape: tuple[int, ...]
    dtype: str = "uint8"
    decoder: Decoder | None = None  # where it has encoded images
    cells: Indexed | None = None  # by key, where they are not files
    places: np.ndarray | None = None  # by key, what a checksum counts in its place
    cached: Callable[[RowKey], np.ndarray] | None = None  # which `decode` goes through

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Picks) -> Self:
        return dataclasses.replace(self, keys=self.keys[rows])

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> np.ndarray:
        return np.asarray(stacked(map(self.decode, self.keys), len(self)), dtype)

    def decode(self, key: RowKey) -> np.ndarray:
        if self.cached:
            return self.cached(key)
        data, name = self.fetch(key)
        if isinstance(data, np.ndarray):
            return data
        assert self.decoder
        return self.decoder.decode(data, name)

    def stored_rows(self) -> Iterator[bytes] | None:
        """Images need no decoding for it. A host of several reads only its own files."""
        if not self.decoder or PROCESSES.size > 1:
            return None
        fetched = in_threads(self.fetch, self.keys)
        return (
            data if isinstance(data, bytes) else data.tobytes() for data, _ in fetched
        )

    def check(self, key: RowKey) -> None:
        data, name = self.fetch(key)
        if self.decoder and not isinstance(data, np.ndarray):
            self.decoder.check(data, name)

    def read_ahead(self, cache: bool | str) -> tuple[Values, int]:
        digests: list[int] = []

        def fetch_and_note(key: RowKey) -> Fetched:
            data, name = self.fetch(key)
            place = key if self.places is None else self.places[key]
            of_key = zlib.crc32(str(place).encode(errors="replace"))
            digests.append(
                zlib.crc32(data if isinstance(data, bytes) else data.data, of_key)
            )
            return data, name

        stream = dataclasses.replace(self, fetch=fetch_and_note)

        def check(keys: np.ndarray) -> list[int]:
            list(in_threads(stream.check, keys))
            return digests

        kept: Values
        if not cache or PROCESSES.size > 1:
            digests = PROCESSES.divide(check, stream.keys)
            kept = cache_as_needed(self, cache) if cache else self
        elif isinstance(cache, str):
            kept = cache_on_disk(stream, cache)
        else:
            kept = cache_in_memory(stream)
        return kept, zlib.crc32(np.sort(digests).astype("<u4").tobytes())

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def cache_in_memory(stream: Stream[RowKey]) -> np.ndarray:
    images = np.empty((len(stream), *stream.shape), stream.dtype)
    for row, image in enumerate(in_threads(stream.decode, stream.keys)):
        images[row] = image
    return images


def cache_on_disk(stream: Stream[RowKey], folder: str) -> np.ndarray:
    """Decode every image once, into a nameless file."""
    shape = (len(stream), *stream.shape)
    size = len(stream) * stream.row_bytes
    try:
        os.makedirs(folder, exist_ok=True)
        if shutil.disk_usage(folder).free < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # Written, then mapped: storing into a mapping kills Python on a full disk.
        with tempfile.TemporaryFile(dir=folder) as file:
            for image in in_threads(stream.decode, stream.keys):
                file.write(image.tobytes())
            file.flush()
            return np.memmap(file, stream.dtype, "r", shape=shape)
    except OSError as error:
        refuse_cache(size, folder, error)


def refuse_cache(size: int, folder: str, error: OSError) -> NoReturn:
    problem = f"Could not cache {size / 1e6:.1f} MB of images in {folder}"
    raise ScriptError(f"{problem} ({error.strerror}): give `cache` another folder.")


def cache_as_needed(stream: Stream[RowKey], cache: bool | str) -> Stream[RowKey]:
    """For one of several processes, which keeps the images that fall to it."""
    size, lock = stream.row_bytes, threading.Lock()
    offsets: dict[str, int] = {}
    file: IO[bytes] = io.BytesIO()
    if isinstance(cache, str):
        try:
            os.makedirs(cache, exist_ok=True)
            file = tempfile.TemporaryFile(dir=cache)  # noqa: SIM115 (kept open)
        except OSError as error:
            refuse_cache(size * len(stream), cache, error)

    def decode(key: RowKey) -> np.ndarray:
        with lock:
            if str(key) in offsets:
                file.seek(offsets[str(key)])
                kept = np.frombuffer(file.read(size), stream.dtype)
                return kept.reshape(stream.shape)
        image = stream.decode(key)
        try:
            with lock:
                offsets[str(key)] = file.seek(0, os.SEEK_END)
                file.write(image.tobytes())
                file.flush()
        except OSError as error:
            refuse_cache(size * len(stream), str(cache), error)
        return image

    return dataclasses.replace(stream, cached=decode)
