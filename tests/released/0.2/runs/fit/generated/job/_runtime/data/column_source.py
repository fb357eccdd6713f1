"""Sources that hold whole columns: arrays, DataFrames and .npz files."""

import sys
import zipfile
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .examples import Examples
from .rows import Rows, Wanted
from .table import TextColumns
from .table_numbers import parse_numbers

# How None, NaN and pandas's gaps print.
PRINTED_GAPS = ("None", "nan", "<NA>", "NaT", "--")


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, list | tuple | set) or getattr(cell, "ndim", None):
        return ";".join(map(cell_text, cell))
    return "" if str(cell) in PRINTED_GAPS else str(cell)


def as_column(values: Any) -> Any:
    """An array with a row for each value, whatever those are."""
    if np.ma.is_masked(values):
        is_numeric = values.dtype.kind in "biuf"
        return (
            values.astype(float).filled(np.nan)
            if is_numeric
            else values.astype(object).filled("")
        )
    if hasattr(values, "__array__"):
        return values if isinstance(values, np.memmap) else np.asarray(values)
    cells = np.fromiter(values, object)
    if all(isinstance(cell, int | np.integer) for cell in cells):
        return np.array(cells.tolist())
    return cells


class ColumnRows(Rows):
    def __init__(
        self,
        source: str,
        columns: Mapping[Any, Any],
        id: str | None = None,
        homes: Sequence[str] = ("",),
    ) -> None:
        self.source, self.columns, self.id, self.homes = source, columns, id, homes

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        self.keys = {str(key): key for key in self.columns}
        self.names = list(self.keys)
        self.id = self.id or ("id" if self.has("id") else None)

    def stored(self, wanted: Wanted) -> dict[str, Any]:
        """Each column's values."""
        found = {}
        for name in wanted.names:
            values = self.columns[self.keys[self.name_of(name)]]
            if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
                problem = f"{self.source}: {name!r} is one value, not a column"
                sys.exit(f"{problem}; give one row as a list of one dict.")
            found[name] = as_column(values)
        return found

    def gather(self, wanted: Wanted) -> None:
        self.held = self.stored(wanted)
        lengths = {name: len(values) for name, values in self.held.items()}
        if len(set(lengths.values())) > 1:
            sys.exit(f"{self.source}: the columns differ in length: {lengths}.")
        if not len(self):
            sys.exit(f"{self.source} has no rows.")
        self.parsed = self.parse(
            [
                name
                for name in wanted.numbers
                if self.held[name].dtype.kind not in "biuf"
            ]
        )

    def parse(self, names: Sequence[str]) -> dict[str, Any]:
        """Of columns that hold text. A cell that is a number already stays as it is."""
        written, stored = {}, {}
        for name in names:
            cells, written[name] = self.held[name], self.texts(name)
            is_number = np.array([isinstance(cell, Real | Decimal) for cell in cells])
            stored[name] = is_number, cells[is_number].astype(float)
            written[name][is_number] = "0"
        if not names:
            return {}
        table = TextColumns(self.source, written, self.point)
        parsed = {
            name: values.copy()
            for name, values in parse_numbers(table, names, names).items()
        }
        for name, (is_number, values) in stored.items():
            parsed[name][is_number] = values
            self.refuse(name, np.abs(parsed[name]) > 3e38, "is too large")
        return parsed

    def __len__(self) -> int:
        return len(next(iter(self.held.values())))

    def cells(self, column: str) -> Any:
        return self.held[column]

    def texts(self, column: str) -> Any:
        return np.fromiter(map(cell_text, self.held[column]), object)

    def ids(self, column: str) -> Any:
        cells = self.held[column]
        return cells if cells.dtype.kind in "iu" else self.texts(column)

    def numbers(self, column: str) -> Any:
        if column in self.parsed:
            return self.parsed[column]
        values = self.held[column]
        if values.size != len(values):
            problem = f"{column!r} holds arrays of {values.shape[1:]}, not numbers"
            sys.exit(f"{self.source}: {problem}; read it with `array`.")
        values = values.astype(float).ravel()
        self.refuse(column, np.abs(values) > 3e38, "is too large")
        return values


def npz_rows(path: str) -> ColumnRows:
    try:
        with np.load(path) as arrays:
            return ColumnRows(path, dict(arrays))
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        sys.exit(f"Could not read {path} as named arrays: {error}")


def builtin_rows(examples: Examples) -> ColumnRows:
    return ColumnRows(examples.source, {"image": examples.x, "label": examples.y})
