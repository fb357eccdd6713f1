"""JSON Lines shards. A line is parsed only once it is due in a batch."""

import codecs
import contextlib
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from ...account import tell
from ...errors import ScriptError
from ...names import counted
from ...sources.tables.columns import Table
from ...sources.tables.json_lines import EXACT_JSON, json_table
from ..ranges import ShardFile
from .base import TABLE_BYTES
from .sequential import SequentialFormat, StoredRow


def line_record(line: bytes) -> dict[str, object] | None:
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return dict(EXACT_JSON.decode(line.decode("utf-8-sig").strip()).items())
    return None


class JsonShards(SequentialFormat):
    title = "a JSON Lines file"
    row_rule = "JSON Lines has one object on each line, and a line feed after it."

    def rows_in(
        self,
        file: IO[bytes],
        columns: Sequence[str] | None,
        first: int,
        ends_file: bool,
    ) -> Iterator[StoredRow]:
        start = 0
        for line in file:
            if not line.isspace() and line.strip() != codecs.BOM_UTF8:
                yield StoredRow(
                    start, len(line), {} if columns == () else {"line": line}
                )
            start += len(line)

    def search_row(self, file: IO[bytes]) -> int:
        file.readline()
        return file.tell()

    def names_in(self, row: StoredRow) -> Sequence[str]:
        line = row.cells["line"]
        assert isinstance(line, bytes)
        return list(line_record(line) or ())

    def number_at(self, shard: int, place: int) -> int:
        """Blank lines count, as in an editor."""
        file, count = self.opened(ShardFile(self.shards[shard]), shard), 1
        while place and (block := file.read(min(place, TABLE_BYTES))):
            count, place = count + block.count(b"\n"), place - len(block)
        return count

    def table(self, source: str, rows: pa.Table, columns: Sequence[str]) -> Table:
        names, records = np.array(self.row_names(rows), object), []
        for name, line in zip(names, rows["line"].to_pylist(), strict=True):
            if (record := line_record(line)) is None:
                raise ScriptError(
                    f"{source}, row {name}: this is not one JSON object in UTF-8."
                )
            if not record.keys() <= self.first_names:
                self.look_at_names(record, columns, f"{source}, row {name}")
            records.append(record)
        for column in columns:
            if lacking := [
                name
                for name, own in zip(names, records, strict=True)
                if column not in own
            ]:
                tell(
                    f"{source}: {column!r} is not in {counted(len(lacking), 'row')}, first row {lacking[0]}."
                )
        return json_table(source, records, columns, names)
