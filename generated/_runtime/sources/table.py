"""The source `table`: one file, a glob of them, or a folder of Parquet files."""

import os
from collections.abc import Sequence

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..io.files import matching
from ..names import id_column_among
from .indexed import Indexed
from .rows import Cells, Rows, Wanted
from .stored_values import of_one_type
from .tables.formats import open_tables
from .tables.header import TableFormat, TableRequest
from .tables.totals import read_numbers


def end_to_end(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts) if parts[1:] else parts[0]


class TableRows(Rows):
    """`like` is the training table, beside which a new one's files may lie too."""

    def __init__(
        self,
        path: str,
        id: str | None = None,
        form: TableFormat | None = None,
        like: str | None = None,
    ) -> None:
        self.source, self.id, self.form = path, id, form
        self.paths = matching(path) or [path]
        others = matching(like)[:1] if like and "://" not in like else []
        self.homes = list(dict.fromkeys(map(os.path.dirname, self.paths + others)))

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        # A file with no header may lack its targets, but not its ids.
        absent = [name for name in optional if name != self.id]
        form, as_stored = self.form or TableFormat(), self.reads_as_stored
        rules = as_stored, as_stored and not self.is_new
        request = TableRequest(needed, form, absent, optional, *rules)
        self.tables = open_tables(self.paths, request)
        self.names = [name for name in self.tables[0].names if name]
        self.id = self.id or (None if as_stored else id_column_among(self.names))
        self.groups_by_point = any(table.separator != "," for table in self.tables)
        self.numbering = self.tables[0].rows
        self.parts = [
            part
            for table in self.tables
            for part in table.files or [(table.path, len(table))]
        ]
        if len(self.paths) > 1:
            places = (
                f"{row} of {table.path}" for table in self.tables for row in table.rows
            )
            self.numbering = np.fromiter(places, object)
            ends = f"from {self.paths[0]} to {self.paths[-1]}"
            tell(f"{self.source}: read {len(self.paths)} files, {ends}.")

    def gather(self, wanted: Wanted) -> None:
        """Each file has a decimal mark of its own."""
        for table in self.tables:
            table.trained_point = self.point
        self.parsed = [
            read_numbers(table, wanted.numbers, wanted.listed) for table in self.tables
        ]
        self.point, units = self.tables[0].point, dict[str, str]()
        for table in self.tables:
            for column, unit in table.units.items():
                if (first := units.setdefault(column, unit)) != unit:
                    problem = f"{table.path}: {column!r} is in {unit}"
                    raise ScriptError(f"{problem}, but other files have it in {first}.")
        self.units = units

    def __len__(self) -> int:
        return sum(map(len, self.tables))

    def cells(self, column: str) -> Indexed:
        return end_to_end([table.cells(column) for table in self.tables])

    def texts(self, column: str) -> np.ndarray:
        return end_to_end([table[column].all() for table in self.tables])

    def exact_texts(self, column: str) -> np.ndarray:
        return end_to_end([own.exact_texts(column) for own in self.tables])

    def distinct(self, column: str) -> Cells:
        return super().distinct(column) if self.tables[1:] else self.tables[0][column]

    def stored_values(self, column: str) -> np.ndarray | None:
        found = (table.stored_values(column) for table in self.tables)
        parts = [part for part in found if part is not None]
        if len(parts) < len(self.tables):
            return None
        if len({part.dtype for part in parts}) > 1:
            parts = [np.fromiter(part, object) for part in parts]
        return of_one_type(end_to_end(parts))

    def ids(self, column: str) -> np.ndarray:
        if self.reads_as_stored and not self.is_new:
            return end_to_end([table.texts(column) for table in self.tables])
        if (values := self.stored_values(column)) is not None:
            return values
        return end_to_end([table.id_texts(column) for table in self.tables])

    def holds_text(self, column: str) -> bool:
        return self.tables[0].holds_text(column)

    def numbers(self, column: str) -> np.ndarray:
        return end_to_end([parsed[column] for parsed in self.parsed])

    def require_one_folder(self, column: str) -> None:
        if len(set(map(os.path.dirname, self.paths))) > 1:
            problem = f"{self.source} matches tables in several folders"
            raise ScriptError(
                f"{problem}, so the paths in {column!r} have no one start."
            )

    def lacks_ids(self) -> None:
        tell(f"{self.source} has no column {self.id!r}, so its rows count from 0.")
        super().lacks_ids()
