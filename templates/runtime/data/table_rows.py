"""A table's rows of data. pyarrow parses them, once any that it would misread are dealt with."""

import csv
import io
import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .names import counted
from .table_layout import Header, lines_of
from .table_quotes import BLANKS, check_quotes, csv_reader

BLOCK_BYTES = 2**20


def parse_csv(
    data: bytes | memoryview, separator: str, width: int, longest_row: int
) -> Any:
    """Every cell as text. It raises ArrowInvalid at a row of another width."""
    names = [str(at) for at in range(width)]
    block = max(BLOCK_BYTES, 2 * longest_row, 4000 * width)
    return pa.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(column_names=names, block_size=block),
        pa.csv.ParseOptions(delimiter=separator, newlines_in_values=longest_row > 0),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def parse_if_regular(data: bytes, header: Header) -> Any:
    """None unless it starts with its header, and each line is one whole row."""
    end = len(data) - len(data[-99:]) + len(data[-99:].rstrip(b"\r\n"))
    separator = re.escape(header.separator.encode())
    heading = data[: data.find(b"\n")].rstrip()
    empty_row = re.compile(rb'\n[%b%b"\r]*(\n|$)' % (separator, BLANKS.encode()))
    if header.index or data.find(heading, 1) >= 0 or empty_row.search(data, 0, end):
        return None
    if b'"' in data and re.search(rb'[%b\n] +"' % separator, data):
        return None  # pyarrow takes a quote after a space for part of the cell
    if data.count(b'"', data.rfind(b"\n", 0, end) + 1) % 2:
        return None  # and a quote that the file's end cuts short for a closed one
    try:
        table = parse_csv(
            memoryview(data)[:end], header.separator, len(header.cells), 0
        )
    except pa.ArrowInvalid:
        return None
    return table if len(table) == data.count(b"\n", 0, end) + 1 else None


def parse_with_care(
    path: str, data: bytes, header: Header, has_header: bool, first_number: int
) -> tuple[Any, Any]:
    """Leaves out titles, empty rows and repeated headers, and names a row that does not fit."""
    separator, width = header.separator, len(header.cells)
    named = max(
        at + 1 for at, cell in enumerate(header.cells) if cell or not has_header
    )
    lines, tidy = [*lines_of(data), "\n"], io.StringIO()
    reader, writer = csv_reader(lines, separator), csv.writer(
        tidy, quoting=csv.QUOTE_ALL
    )
    first_rows: list[list[str]] = []
    emptied: list[int] = []  # rows that have cells, all of which are empty
    numbers: list[int] = []
    spanning, misfit, start, longest = {}, "", 0, 1
    for index, cells in enumerate(reader):
        record, start = "".join(lines[start : reader.line_num]), reader.line_num
        if index < header.index + has_header:
            continue
        if not "".join(cells).strip(BLANKS):
            if (cells or numbers) if width == 1 else len(cells) > 1 and numbers:
                emptied.append(index + first_number)
            continue
        if (
            has_header
            and cells[0].strip(BLANKS) == header.cells[0]
            and [cell.strip(BLANKS) for cell in cells] == header.cells
        ):
            continue  # of a file that was joined on
        where = f"{path}, row {index + first_number}"
        if record.count("\n") > 1 or start == len(lines):
            spanning[where] = record
        if not misfit and (len(cells) < named or "".join(cells[width:]).strip(BLANKS)):
            misfit = f"{where}: its cells do not line up: there are {len(cells)}, not {width}."
            if len(cells) > width:
                misfit += f" A cell that holds {separator!r} needs double quotes."
        cells = [*cells[:width], *[""] * (width - len(cells))]
        longest = max(longest, writer.writerow(cells))
        numbers.append(index + first_number)
        if len(first_rows) < 100:
            first_rows.append(cells)
    check_quotes(spanning, first_rows, separator)
    if misfit or not numbers:
        sys.exit(misfit or f"{path} has no rows below its header.")
    if skipped := [number for number in emptied if number < numbers[-1]]:
        rows = f"{counted(len(skipped), 'row')} with every cell empty, first row {skipped[0]}"
        print(f"{path}: skipped {rows}. Such rows get no position and no prediction.")
    return parse_csv(tidy.getvalue().encode(), ",", width, 4 * longest), np.array(
        numbers
    )


def read_rows(
    path: str, data: bytes, header: Header, has_header: bool, first_number: int
) -> tuple[list[Any], Any]:
    """The columns, and each row's number as a spreadsheet shows it."""
    table = parse_if_regular(data, header)
    if table is None or len(table) == has_header:
        table, numbers = parse_with_care(path, data, header, has_header, first_number)
        return table.columns, numbers
    numbers = np.arange(len(table)) + first_number
    return table.slice(int(has_header)).columns, numbers[int(has_header) :]
