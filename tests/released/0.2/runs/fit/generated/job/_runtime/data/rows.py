"""Rows with named columns, which is what every source gives to named fields."""

import abc
import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .names import fold, shortened


class Wanted(NamedTuple):
    """Columns, by how they are read."""

    small: Sequence[str] = ()  # held in memory as they are
    numbers: Sequence[str] = ()  # held in memory, parsed
    large: Sequence[str] = ()  # read as batches need them, where the source allows

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.small, *self.numbers, *self.large]))


def all_wanted(parts: Sequence[Wanted]) -> Wanted:
    groups = zip(Wanted(), *parts, strict=True)
    return Wanted(*(list(dict.fromkeys(itertools.chain(*group))) for group in groups))


class Rows(abc.ABC):
    """Call `open`, then `gather`, and then ask for columns."""

    source: str  # for messages
    id: str | None = None  # the column that names a row
    names: Sequence[str] = ()  # of the columns, once it is open
    numbering: Any = None  # where a reader would not count rows from 0
    file_column: str | None = None  # one that surely holds paths, not text
    point: str | None = None  # the decimal mark that it has, or that training had
    homes: Sequence[str] = ("",)  # folders that a cell's path may start from

    @abc.abstractmethod
    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        """Find the columns' names. These are some that it should have."""

    @abc.abstractmethod
    def gather(self, wanted: Wanted) -> None:
        """Go through the rows once."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def cells(self, column: str) -> Any:
        """As they are stored: an array, or for a large column anything with an index."""

    @abc.abstractmethod
    def texts(self, column: str) -> Any:
        """An array of strings, where a gap is an empty one."""

    @abc.abstractmethod
    def numbers(self, column: str) -> Any:
        """An array of floats, where a gap is NaN."""

    def ids(self, column: str) -> Any:
        return self.cells(column)

    def lacks_ids(self) -> None:
        """New rows need none."""
        self.id = None

    def require_one_folder(self, column: str) -> None:  # noqa: B027
        """Before a column is taken for paths."""

    def has(self, column: str) -> bool:
        return column in self.names or fold(column) in map(fold, self.names)

    def name_of(self, column: str) -> str:
        """As the source spells it."""
        if column in self.names:
            return column
        found = [name for name in self.names if fold(name) == fold(column)]
        if len(found) != 1:
            problem = f"{self.source} has {len(found) or 'no'} columns named {column!r}"
            sys.exit(f"{problem}; it has {shortened(list(self.names), 2000)}.")
        return found[0]

    def place(self, index: int, column: str) -> str:
        row = index if self.numbering is None else self.numbering[index]
        return f"{self.source}, row {row}, column {column!r}"

    def refuse(self, column: str, wrong: Any, problem: str) -> None:
        """Stop at the first row for which `wrong` holds."""
        if np.any(wrong):
            text = self.texts(column)[index := int(np.argmax(wrong))]
            cell = shortened(text) if text else "an empty cell"
            sys.exit(f"{self.place(index, column)}: {cell} {problem}.")
