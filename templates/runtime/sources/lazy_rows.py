"""Rows that are read one at a time, whose large columns are never held."""

from collections.abc import Mapping

from .arrays import ArrayRows
from .indexed import Indexed
from .lazy_column import LazyColumn


class LazyColumns(ArrayRows):
    """Its `stored` gives the small columns, and puts the large ones in `lazy`."""

    lazy: Mapping[str, LazyColumn] = {}

    def __len__(self) -> int:
        return len(self.cells(next(iter([*self.held, *self.lazy]))))

    def cells(self, column: str) -> Indexed:
        return self.held[column] if column in self.held else self.lazy[column]
