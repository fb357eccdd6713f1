"""Reading parts of a shard, from a disk or a bucket."""

import collections
import io
import threading
import time
from concurrent import futures

from ..errors import StorageError
from ..io.files import is_local, read_range
from .listing import Shard

KEPT_BYTES = 2**28
SECONDS_OF_RETRIES = 10
FETCHES_AT_ONCE = 64


def read_exactly(shard: Shard, start: int, stop: int) -> bytes:
    """A bucket's own library retries for longer than this does, but not every kind of error."""
    give_up, pause = time.monotonic() + SECONDS_OF_RETRIES, 0.1
    while True:
        try:
            content = read_range(shard.path, start, stop - start)
            if len(content) == stop - start:
                return content
            problem = (
                f"{shard.path} ends before byte {stop:,}, though it had {shard.size:,}"
            )
            raise StorageError(f"{problem}. Put that right, and run this again.")
        except FileNotFoundError:
            raise StorageError(
                f"{shard.path} is gone. Put it back, and run this again."
            ) from None
        except StorageError:
            if is_local(shard.path) or time.monotonic() + pause > give_up:
                raise
            time.sleep(pause)
            pause *= 2


class FetchedRanges:
    """The latest that came from a bucket. Lanes that meet in a piece fetch it once."""

    def __init__(self) -> None:
        self.kept: collections.OrderedDict[
            tuple[Shard, int, int], futures.Future[bytes]
        ] = collections.OrderedDict()
        self.size, self.lock = 0, threading.Lock()
        self.threads = futures.ThreadPoolExecutor(FETCHES_AT_ONCE)

    def begin(self, shard: Shard, start: int, stop: int) -> futures.Future[bytes]:
        key = shard, start, stop
        with self.lock:
            found = self.kept.get(key)
            if not found or (found.done() and found.exception()):
                self.size += 0 if found else stop - start
                found = self.kept[key] = self.threads.submit(read_exactly, *key)
            self.kept.move_to_end(key)
            while self.size > KEPT_BYTES:
                (_, first, end), _ = self.kept.popitem(last=False)
                self.size -= end - first
        return found


FETCHED = FetchedRanges()


def shard_bytes(shard: Shard, start: int, stop: int) -> bytes:
    if (stop := min(stop, shard.size)) <= start:
        return b""
    if is_local(shard.path):
        return read_exactly(shard, start, stop)
    return FETCHED.begin(shard, start, stop).result()


class ShardFile(io.RawIOBase):
    """A shard as an open file. What lies within `span` is fetched in one request."""

    def __init__(self, shard: Shard, span: range = range(0)) -> None:
        self.shard, self.span, self.position = shard, span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = offset + (0, self.position, self.shard.size)[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        start, span = self.position, self.span
        stop = self.shard.size if size < 0 else start + size
        if span and span.start <= start and stop <= span.stop:
            whole = shard_bytes(self.shard, span.start, span.stop)
            content = whole[start - span.start : stop - span.start]
        else:
            content = shard_bytes(self.shard, start, stop)
        self.position += len(content)
        return content

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)
