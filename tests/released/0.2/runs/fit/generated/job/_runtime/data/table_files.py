"""Every kind of table file, as a CSV file."""

import csv
import dataclasses
import gzip
import io
import json
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..backend.files import one_line, read_bytes
from ..backend.optional import library_for

# What `surrogateescape` leaves of a byte that is no UTF-8, and its Western letter.
WESTERN_LETTERS = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)
}
STRAY_BYTE = re.compile("[\udc80-\udcff]")
# A word of accented letters alone, or a byte that Windows-1252 does not have.
NOT_WESTERN = re.compile(
    "(?<![A-Za-z\udcc0-\udcff])[\udcc0-\udcff]{3,}|[\udc81\udc8d\udc8f\udc90\udc9d]"
)


@dataclasses.dataclass(frozen=True)
class TableFormat:
    """What a spec says of a table's file."""

    columns: Sequence[str] | None = None  # their names, where it has no header
    encoding: str | None = None
    sheet: str | int | None = None  # a workbook's, by name or counted from 1
    is_new: bool = False  # a file to predict on, which may have been saved another way


class TableBytes(NamedTuple):
    data: bytes
    first_number: int  # that a reader would give to its first row
    stores_numbers: bool  # rather than only text, so that a point is always decimal


def has_table_ending(path: str) -> bool:
    endings = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".json")
    return path.lower().removesuffix(".gz").endswith(endings)


def as_western(path: str, text: str) -> str:
    """Spreadsheets on Western Windows write such bytes."""
    advice = 'state its encoding, as in encoding="cp1251"'
    if found := NOT_WESTERN.search(text):
        line = text.count("\n", 0, found.start()) + 1
        sys.exit(f"{path}, line {line}: this is not UTF-8 or Windows-1252; {advice}.")
    print(f"{path} is not all UTF-8: took it as Windows-1252. If it is not, {advice}.")
    return text.translate(WESTERN_LETTERS)


def decode_table(path: str, data: bytes, form: TableFormat) -> str:
    encoding = form.encoding or json.detect_encoding(data)
    try:
        text = data.decode(encoding, "strict" if form.encoding else "surrogateescape")
    except (UnicodeError, LookupError) as error:
        sys.exit(f"Could not read {path} as {encoding}: {error}.")
    if len(re.findall("[\0-\x08\x0e-\x19]", text[:4000])) > 4 + len(text[:4000]) / 100:
        sys.exit(f"{path} is not text. If it is a table, state its `encoding`.")
    if not text.isascii() and STRAY_BYTE.search(text):
        return as_western(path, text)
    if not (form.encoding or encoding.startswith("utf-8")):
        print(f"{path} is not UTF-8: took it as {encoding.upper()}.")
    return text


def is_unicode(data: bytes) -> bool:
    """Whether it can only have been saved as UTF-8, UTF-16 or UTF-32."""
    text = data.decode("utf-8", "surrogateescape")
    return json.detect_encoding(data) != "utf-8" or not STRAY_BYTE.search(text)


def workbook_text(path: str, data: bytes, form: TableFormat) -> str:
    openpyxl, text = library_for(f"Reading {path}", "openpyxl"), io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        names = [sheet.title for sheet in sheets]
        stated = [
            sheet
            for number, sheet in enumerate(sheets, 1)
            if form.sheet in (number, sheet.title)
        ]
        if form.sheet is not None and not stated and not form.is_new:
            sys.exit(f"{path} has no sheet {form.sheet!r}, only {names}.")
        if not stated and len(sheets) > 1:
            print(f"{path} has the sheets {names}: took the first. `sheet` picks one.")
        sheet = (stated or sheets)[0]
        sheet.reset_dimensions()  # some programs state too few rows
        rows = list(sheet.values)
    width = max(map(len, rows), default=0)
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue()


def parquet_bytes(path: str, data: bytes) -> bytes:
    table, columns, text = (
        pa.parquet.read_table(pa.BufferReader(data)),
        {},
        io.BytesIO(),
    )
    # pandas stores an index that counts as its first and last numbers.
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:
            counting = range(index["start"], index["stop"], index["step"])
            columns[str(index["name"])] = pa.array(counting)
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            if pa.types.is_nested(column.type):
                column = pc.binary_join(column.cast(pa.list_(pa.string())), ";")
            columns[name] = column.cast(pa.string())
        except pa.ArrowException:
            print(f"Skipping the column {name!r} of {path}: it holds {column.type}.")
    pa.csv.write_csv(pa.table(columns), text)
    return text.getvalue()


def json_lines_text(path: str, text: str) -> str:
    if text.lstrip().startswith("["):
        sys.exit(
            f"{path} is one JSON list: save it as JSON Lines, with an object a line."
        )
    records, table = [], io.StringIO()
    for number, line in enumerate(text.split("\n"), 1):
        try:  # numbers stay as they were written
            record = json.loads(line.strip() or "{}", parse_int=str, parse_float=str)
            cells = dict(record.items())
        except (ValueError, AttributeError):
            sys.exit(f"{path}, line {number}: this is not one JSON object.")
        for name, value in cells.items():
            if isinstance(value, list):
                cells[name] = ";".join(map(str, value))
        records.append(cells)
    names = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(table, names)
    writer.writeheader()
    writer.writerows(records)
    return table.getvalue()


def table_bytes(path: str, form: TableFormat) -> TableBytes:
    """Whatever it was, it becomes UTF-8."""
    try:
        data = read_bytes(path)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(b"PK\x03\x04") and b"xl/workbook" in data:
            return TableBytes(workbook_text(path, data, form).encode(), 1, True)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return TableBytes(parquet_bytes(path, data), 0, True)
    except Exception as error:  # each library raises its own kinds
        sys.exit(f"Could not read {path}: {one_line(error)}")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sys.exit(f"{path} is an archive, or a workbook but no .xlsx: save it as CSV.")
    if form.sheet is not None and not form.is_new:
        sys.exit(f"{path} is not a workbook, so it has no sheet {form.sheet!r}.")
    if form.encoding and form.is_new and is_unicode(data):
        form = TableFormat()
    text = decode_table(path, data, form)
    if re.match(r'\ufeff?\s*(\[\s*)?\{\s*"', text):
        text = json_lines_text(path, text.lstrip("\ufeff"))
        return TableBytes(text.encode(errors="replace"), 0, True)
    if not (text.isascii() and len(text) == len(data)):
        data = text.lstrip("\ufeff").encode(errors="replace")
    return TableBytes(data.replace(b"\0", b"") if b"\0" in data else data, 1, False)
