"""WebDataset shards: tar files in which a row's members share a name, and its columns are their endings."""

import contextlib
import functools
import itertools
import json
import posixpath
import re
import tarfile
from collections.abc import Collection, Iterator, Sequence, Set
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...account import tell
from ...errors import ScriptError, failing_as
from ...names import counted
from ...sources.tables.columns import Table
from .base import SHARD_COLUMN
from .sequential import SequentialFormat, StoredRow

KEY_COLUMN = "__key__"
TAR_BLOCK = tarfile.BLOCKSIZE
MOST_BLANK_BLOCKS = (
    21  # an archive's end, and its padding. More are an unfinished download.
)
PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=(.*)\n")


PHOTO_ENDINGS = ("jpg", "jpeg", "png", "webp")


class TarMember(NamedTuple):
    start: int  # of the first header that belongs to it
    end: int
    key: str
    ending: str
    content: bytes


def tar_header(block: bytes) -> tarfile.TarInfo:
    try:
        return tarfile.TarInfo.frombuf(block, "utf-8", "replace")
    except tarfile.HeaderError:
        raise EOFError from None


def require_archive_end(blanks: int, position: int) -> None:
    """Two blank blocks, or those that fill tar's last record. Others are a hole in the file."""
    if blanks not in (0, 2) and position % tarfile.RECORDSIZE:
        raise EOFError


def tar_members(file: IO[bytes], first: int, ends_file: bool) -> Iterator[TarMember]:
    """`tarfile` takes a damaged header, or a file that is cut between members, for its end."""
    start = position = 0
    long_name, blanks = b"", 0
    while block := file.read(TAR_BLOCK):
        if not (is_blank := block == bytes(TAR_BLOCK)):
            require_archive_end(blanks, first + position)
        position += len(block)
        if blanks := (blanks + 1) * is_blank:  # another archive may be joined on
            if blanks > MOST_BLANK_BLOCKS:
                raise EOFError
            start = position
            continue
        header = tar_header(block)
        padded = file.read(size := header.size + -header.size % TAR_BLOCK)
        if len(padded) < size:
            raise EOFError
        content, position = padded[: header.size], position + size
        if header.type == tarfile.GNUTYPE_LONGNAME:
            long_name = content.rstrip(b"\0")
        elif header.type == tarfile.XHDTYPE:
            long_name = found[1] if (found := PAX_PATH.search(content)) else b""
        else:
            folder, name = posixpath.split(
                long_name.decode(errors="replace") or header.name
            )
            stem, _, ending = name.partition(".")
            if stem and ending and not header.isdir():
                if not header.isreg():
                    raise ScriptError(
                        f"The tar member {name} is a link: pack the files themselves."
                    )
                key = posixpath.join(folder, stem).removeprefix("./")
                yield TarMember(start, position, key, ending.lower(), content)
            start, long_name = position, b""
    if not ends_file:
        require_archive_end(blanks, first + position)
    elif not blanks:
        raise EOFError


def json_keys(content: object) -> dict[str, object]:
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        return dict(json.loads(content).items()) if isinstance(content, bytes) else {}
    return {}


class TarShards(SequentialFormat):
    """The keys of a member "json" are columns too, such as "json.label"."""

    title, default_id = "a tar file", KEY_COLUMN
    has_told_of_photos = False

    def rows_in(
        self,
        file: IO[bytes],
        columns: Sequence[str] | None,
        first: int,
        ends_file: bool,
    ) -> Iterator[StoredRow]:
        kept = {"json" if name.startswith("json.") else name for name in columns or ()}
        for key, grouped in itertools.groupby(
            tar_members(file, first, ends_file), lambda member: member.key
        ):
            members = list(grouped)
            cells = {KEY_COLUMN: key.encode()} | {
                member.ending: member.content for member in members
            }
            if len(cells) <= len(members):
                raise ScriptError(
                    f"Two tar members of {key!r} have one ending: give each row a name of its own."
                )
            if columns:
                self.account_for_others(key, cells.keys(), kept)
            wanted = (
                cells
                if columns is None
                else {name: cells.get(name) for name in sorted({KEY_COLUMN, *kept})}
            )
            yield StoredRow(
                members[0].start, members[-1].end - members[0].start, wanted
            )

    @functools.cached_property
    def first_endings(self) -> Collection[str]:
        pieces = (self.whole_pieces(shard)[0] for shard in range(len(self.shards)))
        rows = (row for own in pieces for row in self.stored_rows(own, None, 2**14))
        return next(rows).cells.keys()

    def account_for_others(self, key: str, endings: Set[str], kept: Set[str]) -> None:
        """By the format's rule `a.1.jpg` is a column of the row `a`, where a row may be meant."""
        for ending in endings - kept:
            if ending.rpartition(".")[2] in kept and ending not in self.first_endings:
                raise ScriptError(
                    f"The tar member {key}.{ending} would not be read, as a row's name "
                    "ends at its first point: pack the files under names with no other."
                )
            if ending.endswith(PHOTO_ENDINGS) and not self.has_told_of_photos:
                self.has_told_of_photos = True
                problem = "some photos are not read, as the spec names no column of their ending"
                tell(
                    f"In {self.shards[0].path} or a later shard, {problem}. An ending starts at a name's first point."
                )

    def search_row(self, file: IO[bytes]) -> int | None:
        """The first member that is found may have its long name before that, so it is passed over."""
        position = file.seek(file.tell() + -file.tell() % TAR_BLOCK)
        while block := file.read(TAR_BLOCK):
            if block[257:262] == b"ustar":
                with contextlib.suppress(EOFError):
                    tar_header(block)
                    break
            position += len(block)
        file.seek(position)
        members = itertools.islice(tar_members(file, position, False), 1, None)
        first = next(members, None)
        return next(
            (position + own.start for own in members if first and own.key != first.key),
            None,
        )

    def names_in(self, row: StoredRow) -> Sequence[str]:
        return [
            *row.cells,
            *(f"json.{key}" for key in json_keys(row.cells.get("json"))),
        ]

    def row_names(self, rows: pa.Table) -> list[str]:
        places = zip(
            rows[KEY_COLUMN].to_pylist(), rows[SHARD_COLUMN].to_pylist(), strict=True
        )
        return [
            f"{key.decode()!r} of {self.shards[shard].path}" for key, shard in places
        ]

    def typed_column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        if name.startswith("json."):
            records = list(map(json_keys, rows["json"].to_pylist()))
            with failing_as(
                f"The rows from {self.row_names(rows[:1])[0]} on differ in the type of {name!r}"
            ):
                return pa.chunked_array(
                    [[record.get(name.removeprefix("json.")) for record in records]]
                )
        if name == "cls":  # which WebDataset takes for a class's index
            with contextlib.suppress(pa.ArrowInvalid):
                texts = pc.utf8_trim_whitespace(rows[name].cast(pa.string()))
                if (numbers := texts.cast(pa.int64())).cast(pa.string()).equals(texts):
                    return numbers
        return rows[name]

    def table(self, source: str, rows: pa.Table, columns: Sequence[str]) -> Table:
        for name in (name for name in rows.column_names if rows[name].null_count):
            lacking = self.row_names(rows.filter(rows[name].is_null()))
            tell(
                f"{source}: {name!r} is not in {counted(len(lacking), 'row')}, first row {lacking[0]}."
            )
        return super().table(source, rows, columns)
