"""The one table reader, for the scripts, `tpugen init` and `tpugen audit`."""

import collections
import io
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .names import EMPTY_CELLS, fold, shortened
from .table_files import TableFormat, table_text
from .table_layout import BLANKS, Header, data_rows, find_header, looks_like_data

SAMPLED_ROWS = 1000
EMPTY_SPELLINGS = [
    "NaN",
    *(case(cell) for cell in EMPTY_CELLS for case in (str, str.upper, str.title)),
]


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
    codes, distinct = pd.factorize(column.to_numpy(object))
    return Cells(np.array([cell.strip(BLANKS) for cell in distinct], object), codes)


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


class Table:
    """With no `wanted` columns it finds the header by its looks, or numbers the columns."""

    def __init__(
        self,
        path: str,
        wanted: Sequence[str] = (),
        form: TableFormat | None = None,
        absent: Sequence[str] = (),
    ) -> None:
        form = form or TableFormat()
        text, first_number = table_text(path, form)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = [*text.replace("\0", "").split("\n"), ""]
        header = find_header(lines, wanted)
        if header and form.columns and header.matches < len(set(map(fold, wanted))):
            header = find_header(lines, ())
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
        self.positions = collections.defaultdict(list)
        for at, name in enumerate(self.names):
            self.positions[fold(name)].append(at)
        for name in wanted:
            self.position(name)
        self.records, self.rows = data_rows(
            path, lines, header, self.has_header, first_number
        )
        self.texts: dict[str, Cells] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, column: str) -> int:
        found = self.positions[fold(column)]
        if len(found) != 1:
            problem = f"{self.path} has {len(found) or 'no'} columns named {column!r}"
            sys.exit(f"{problem}; its header is {shortened(self.names, 2000)}.")
        return found[0]

    def parse(
        self,
        records: list[str],
        texts: Iterable[str],
        numbers: Iterable[str] = (),
        point: str = ".",
    ) -> dict[str, Any]:
        """One pass of pandas' C parser. Of `numbers`, it converts those that it can."""
        as_text = {name: self.position(name) for name in texts}
        positions = {name: self.position(name) for name in numbers} | as_text
        if not positions:
            return {}
        with warnings.catch_warnings(
            action="ignore"
        ):  # that a column's types are mixed
            frame = pd.read_csv(
                io.BytesIO("\n".join(records).encode(errors="replace")),
                sep=self.separator,
                header=None,
                usecols=sorted(set(positions.values())),
                dtype=dict.fromkeys(as_text.values(), object),
                na_values=dict.fromkeys(
                    {*positions.values()} - {*as_text.values()}, EMPTY_SPELLINGS
                ),
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                decimal=point,
            )
        if len(frame) != len(records):
            sys.exit(
                f"{self.path} has {len(records)} rows, but {len(frame)} were read."
            )
        return {name: frame[at] for name, at in positions.items()}

    def sample(self, columns: Iterable[str]) -> dict[str, Cells]:
        """The text of rows from all through the table."""
        records = self.records[:: max(len(self) // SAMPLED_ROWS, 1)]
        return {
            name: as_cells(cells)
            for name, cells in self.parse(records, columns).items()
        }

    def load(
        self, texts: Iterable[str], numbers: Iterable[str] = (), point: str = "."
    ) -> dict[str, Any]:
        """Keep the text of `texts`, and give those of `numbers` that are plainly numbers."""
        unread = [name for name in texts if name not in self.texts]
        parsed = self.parse(self.records, unread, numbers, point)
        self.texts |= {name: as_cells(parsed[name]) for name in unread}
        arrays = {
            name: cells.to_numpy()
            for name, cells in parsed.items()
            if name not in unread
        }
        return {
            name: array for name, array in arrays.items() if array.dtype.kind in "if"
        }

    def __getitem__(self, column: str) -> Cells:
        self.load([column])
        return self.texts[column]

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
            cells = f"{self.path}: {found.sum()} cells of {column!r}"
            print(f"{cells} {problem}, first in row {self.rows[found.argmax()]}.")
