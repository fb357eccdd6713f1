"""Finding a table's separator and its header, from what is asked of it."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import ScriptError
from ...names import fold
from .columns import only_position, positions_of
from .quotes import BLANKS, is_like_a_number

ROWS_LOOKED_AT, MOST_TITLE_ROWS = 200, 30
FIRST_UNNAMED = "Unnamed: 0"  # as pandas calls the row names that it and R write


@dataclasses.dataclass(frozen=True)
class TableFormat:
    """What a spec says of a table's file."""

    columns: Sequence[str] | None = None  # their names, where it has no header
    encoding: str | None = None
    sheet: str | int | None = None  # a workbook's, by name or counted from 1
    is_new: bool = False  # a file to predict on, which may have been saved another way


class TableRequest(NamedTuple):
    needed: Sequence[str] = ()  # columns, which also tell the header from titles
    form: TableFormat = TableFormat()
    absent: Sequence[str] = ()  # that a file with no header may lack
    optional: Sequence[str] = ()
    # A stored run's checksum and values are of cells, and of rows, as they were read then.
    cells_as_stored: bool = False
    rows_as_stored: bool = False


class Header(NamedTuple):
    separator: str
    index: int  # type: ignore[assignment]  # among all the rows, empty ones too
    cells: list[str]
    matches: int  # how many of the wanted columns it names
    below: list[list[str]]  # the first rows after it
    above: list[tuple[int, list[str]]]  # the filled rows before it, with their indices


def find_header(
    readings: Mapping[str, Iterable[list[str]]], wanted: Collection[str]
) -> Header | None:
    """The row that names the most wanted columns, or else the first that is as full as most.

    `readings` has the rows as each separator would cut them.
    """
    names, best = {fold(name) for name in wanted}, None
    for separator, records in readings.items():
        stripped = (
            (index, [cell.strip(BLANKS) for cell in cells])
            for index, cells in enumerate(records)
        )
        filled = (row for row in stripped if any(row[1]))
        rows = list(itertools.islice(filled, ROWS_LOOKED_AT))
        widths = collections.Counter(len(cells) for _, cells in rows)
        for at, (index, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
            [(width, count)] = widths.most_common(1)
            matches = len(names.intersection(map(fold, cells))) if names else 0
            is_full = len(cells) >= width > 1 and sum(map(bool, cells)) > width / 2
            is_regular = is_full and count / len(rows) > 0.8
            score = (matches, is_full, is_regular, width if is_full else 0, -index)
            if best is None or score > best[0]:
                below = [cells for _, cells in rows[at + 1 :]]
                best = score, Header(separator, index, cells, matches, below, rows[:at])
    return best[1] if best else None


def numbers_its_columns(header: Header) -> bool:
    """As pandas does for columns that have no names. A row of data would have values that other rows have."""
    cells = header.cells[header.cells[:1] == [""] :]
    is_count = len(cells) > 2 and cells == list(map(str, range(len(cells))))
    return is_count and not all(
        any(row[at : at + 1] == [cell] for row in header.below)
        for at, cell in enumerate(header.cells)
    )


def looks_like_data(header: Header) -> bool:
    """Whether a table has no header, as its first row is like those below it."""
    if numbers_its_columns(header):
        return False
    numbers, repeats = [], 0
    for at, cell in enumerate(header.cells):
        column = [cells[at] for cells in header.below if cells[at : at + 1] > [""]]
        like_numbers = sum(map(is_like_a_number, column))
        if like_numbers > 0.9 * len(column) and re.search(r"\w", cell):
            if not is_like_a_number(cell):
                return False
            numbers.append(cell)
        # A file that was joined on brings its header, whose names come in no other row.
        others = (cells for cells in header.below if cells != header.cells)
        is_in_others = any(cells[at : at + 1] == [cell] for cells in others)
        repeats += bool(cell) and is_in_others
    if not numbers:
        return repeats > 0
    # Columns may be named 0, 1, 2 or by years.
    if len(numbers) > 1 and all(cell.isdecimal() for cell in numbers):
        is_counting = set(np.diff([float(cell) for cell in numbers])) == {1}
        return not is_counting or repeats == len(header.cells)
    return True


def from_first_data(header: Header) -> Header:
    """With no header, rows that have many gaps may come before the first full one."""
    for index, cells in reversed(header.above):
        filled = [cell for cell in cells if cell]
        is_data = len(filled) > 1 or is_like_a_number(filled[0])
        if len(cells) != len(header.cells) or not is_data:
            break
        header = Header(header.separator, index, *header[2:])
    return header


def stated_names(
    path: str, header: Header, columns: Sequence[str], absent: Sequence[str]
) -> list[str]:
    """Those of `columns=`. A file to predict on may lack the `absent` ones."""
    fewer = [name for name in columns if fold(name) not in map(fold, absent)]
    for names in (list(columns), fewer):
        if len(header.cells) >= len(names) and not any(header.cells[len(names) :]):
            return names
    raise ScriptError(
        f"{path} has {len(header.cells)} columns, but `columns` names {len(columns)}."
    )


def named_header(
    path: str,
    readings: Callable[[], Mapping[str, Iterable[list[str]]]],
    request: TableRequest,
) -> tuple[Header, list[str], bool]:
    """The first row that counts, the columns' names, and whether they are that row."""
    needed, stated = request.needed, request.form.columns
    header = find_header(readings(), [*needed, *request.optional])
    if header and stated and header.matches < len(set(map(fold, needed))):
        header = find_header(readings(), ())
    if not header:
        raise ScriptError(f"{path} is empty.")
    if header.matches or not (stated or looks_like_data(header)):
        names, has_header = header.cells, True
    elif stated and numbers_its_columns(header) and not request.rows_as_stored:
        problem = f"{path}, row {header.index + 1} counts 0, 1, 2, so it may be a header or a row"
        raise ScriptError(
            f"{problem}: give the file a header with the names in `columns`."
        )
    elif stated:
        names, has_header = stated_names(path, header, stated, request.absent), False
    elif needed:
        problem = f"{path} has no header, or no columns named {needed[0]!r}"
        raise ScriptError(f"{problem}: add one, or name them in order with `columns`.")
    else:
        names, has_header = [
            f"column_{at + 1}" for at in range(len(header.cells))
        ], False
    if not (has_header or request.rows_as_stored):
        header = from_first_data(header)
    is_asked_for = fold(FIRST_UNNAMED) in map(fold, [*needed, *request.optional])
    if is_asked_for and not names[0] and fold(FIRST_UNNAMED) not in map(fold, names):
        names = [FIRST_UNNAMED, *names[1:]]
    positions = positions_of(names)
    for name in needed:  # said first, as the rows of another table would not fit
        only_position(path, names, positions, name)
    return header, names, has_header
