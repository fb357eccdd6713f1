"""Reading ahead in threads."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")
BATCHES_AHEAD = min(os.cpu_count() or 1, 32)


def in_threads(
    work: Callable[[Job], Done], jobs: Iterable[Job], ahead: int = 256
) -> Iterator[Done]:
    """In order. It works only so far `ahead`, so that a failure stops it soon."""
    threads = futures.ThreadPoolExecutor(min(os.cpu_count() or 1, ahead))
    pending: collections.deque[futures.Future[Done]] = collections.deque()
    try:
        for job in jobs:
            pending.append(threads.submit(work, job))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # with no waiting, as one of its own threads may be collecting it
        threads.shutdown(wait=False, cancel_futures=True)
