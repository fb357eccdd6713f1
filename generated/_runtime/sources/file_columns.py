"""Columns that name files."""

import os
import re
from typing import TypeGuard

import numpy as np

from ..account import tell
from ..errors import ScriptError
from .indexed import Indexed
from .listed_files import FileFinder
from .rows import Rows, Wanted

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def filled_in(pattern: str, rows: Rows) -> list[str]:
    """A path for each row, from such as "photos/{id}.jpg"."""
    pieces = PLACEHOLDER.split(pattern)
    columns = [
        rows.texts(piece) if at % 2 else [piece] * len(rows)
        for at, piece in enumerate(pieces)
    ]
    return list(map("".join, zip(*columns, strict=True)))


def find_files(rows: Rows, column: str, names: list[str]) -> tuple[str, np.ndarray]:
    """The folder that a column's paths start from, and each one as it is on the disk."""
    rows.require_one_folder(column)
    finders = [FileFinder(home) for home in rows.homes]
    find = next((finder for finder in finders if finder(names[0])), finders[0])
    if find is not finders[0]:
        tell(f"The files that {rows.source} lists are read from {find.folder or '.'}.")
    paths = []
    for index, name in enumerate(names):
        if len(found := find(name)) != 1:
            problem = "fits several files" if found else "is not a file"
            place = rows.place(index, column)
            raise ScriptError(f"{place}: {name!r} {problem} in {find.folder or '.'}.")
        paths += found
    return find.folder, np.array(paths, object)


def is_pattern(column: str, rows: Rows) -> bool:
    return bool(PLACEHOLDER.search(column)) and column not in rows.names


def column_or_pattern(column: str, rows: Rows) -> Wanted:
    if is_pattern(column, rows):
        return Wanted(PLACEHOLDER.findall(column))
    return Wanted(large=[column])


def are_paths(cells: Indexed) -> TypeGuard[list[str] | np.ndarray]:
    """Those of a lazy source are looked at one by one."""
    return isinstance(cells, list | np.ndarray) and isinstance(
        cells[0], str | os.PathLike
    )


def cells_or_paths(column: str, rows: Rows) -> tuple[str, Indexed]:
    """The folder that paths start from, and the cells, where each path is of a real file."""
    cells = filled_in(column, rows) if is_pattern(column, rows) else rows.cells(column)
    if are_paths(cells) and column != rows.file_column:
        return find_files(rows, column, list(map(str, cells)))
    return rows.homes[0], cells
