"""Which files are a source's shards."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import ScriptError
from ..io.files import (
    NUMBER_RANGE,
    file_checksum,
    file_system,
    is_local,
    path_info,
    reaching,
)

CONTENT_HASHES = ("crc32c", "md5Hash", "ETag")
QUICKLY_READ_BYTES = 2**28


class Shard(NamedTuple):
    path: str
    size: int
    stamp: str  # a bucket's hash of its content, or else its date
    is_hashed: bool


def shard_of(path: str, info: Mapping[str, object]) -> Shard:
    digest = next((info[key] for key in CONTENT_HASHES if info.get(key)), None)
    stamp = digest or info.get("mtime") or info.get("created")
    return Shard(path, int(str(info["size"])), str(stamp), bool(digest))


def stamps_of(shards: Sequence[Shard]) -> list[str]:
    """What tells whether they have changed. A disk has no hashes, so a small set is read."""
    is_small = sum(shard.size for shard in shards) <= QUICKLY_READ_BYTES
    return [
        file_checksum(shard.path) if is_small and not shard.is_hashed else shard.stamp
        for shard in shards
    ]


def numbered_names(pattern: str) -> list[str]:
    if not (found := NUMBER_RANGE.search(pattern)):
        return []
    return [
        f"{pattern[: found.start()]}{number:0{len(found[1])}}{pattern[found.end() :]}"
        for number in range(int(found[1]), int(found[2]) + 1)
    ]


def is_left_behind(path: str, pattern: str) -> bool:
    """Such as Spark's _SUCCESS, and the copies in its _temporary. A pattern may name such a folder."""
    *folders, name = path.split("/")
    stated = [part for part in pattern.split("/") if part.startswith((".", "_"))]
    return name.startswith((".", "_")) or any(
        not any(folder == part or fnmatch.fnmatchcase(folder, part) for part in stated)
        for folder in folders
        if folder.startswith((".", "_")) and "=" not in folder
    )


def shards_matching(pattern: str) -> Iterator[Shard]:
    """A bucket's listing has the sizes, so no file is asked for by itself."""
    if (info := path_info(pattern)).get("type") == "file":
        yield shard_of(pattern, info)
        return
    pattern = f"{pattern.rstrip('/')}/**" if info else pattern
    if is_local(pattern):
        found = {path: path_info(path) for path in glob.glob(pattern, recursive=True)}
    else:
        with reaching(pattern, "list"):
            listed = file_system(pattern).glob(pattern, detail=True)
        whole = file_system(pattern).unstrip_protocol
        scheme = pattern.partition("://")[0]
        found = {
            f"{scheme}://{whole(path).partition('://')[2]}": listed[path]
            for path in listed
        }
        pattern = whole(pattern)
    for path in sorted(found):
        if found[path].get("type") == "file" and not is_left_behind(path, pattern):
            yield shard_of(path, found[path])


def shards_there(pattern: str) -> list[Shard]:
    shards = list(shards_matching(NUMBER_RANGE.sub("*", pattern)))
    if names := set(numbered_names(pattern)):
        return [shard for shard in shards if shard.path in names]
    return shards


def list_shards(pattern: str) -> list[Shard]:
    """Of a file, a folder, a glob or a range of numbers."""
    by_path = {shard.path: shard for shard in shards_there(pattern)}
    names = numbered_names(pattern) or list(by_path)
    if absent := [name for name in names if name not in by_path]:
        raise ScriptError(f"{absent[0]} is one of {pattern}, but is not there.")
    if not names:
        raise ScriptError(f"Found no shards at {pattern}.")
    return [by_path[name] for name in names]


def require_shards_apart(training: str, held_out: str) -> None:
    def place(shard: Shard) -> str:
        path = shard.path.removeprefix("file://")
        return os.path.realpath(path) if is_local(path) else path

    trained = set(map(place, shards_there(training)))
    for shard in shards_there(held_out):
        if place(shard) in trained:
            problem = f"{shard.path} is held out, but {training} holds it too, so its figures are too good"
            raise ScriptError(f"{problem}: move it, or narrow the path.")
