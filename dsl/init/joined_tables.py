"""The tables that a glob matches, as one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..templates.runtime.io.files import matching
from ..templates.runtime.sources.tables.columns import Table
from ..templates.runtime.sources.tables.formats import open_tables
from ..templates.runtime.sources.tables.header import TableRequest


class JoinedTable(Table):  # type: ignore[misc]
    """It has the first part's columns."""

    def __init__(self, pattern: str, parts: Sequence[Table]) -> None:
        first, self.parts = parts[0], parts
        names = [name for name in first.names if name]
        rows = np.array([f"{row} of {part.path}" for part in parts for row in part.rows], object)
        blank = pa.chunked_array([pa.repeat("", len(rows))])
        columns = {
            at: (
                pa.chunked_array([chunk for part in parts for chunk in part.strings(name).chunks], pa.string())
                if self.holds_text(name)
                else blank
            )
            for at, name in enumerate(names)
        }
        super().__init__(pattern, names, columns, rows, first.separator, first.has_header, is_a_sheet=False)

    def holds_text(self, column: str) -> bool:
        return all(part.holds_text(column) for part in self.parts)

    def stored_numbers(self, column: str) -> np.ndarray | None:
        found = [numbers for part in self.parts if (numbers := part.stored_numbers(column)) is not None]
        return np.concatenate(found) if len(found) == len(self.parts) else None

    def is_categorical(self, column: str) -> bool:
        return all(part.is_categorical(column) for part in self.parts)

    def cells(self, column: str) -> np.ndarray:
        return np.concatenate([part.cells(column) for part in self.parts])


def has_types(table: Table) -> bool:
    """That a program chose, column by column."""
    return not (table.parts[0] if isinstance(table, JoinedTable) else table).is_a_sheet


def open_joined(pattern: str, expected: Sequence[str] = ()) -> Table:
    """`expected` has the names of columns that help to tell the header and the separator."""
    parts = open_tables(matching(pattern) or [pattern], TableRequest(optional=expected))
    return parts[0] if parts[0].path == pattern else JoinedTable(pattern, parts)
