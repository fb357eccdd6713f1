"""The source `table`: one file, or a glob of them."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.files import matching
from .rows import Rows, Wanted
from .table import Table
from .table_files import TableFormat
from .tables import read_numbers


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
        self.tables = [
            Table(path, needed, self.form, absent, optional) for path in self.paths
        ]
        self.names = [name for name in self.tables[0].names if name]
        self.numbering = self.tables[0].rows
        if len(self.tables) > 1:
            places = (
                f"{row} of {table.path}" for table in self.tables for row in table.rows
            )
            self.numbering = np.fromiter(places, object)

    def gather(self, wanted: Wanted) -> None:
        """Each file has a decimal mark of its own."""
        names = wanted.numbers
        self.parsed = [read_numbers(table, names, names) for table in self.tables]
        self.point = self.tables[0].point

    def __len__(self) -> int:
        return len(self.numbering)

    def cells(self, column: str) -> Any:
        return np.concatenate([table[column].all() for table in self.tables])

    def texts(self, column: str) -> Any:
        return self.cells(column)

    def numbers(self, column: str) -> Any:
        return np.concatenate([parsed[column] for parsed in self.parsed])

    def require_one_folder(self, column: str) -> None:
        if len(set(map(os.path.dirname, self.paths))) > 1:
            problem = f"{self.source} matches tables in several folders"
            sys.exit(f"{problem}, so the paths in {column!r} have no one start.")

    def lacks_ids(self) -> None:
        print(f"{self.source} has no column {self.id!r}, so its rows count from 0.")
        super().lacks_ids()
