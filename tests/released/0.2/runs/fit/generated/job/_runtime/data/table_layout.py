"""Finding a table's separator and its header."""

import collections
import io
import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from .names import fold
from .table_quotes import BLANKS, csv_reader, is_like_a_number

SEPARATORS = ",;\t|"
ROWS_LOOKED_AT, MOST_TITLE_ROWS = 200, 30


class Header(NamedTuple):
    separator: str
    index: int  # type: ignore[assignment]  # among all the rows, empty ones too
    cells: list[str]
    matches: int  # how many of the wanted columns it names
    below: list[list[str]]  # the first rows after it


def lines_of(data: bytes) -> Iterator[str]:
    """Each ends in a plain line feed, whichever system wrote it."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8")


def find_header(data: bytes, wanted: Collection[str]) -> Header | None:
    """The row that names the most wanted columns, or else the first that is as full as most."""
    names, best = {fold(name) for name in wanted}, None
    for separator in SEPARATORS:
        stripped = (
            (index, [cell.strip(BLANKS) for cell in cells])
            for index, cells in enumerate(csv_reader(lines_of(data), separator))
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
        like_numbers = sum(map(is_like_a_number, column))
        if like_numbers > 0.9 * len(column) and re.search(r"\w", cell):
            if not is_like_a_number(cell):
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
