"""Finding a table's separator, header and rows, and refusing rows that would be misread."""

import collections
import csv
import itertools
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .names import fold

BLANKS = " \t\xa0\u200b\ufeff\x1a"
SEPARATORS = ",;\t|"
ROWS_LOOKED_AT, MOST_TITLE_ROWS = 200, 30
LIKE_A_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


class Header(NamedTuple):
    separator: str
    index: int  # type: ignore[assignment]  # among all the rows, empty ones too
    cells: list[str]
    matches: int  # how many of the wanted columns it names
    below: list[list[str]]  # the first rows after it


def csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def cells_of(record: str, separator: str) -> list[str]:
    return [cell.strip(BLANKS) for cell in next(csv_reader([record], separator), [])]


def with_ends(lines: list[str]) -> Iterator[str]:
    return (f"{line}\n" for line in lines)


def find_header(lines: list[str], wanted: Collection[str]) -> Header | None:
    """The row that names the most wanted columns, or else the first that is as full as most."""
    names, best = {fold(name) for name in wanted}, None
    for separator in SEPARATORS:
        stripped = (
            (index, [cell.strip(BLANKS) for cell in cells])
            for index, cells in enumerate(csv_reader(with_ends(lines), separator))
        )
        filled = (row for row in stripped if any(row[1]))
        rows = list(itertools.islice(filled, ROWS_LOOKED_AT))
        widths = collections.Counter(len(cells) for _, cells in rows)
        for at, (index, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
            [(width, count)] = widths.most_common(1)
            matches = len(names.intersection(map(fold, cells))) if names else 0
            is_full = len(cells) >= width and sum(map(bool, cells)) > max(width / 2, 1)
            is_regular = is_full and count / len(rows) > 0.8
            score = (matches, is_full, is_regular, width if is_full else 0, -index)
            if best is None or score > best[0]:
                below = [cells for _, cells in rows[at + 1 :]]
                best = score, Header(separator, index, cells, matches, below)
    return best[1] if best else None


def looks_like_data(header: Header) -> bool:
    """Whether a table has no header, as its first row is like those below it."""
    numbers, repeats = [], 0
    for at, cell in enumerate(header.cells):
        column = [cells[at] for cells in header.below if cells[at : at + 1] > [""]]
        like_numbers = sum(bool(LIKE_A_NUMBER.fullmatch(text[:40])) for text in column)
        if like_numbers > 0.9 * len(column) and re.search(r"\w", cell):
            if not LIKE_A_NUMBER.fullmatch(cell[:40]):
                return False
            numbers.append(cell)
        repeats += cell in column and header.cells not in header.below
    if not numbers:
        return repeats > 0
    # Columns may be named 0, 1, 2 or by years.
    if len(numbers) > 1 and all(cell.isdecimal() for cell in numbers):
        is_counting = set(np.diff([float(cell) for cell in numbers])) == {1}
        return not is_counting or repeats == len(header.cells)
    return True


def holds_whole_rows(record: str, separator: str, width: int) -> bool:
    """Whether each line of a cell that spans several would be a row, but for its quotes."""
    rows = [line.split(separator) for line in record.replace('"', "").split("\n")]
    if width < 2 or any(len(cells) != width for cells in rows):
        return False
    columns = zip(*rows, strict=True)
    has_numbers = any(
        all(LIKE_A_NUMBER.fullmatch(cell.strip()[:40]) for cell in column)
        for column in columns
    )
    return has_numbers or width > 2


def check_quotes(where: str, record: str, separator: str, width: int) -> None:
    """A stray quote makes one cell of all that lies before the next quote."""
    tidy = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', record)
    advice = 'remove it, or put the cell in quotes and write each " as ""'
    try:
        list(csv_reader([tidy], separator, strict=True))
    except csv.Error:
        sys.exit(f"{where}: a quote is never closed, and hides later rows; {advice}.")
    if holds_whole_rows(record, separator, width):
        sys.exit(f"{where}: a quote makes one cell of several rows; {advice}.")


def split_records(lines: list[str], separator: str) -> tuple[list[str], Any]:
    """Each row's text, which a quoted cell may spread over lines, and its number of cells."""
    if not any('"' in line for line in lines):
        return lines, np.array([line.count(separator) + 1 for line in lines])
    reader, records, widths, start = csv_reader(with_ends(lines), separator), [], [], 0
    for cells in reader:
        records.append("\n".join(lines[start : reader.line_num]))
        widths.append(len(cells))
        start = reader.line_num
    return records, np.array(widths)


def data_rows(
    path: str, lines: list[str], header: Header, has_header: bool, first_number: int
) -> tuple[list[str], Any]:
    """The text of each row that holds data, and its number as a spreadsheet shows it."""
    separator, width = header.separator, len(header.cells)
    records, widths = split_records(lines, separator)
    nothing = f'{BLANKS}{separator}"'
    heading = (
        records[header.index].strip(nothing).replace('"', "") if has_header else ""
    )
    start, longest = header.index + has_header, 2 * len(records[header.index]) + 9
    kept = []
    for index in range(start, len(records)):
        content = records[index].strip(nothing)
        if "\n" in content:
            where = f"{path}, row {index + first_number}"
            check_quotes(where, records[index], separator, width)
        # Files that were joined have their header again.
        if content and (len(content) > longest or content.replace('"', "") != heading):
            kept.append(index)
    if not kept:
        sys.exit(f"{path} has no rows below its header.")
    indices = np.array(kept)
    named = max(
        at + 1 for at, cell in enumerate(header.cells) if cell or not has_header
    )
    for index in indices[widths[indices] != width]:
        cells = cells_of(records[index], separator)
        if len(cells) < named or any(cells[width:]):
            problem = f"its cells do not line up: there are {len(cells)}, not {width}"
            sys.exit(f"{path}, row {index + first_number}: {problem}.")
    return [records[index] for index in kept], indices + first_number
