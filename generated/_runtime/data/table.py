"""The one table reader, for the scripts, `tpugen init` and `tpugen audit`."""

import collections
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .names import EMPTY_CELLS, counted, fold, shortened
from .table_files import TableFormat, table_bytes
from .table_layout import Header, find_header, looks_like_data
from .table_quotes import BLANKS
from .table_rows import read_rows


class Cells(NamedTuple):
    """A column of text. Work is done once for each different cell, not for each row."""

    distinct: Any
    codes: Any

    def map(self, function: Callable[[str], Any], dtype: Any = object) -> Any:
        results = np.fromiter(map(function, self.distinct), dtype, len(self.distinct))
        return results[self.codes]

    def all(self) -> Any:
        return self.distinct[self.codes]


def as_cells(column: Any) -> Cells:
    encoded = pc.utf8_trim(column, BLANKS).dictionary_encode().combine_chunks()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    return Cells(distinct, encoded.indices.to_numpy())


def as_floats(column: Any) -> Any:
    """None unless every cell is a finite number with no marks but a point, or is missing."""
    try:
        values = column.cast(pa.float64())
    except pa.ArrowInvalid:
        column = pc.utf8_trim(column, BLANKS)
        is_missing = pc.is_in(pc.ascii_lower(column), pa.array(EMPTY_CELLS))
        try:
            values = pc.if_else(is_missing, None, column).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    return None if pc.any(pc.is_inf(values)).as_py() else values.to_numpy()


def stated_names(
    path: str, header: Header, columns: Sequence[str], absent: Sequence[str]
) -> list[str]:
    """Those of `columns=`. A file to predict on may lack the `absent` ones."""
    fewer = [name for name in columns if fold(name) not in map(fold, absent)]
    for names in (list(columns), fewer):
        if len(header.cells) >= len(names) and not any(header.cells[len(names) :]):
            return names
    sys.exit(
        f"{path} has {len(header.cells)} columns, but `columns` names {len(columns)}."
    )


def positions_of(names: Sequence[str]) -> dict[str, list[int]]:
    positions = collections.defaultdict(list)
    for at, name in enumerate(names):
        positions[fold(name)].append(at)
    return positions


class Table:
    """With no `wanted` columns it finds the header by its looks, or numbers the columns."""

    point: str | None = None  # its decimal mark, once its numbers have shown one

    def __init__(
        self,
        path: str,
        wanted: Sequence[str] = (),
        form: TableFormat | None = None,
        absent: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        form = form or TableFormat()
        data, first_number, self.stores_numbers = table_bytes(path, form)
        header = find_header(data, [*wanted, *optional])
        if header and form.columns and header.matches < len(set(map(fold, wanted))):
            header = find_header(data, ())
        if not header:
            sys.exit(f"{path} is empty.")
        self.path, self.separator, self.names = path, header.separator, header.cells
        self.has_header = bool(header.matches) or not (
            form.columns or looks_like_data(header)
        )
        if not self.has_header and form.columns:
            self.names = stated_names(path, header, form.columns, absent)
        elif not self.has_header and wanted:
            problem = f"{path} has no header, or no columns named {wanted[0]!r}"
            sys.exit(f"{problem}: add one, or name them in order with `columns`.")
        elif not self.has_header:
            self.names = [f"column_{at + 1}" for at in range(len(header.cells))]
        self.positions = positions_of(self.names)
        for name in wanted:
            self.position(name)
        self.columns, self.rows = read_rows(
            path, data, header, self.has_header, first_number
        )
        self.encoded: dict[int, Cells] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, column: str) -> int:
        found = self.positions[fold(column)]
        if len(found) != 1:
            problem = f"{self.path} has {len(found) or 'no'} columns named {column!r}"
            sys.exit(f"{problem}; its header is {shortened(self.names, 2000)}.")
        return found[0]

    def at(self, position: int) -> Cells:
        if position not in self.encoded:
            self.encoded[position] = as_cells(self.columns[position])
        return self.encoded[position]

    def __getitem__(self, column: str) -> Cells:
        return self.at(self.position(column))

    def texts(self, column: str) -> Any:
        """As `table[column].all()`, but quicker where few cells are alike."""
        return pc.utf8_trim(self.columns[self.position(column)], BLANKS).to_numpy()

    def row(self, index: int) -> list[str]:
        return [column[index].as_py().strip(BLANKS) for column in self.columns]

    def has_point(self, column: str) -> bool:
        found = pc.match_substring(self.columns[self.position(column)], ".")
        return bool(pc.any(found).as_py())

    def sample(self, column: str, count: int) -> Cells:
        """Cells from all through the table."""
        rows = np.arange(0, len(self), max(len(self) // count, 1))
        cells = self.columns[self.position(column)]
        return as_cells(pa.chunked_array([[cells[row].as_py() for row in rows]]))

    def plain_numbers(self, column: str, point: str | None) -> Any:
        """None where a cell needs a closer look, as any point does that may not be decimal."""
        cells = self.columns[self.position(column)]
        if point != "." and self.has_point(column):
            return None
        return as_floats(
            pc.replace_substring(cells, ",", ".") if point == "," else cells
        )

    def refuse(self, column: str, wrong: Any, problem: str) -> None:
        """Stop at the first row for which `wrong` holds."""
        if wrong.any():
            cells, at = self[column], wrong.argmax()
            text = cells.distinct[cells.codes[at]]
            cell = shortened(text) if text else "an empty cell"
            sys.exit(
                f"{self.path}, row {self.rows[at]}, column {column!r}: {cell} {problem}."
            )

    def count(self, column: str, found: Any, problem: str) -> None:
        if found.any():
            cells = f"{self.path}: {column!r} has {counted(found.sum(), 'cell')}"
            print(f"{cells} {problem}, first in row {self.rows[found.argmax()]}.")


class TextColumns(Table):
    """Columns of text that are in memory, to be read as a file's would be."""

    def __init__(
        self, source: str, columns: Mapping[str, Any], point: str | None
    ) -> None:
        """Unless `point` is a comma, a point is decimal where no cell shows otherwise."""
        self.path, self.stores_numbers = source, False
        self.separator = ";" if point == "," else ","
        self.names, self.positions = list(columns), positions_of(list(columns))
        self.columns = [
            pa.chunked_array([cells], pa.string()) for cells in columns.values()
        ]
        self.rows, self.encoded = np.arange(len(self.columns[0])), {}
