"""Rows from whole columns in memory."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..errors import ScriptError
from .indexed import Indexed
from .rows import Rows, Wanted

# How None, NaN and pandas's gaps print.
PRINTED_GAPS = ("None", "nan", "<NA>", "NaT", "--")


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    is_list = isinstance(cell, list | tuple | set) or getattr(cell, "ndim", None)
    if is_list and isinstance(cell, Iterable):
        return ";".join(map(cell_text, cell))
    return "" if str(cell) in PRINTED_GAPS else str(cell)


def as_column(values: Iterable[object]) -> np.ndarray:
    """An array with a row for each value, whatever those are."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        if values.dtype.kind in "biuf":
            return np.ma.filled(values.astype(float), np.nan)
        return np.ma.filled(values.astype(object), "")
    if hasattr(values, "__array__"):
        return values if isinstance(values, np.memmap) else np.asarray(values)
    cells = np.fromiter(values, object)
    if all(isinstance(cell, int | np.integer) for cell in cells):
        whole = np.array(cells.tolist())
        # NumPy would make floats of very long numbers, and numbers of truth values beside others.
        has_truths = any(isinstance(cell, bool) for cell in cells)
        return (
            whole
            if whole.dtype.kind in ("b" if has_truths else "iu") or not len(cells)
            else cells
        )
    return cells


class ArrayRows(Rows):
    """It reads no number from text, so it needs no table library."""

    def __init__(
        self,
        source: str,
        columns: Mapping[str, Iterable[object]],
        id: str | None = None,
        homes: Sequence[str] = ("",),
    ) -> None:
        self.source, self.columns, self.id, self.homes = source, columns, id, homes

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        self.names = list(self.columns)

    def stored(self, wanted: Wanted) -> dict[str, np.ndarray]:
        """Each column's values."""
        found = {}
        for name in wanted.names:
            values = self.columns[self.name_of(name)]
            is_one = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
            if is_one or not hasattr(values, "__len__"):
                problem = f"{self.source}: {name!r} is one value, not a column"
                raise ScriptError(f"{problem}; give one row as a list of one dict.")
            found[name] = as_column(values)
        return found

    def gather(self, wanted: Wanted) -> None:
        self.held = self.stored(wanted)
        lengths = {name: len(values) for name, values in self.held.items()}
        if len(set(lengths.values())) > 1:
            problem = f"the columns differ in length: {lengths}"
            raise ScriptError(f"{self.source}: {problem}.")
        if not len(self):
            raise ScriptError(f"{self.source} has no rows.")

    def __len__(self) -> int:
        return len(next(iter(self.held.values())))

    def cells(self, column: str) -> Indexed:
        return self.held[column]

    def texts(self, column: str) -> np.ndarray:
        return np.fromiter(map(cell_text, self.held[column]), object)

    def ids(self, column: str) -> np.ndarray:
        cells = self.held[column]
        if cells.dtype.kind in "iu":
            return cells
        if self.reads_as_stored and not self.is_new:
            return self.texts(column)
        exact = (cell if isinstance(cell, str) else cell_text(cell) for cell in cells)
        return np.fromiter(map(str, exact), object)

    def numbers(self, column: str) -> np.ndarray:
        values = self.held[column]
        if values.size != len(values):
            problem = f"{column!r} holds arrays of {values.shape[1:]}, not numbers"
            raise ScriptError(f"{self.source}: {problem}; read it with `array`.")
        values = values.astype(float).ravel()
        self.refuse(column, np.abs(values) > 3e38, "is too large")
        return values
