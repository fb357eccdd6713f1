"""The source `python`, which may give its rows one at a time."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..errors import ScriptError, one_line
from .arrays import as_column
from .columns import ColumnRows
from .indexed import Indexed
from .lazy_column import LazyColumn
from .lazy_rows import LazyColumns
from .rows import Wanted


def plain_cell(cell: object) -> object:
    """With no tie to the row that it came from, which may be large."""
    if isinstance(cell, str | bytes | os.PathLike) or not hasattr(cell, "__array__"):
        return cell
    return np.array(cell)[()]


class LazyRows(LazyColumns, ColumnRows):
    """Small columns are gathered once. Large ones are read as batches need them."""

    def __init__(
        self,
        source: str,
        rows: Indexed,
        id: str | None = None,
        homes: Sequence[str] = ("",),
    ) -> None:
        if not len(rows):
            raise ScriptError(f"{source} has no rows.")
        self.source, self.rows = source, rows
        self.lock = threading.Lock()  # the user's reader may seek in one open file
        self.keys = {str(key): key for key in self.row(0)}
        super().__init__(source, dict.fromkeys(self.keys, ()), id, homes)

    def row(self, index: int) -> Mapping[object, object]:
        try:
            with self.lock:
                row = self.rows[index]
        except Exception as error:  # whatever the user's reader raises
            problem = f"{type(error).__name__}: {one_line(error)}"
            raise ScriptError(
                f"{self.source} could not give row {index} ({problem})."
            ) from error
        if not isinstance(row, Mapping):
            problem = f"row {index} is a {type(row).__name__}"
            raise ScriptError(
                f"{self.source}: {problem}, not a dict from columns to values."
            )
        return row

    def cell(self, row: Mapping[object, object], index: int, name: str) -> object:
        key = self.keys[self.name_of(name)]
        if key not in row:
            raise ScriptError(
                f"{self.source}: row {index} has no {name!r}; a gap is None."
            )
        return row[key]

    def lazy_column(self, name: str) -> LazyColumn:
        return LazyColumn(
            lambda index: self.cell(self.row(index), index, name), len(self.rows)
        )

    def stored(self, wanted: Wanted) -> dict[str, np.ndarray]:
        small: dict[str, list[object]] = {
            name: [] for name in (*wanted.small, *wanted.numbers)
        }
        for index in range(len(self.rows) if small else 0):
            row = self.row(index)
            for name, cells in small.items():
                cells.append(plain_cell(self.cell(row, index, name)))
        self.lazy = {name: self.lazy_column(name) for name in wanted.large}
        return {name: as_column(cells) for name, cells in small.items()}


@runtime_checkable
class Keyed(Protocol):
    def keys(self) -> Iterable[object]: ...

    def __getitem__(self, key: object, /) -> object: ...


def aligned(
    source: str, columns: Mapping[str, Iterable[object]]
) -> dict[str, Iterable[object]]:
    """Columns that are Series or dicts are joined by their keys, as in pandas."""
    keyed = {
        name: cells
        for name, cells in columns.items()
        if type(cells) is not list and isinstance(cells, Keyed)
    }
    keys = next((list(cells.keys()) for cells in keyed.values()), [])
    found = dict(columns)
    for name, cells in keyed.items():
        if (own := list(cells.keys())) != keys:
            if not len(set(keys)) == len(keys) == len(own) or set(own) != set(keys):
                raise ScriptError(
                    f"{source}: {name!r} has another index than the first column."
                )
            found[name] = [cells[key] for key in keys]
        elif isinstance(cells, Mapping):
            found[name] = list(cells.values())
    return found


def frame_columns(source: str, frame: Any) -> dict[str, Iterable[object]]:
    """Of a DataFrame, whose type needs pandas to name it. A named index counts too."""
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ScriptError(f"{source} has two columns named {twice!r}.")
    columns = {str(name): cells for name, cells in frame.items()}
    for level, name in enumerate(frame.index.names):
        if name is not None:
            columns.setdefault(str(name), frame.index.get_level_values(level))
    return columns


def python_rows(
    source: str, given: object, id: str | None = None, homes: Sequence[str] = ("",)
) -> ColumnRows:
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        return ColumnRows(source, frame_columns(source, given), id, homes)
    if isinstance(given, Mapping):
        return ColumnRows(
            source, aligned(source, {str(key): given[key] for key in given}), id, homes
        )
    if isinstance(given, tuple | str) or not isinstance(given, Indexed):
        kinds = "a dict of arrays, a DataFrame, or rows that have `len` and an index"
        raise ScriptError(f"{source} must give {kinds}, not a {type(given).__name__}.")
    return LazyRows(source, given, id, homes)
