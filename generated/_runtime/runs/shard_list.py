"""The shards that a run has read, so that a refusal to go on can say which has changed."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from ..errors import ScriptError
from ..io.files import path_exists, read_bytes

LIST_FILE = "shard-list.json"
# For each source: by a file's name, its size and its hash or date.
Listing: TypeAlias = Mapping[str, Sequence[object]]


def changes_between(old: Sequence[Listing], new: Sequence[Listing]) -> list[str]:
    """Hashes and dates come last, as a mere copy changes those of all."""
    sure, likely = [], []
    for before, now in zip(old, new, strict=False):
        for name in {**before, **now}:
            if name not in now:
                sure.append(f"{name} is gone")
            elif name not in before:
                sure.append(f"{name} is new")
            elif before[name][0] != now[name][0]:
                sure.append(f"{name} has another size")
            elif before[name][1] != now[name][1]:
                likely.append(f"{name} has another hash or date")
    return sure + likely


@contextlib.contextmanager
def naming_changed_shards(folder: str, now: Sequence[Listing]) -> Iterator[None]:
    try:
        yield
    except ScriptError as error:
        path, changes = os.path.join(folder, LIST_FILE), []
        if now and path_exists(path):
            # A damaged list must not hide the error.
            with contextlib.suppress(ValueError, LookupError, TypeError):
                changes = changes_between(json.loads(read_bytes(path)), now)
        if not changes:
            raise
        more = f", and {len(changes) - 1:,} more differ" * (len(changes) > 1)
        raise ScriptError(f"{error} The shard {changes[0]}{more}.") from error
