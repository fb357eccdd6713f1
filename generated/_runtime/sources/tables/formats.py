"""Opening a table, whose content tells its format. `init` and `audit` use this too."""

import contextlib
import gzip
import mmap
import os
import re
from collections.abc import Sequence
from typing import IO

import pyarrow as pa

from ...account import tell
from ...errors import ScriptError, failing_as
from ...io.files import is_folder, list_folder, open_bytes, read_bytes
from ...names import counted
from .columns import Table
from .delimited import csv_table
from .header import TableFormat, TableRequest
from .json_lines import json_lines_table
from .parquet import parquet_table
from .text import Contents, as_utf8
from .workbooks import workbook_table

GZIP, ZIP, OLD_WORKBOOK, PARQUET = (
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"PAR1",
)


def has_table_ending(path: str) -> bool:
    endings = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".json")
    return path.lower().rstrip("/").removesuffix(".gz").endswith(endings)


def is_parquet(file: IO[bytes]) -> bool:
    """The file is left at its start."""
    is_like = file.read(4) == PARQUET and file.seek(-4, os.SEEK_END) > 0
    is_like = is_like and file.read(4) == PARQUET
    file.seek(0)
    return is_like


def contents_of(file: IO[bytes]) -> Contents:
    """A local file is mapped, not copied, unless it is empty or its disk can't do that."""
    if isinstance(file, pa.OSFile):
        with contextlib.suppress(OSError, ValueError):
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


def read_table(path: str, request: TableRequest) -> Table:
    form = request.form
    if is_folder(path):
        return parquet_table(path, None, request)
    with failing_as(f"Could not read {path}"):
        # Arrow reads its own files in several threads.
        file = pa.OSFile(path) if os.path.isfile(path) else open_bytes(path)
        if read_bytes(path, 2) == GZIP:
            with file:
                file = pa.BufferReader(gzip.decompress(file.read()))
        if is_parquet(file):
            return parquet_table(path, file, request)
        with file:
            data = contents_of(file)
    if data[:4] == ZIP and data.find(b"xl/workbook") >= 0:
        return workbook_table(path, data[:], request)
    if data[:4] in (ZIP, OLD_WORKBOOK):
        problem = f"{path} is an archive, or a workbook but no .xlsx"
        raise ScriptError(f"{problem}: save it as CSV.")
    if form.sheet is not None and not form.is_new:
        raise ScriptError(
            f"{path} is not a workbook, so it has no sheet {form.sheet!r}."
        )
    data = as_utf8(path, data, form)
    if re.match(rb'\s*(\[\s*)?\{\s*"', data):
        return json_lines_table(path, data[:].decode(), request)
    if data.find(b"\0") >= 0:
        tell(f"{path}: left out {counted(data[:].count(0), 'NUL character')}.")
        data = data[:].replace(b"\0", b"")
    return csv_table(path, data, request)


def open_tables(paths: Sequence[str], request: TableRequest) -> list[Table]:
    """Those that have rows, as a program that writes parts may leave some empty."""
    tables = [read_table(path, request) for path in paths]
    filled = [table for table in tables if len(table)]
    for table in filled:
        table.reads_as_stored = request.cells_as_stored
        for name in request.needed:
            table.position(name)
    if not filled:
        raise ScriptError(f"{paths[0]} has no rows below its header.")
    if empty := [table.path for table in tables if not len(table)]:
        tell(f"Skipped {counted(len(empty), 'table')} with no rows, first {empty[0]}.")
    return filled


def open_table(
    path: str,
    needed: Sequence[str] = (),
    form: TableFormat | None = None,
    absent: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Table:
    """With no `needed` columns it finds the header by its looks, or numbers the columns."""
    request = TableRequest(needed, form or TableFormat(), absent, optional)
    return open_tables([path], request)[0]


def holds_parquet(path: str) -> bool:
    """Whether it is a folder whose first file is a Parquet file."""
    while is_folder(path):
        names = [name for name in list_folder(path) if not name.startswith((".", "_"))]
        if not names:
            return False
        path = os.path.join(path, names[0])
        if path.lower().endswith(".parquet") and not is_folder(path):
            return True
    return False
