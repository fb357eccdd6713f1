"""TFRecord files. An index gives random access, so the whole set can be shuffled."""

import contextlib
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator

import numpy as np

from ..errors import ScriptError
from ..io.files import is_folder, matching, read_bytes, read_range
from ..io.process_group import PROCESSES, Sent
from .tfrecord_format import EITHER_PACKING, is_packed, is_zipped, scan_records


def holds_records(pattern: str) -> bool:
    """A record starts with its length in eight bytes, of which the last four are 0."""
    paths = matching(pattern)
    if not paths or is_folder(paths[0]):
        return False
    start = read_bytes(paths[0], 4096)
    if is_packed(start):
        with contextlib.suppress(zlib.error):
            start = zlib.decompressobj(EITHER_PACKING).decompress(start, 8)
    return start[4:8] == bytes(4)


class RecordFiles:
    def __init__(self, pattern: str) -> None:
        self.pattern, self.paths = pattern, matching(pattern)
        self.spool = tempfile.TemporaryFile()  # noqa: SIM115 (kept open)
        self.spool_lock = threading.Lock()  # Windows can't open it a second time

    def index(
        self, describe: Callable[[bytes, str], Sent]
    ) -> tuple[np.ndarray, list[Sent]]:
        """Each record's key, and what `describe(record, where)` gives for it."""

        def scan(files: range) -> Iterator[tuple[tuple[int, ...], Sent]]:
            for file in files:
                # One of several processes fetches only its own records from a bucket.
                path, is_alone = self.paths[file], PROCESSES.size == 1
                records = scan_records(path, self.spool, copies_remote=is_alone)
                for number, (record, offset) in enumerate(records):
                    key = file, number, offset, len(record)
                    yield key, describe(record, f"{path}, record {number}")

        files = range(len(self.paths))
        is_shared = PROCESSES.size > 1 and not any(map(is_zipped, self.paths))
        found = PROCESSES.divide(scan, files) if is_shared else list(scan(files))
        if not found:
            raise ScriptError(f"Found no records at {self.pattern}.")
        return np.array([key for key, _ in found]), [facts for _, facts in found]

    def record(self, key: np.ndarray) -> tuple[bytes, str]:
        file, number, offset, size = key
        where = f"{self.paths[file]}, record {number}"
        if offset >= 0:
            return read_range(self.paths[file], offset, size), where
        with self.spool_lock:
            self.spool.seek(-1 - offset)
            return self.spool.read(size), where
