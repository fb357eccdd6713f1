"""A table's columns, whatever file they came from."""

import collections
import dataclasses
import json
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import ScriptError
from ...names import EMPTY_CELLS, fold, shortened
from ..rows import Cells, NumberedRows
from .quotes import BLANKS

WIDEST_PACKED = 16  # letters, which then take no more room than a string object


def as_cells(column: pa.ChunkedArray) -> Cells:
    encoded = column.dictionary_encode().combine_chunks()
    trimmed, codes = pc.utf8_trim(encoded.dictionary, BLANKS), encoded.indices
    if not trimmed.equals(encoded.dictionary):
        again = trimmed.dictionary_encode()
        trimmed, codes = again.dictionary, again.indices.take(codes)
    return Cells(trimmed.to_numpy(zero_copy_only=False), codes.to_numpy())


def as_texts(column: pa.ChunkedArray) -> np.ndarray:
    """Short ones lie side by side, which takes far less time and memory than objects."""
    width = pc.max(pc.binary_length(column)).as_py() or 0
    if not 0 < width <= WIDEST_PACKED or not pc.all(pc.string_is_ascii(column)).as_py():
        return np.asarray(column.to_numpy())
    padded = pc.ascii_rpad(column, width, "\0").combine_chunks().buffers()[2]
    letters = np.frombuffer(padded, np.uint8, len(column) * width)
    return letters.astype(np.uint32).view(f"U{width}")


def as_floats(column: pa.ChunkedArray) -> np.ndarray | None:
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


def positions_of(names: Sequence[str]) -> dict[str, list[int]]:
    positions = collections.defaultdict(list)
    for at, name in enumerate(names):
        positions[fold(name)].append(at)
    return positions


def only_position(
    path: str, names: Sequence[str], positions: Mapping[str, list[int]], column: str
) -> int:
    if len(found := positions[fold(column)]) != 1:
        problem = f"{path} has {len(found) or 'no'} columns named {column!r}"
        raise ScriptError(f"{problem}; its header is {shortened(names, 2000)}.")
    return found[0]


@dataclasses.dataclass(eq=False)
class Table(NumberedRows):
    """Its columns are text, unless a subclass has them in another type."""

    path: str
    names: list[str]
    columns: Mapping[int, pa.ChunkedArray]  # by position
    rows: np.ndarray  # each one's number, as a spreadsheet shows it
    separator: str = ","
    has_header: bool = True
    # Where its format has types: for each column, which cells it stores as numbers.
    typed: Mapping[int, np.ndarray] | None = None
    truths: Collection[int] = ()  # the columns that it stores as true or false
    # For each column that can't be read, why not.
    flaws: Mapping[int, str] = dataclasses.field(default_factory=dict)
    is_a_sheet: bool = True  # which people lay out, with notes below it
    is_padded: bool = False  # with spaces that are no part of its cells
    # Gives, by number and as they were written, the rows whose cells lost a carriage return.
    written_rows: Callable[[], Mapping[int, list[str]]] = dict
    files: Sequence[tuple[str, int]] = ()  # a folder's, with their rows
    reads_as_stored: bool = False
    point: str | None = None  # its decimal mark, once its numbers have shown one
    trained_point: str | None = None  # that of the training data, if it was a comma

    def __post_init__(self) -> None:
        self.source, self.positions = self.path, positions_of(self.names)
        self.encoded: dict[int, Cells] = {}
        self.units: dict[str, str] = {}  # of the parsed columns that have one

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, column: str) -> int:
        at = only_position(self.path, self.names, self.positions, column)
        if at in self.flaws:
            raise ScriptError(self.flaws[at])
        return at

    def text_or_none(self, position: int) -> pa.ChunkedArray | None:
        return self.columns[position]

    def strings_at(self, position: int) -> pa.ChunkedArray:
        return self.columns[position]

    def strings(self, column: str) -> pa.ChunkedArray:
        return self.strings_at(self.position(column))

    def holds_text(self, column: str) -> bool:
        return True

    def stored_numbers(self, column: str) -> np.ndarray | None:
        """As floats, where the file holds the column as numbers."""
        if self.typed is None:
            return None
        cells, is_typed = self.strings(column), self.is_typed(column)
        is_text = pc.not_equal(cells.filter(~is_typed), "")
        return None if pc.any(is_text).as_py() else as_floats(cells)

    def is_categorical(self, column: str) -> bool:
        return False

    def is_typed(self, column: str) -> np.ndarray:
        """Which of its cells are stored as numbers."""
        return (self.typed or {}).get(self.position(column), np.zeros(len(self), bool))

    def stored_values(self, column: str) -> np.ndarray | None:
        """Where no cell is text, and each number prints as it was written. A gap is None."""
        if self.typed is None:
            return None
        cells, is_truth = self[column], self.position(column) in self.truths
        if not (is_truth or (self.is_typed(column) | ~cells.map(bool, bool)).all()):
            return None
        values = {text: json.loads(text.lower() or "null") for text in cells.distinct}
        is_exact = all(str(value) == text for text, value in values.items() if text)
        return cells.map(values.get) if is_exact else None

    def id_texts(self, column: str) -> np.ndarray:
        """A program's spaces count, unlike those in a sheet."""
        if self.is_a_sheet:
            return as_texts(pc.utf8_trim(self.strings(column), BLANKS))
        return np.asarray(self.strings(column).to_numpy())

    def exact_texts(self, column: str) -> np.ndarray:
        found = (
            self.texts(column) if self.is_padded else self.strings(column).to_numpy()
        )
        texts, at = np.array(found, object), self.position(column)
        for number, cells in self.written_rows().items():
            index = self.rows.searchsorted(number)
            if number in self.rows[index : index + 1] and "\r" in "".join(
                cells[at : at + 1]
            ):
                texts[index] = cells[at]
        return texts

    def cells(self, column: str) -> np.ndarray:
        """Text, but for bytes, lists and records."""
        return self[column].all()

    def title(self, index: int) -> tuple[int, str]:
        """A row's first filled cell, with its position."""
        cells = ((at, self.cell(index, at)) for at in range(len(self.names)))
        return next((found for found in cells if found[1]), (0, ""))

    def cell(self, index: int, position: int) -> str:
        row = range(len(self))[index]
        return str(self.excerpt(position, range(row, row + 1))[0].as_py().strip(BLANKS))

    def excerpt(self, position: int, rows: range) -> pa.ChunkedArray:
        """The texts of a few rows. Arrow's `take` would first join the whole column."""
        cells = self.strings_at(position)
        return pa.chunked_array([[cells[row].as_py() for row in rows]], pa.string())

    def at(self, position: int) -> Cells:
        if position not in self.encoded:
            self.encoded[position] = as_cells(self.strings_at(position))
        return self.encoded[position]

    def __getitem__(self, column: str) -> Cells:
        return self.at(self.position(column))

    def texts(self, column: str) -> np.ndarray:
        """As `table[column].all()`, but quicker where few cells are alike."""
        return np.asarray(pc.utf8_trim(self.strings(column), BLANKS).to_numpy())

    def has_point(self, column: str) -> bool:
        return bool(pc.any(pc.match_substring(self.strings(column), ".")).as_py())

    def sample(self, column: str, count: int) -> Cells:
        """Cells from all through the table."""
        rows = range(0, len(self), max(len(self) // count, 1))
        return as_cells(self.excerpt(self.position(column), rows))

    def words_for_gaps(self, column: str, is_gap: np.ndarray) -> set[str]:
        return set(as_cells(self.strings(column).filter(is_gap)).distinct) - {""}

    def plain_numbers(self, column: str, point: str | None) -> np.ndarray | None:
        """None where a cell needs a closer look, as any point does that may not be decimal."""
        cells = self.strings(column)
        if point != "." and self.has_point(column):
            return None
        return as_floats(
            pc.replace_substring(cells, ",", ".") if point == "," else cells
        )

    def number(self, index: int) -> object:
        return self.rows[index]

    def text_at(self, index: int, column: str) -> str:
        return self.cell(index, self.position(column))


def text_table(
    source: str, columns: Mapping[str, np.ndarray], point: str | None
) -> Table:
    """Of text in memory. A point is decimal, unless `point` or a cell shows otherwise."""
    arrays = [pa.chunked_array([cells], pa.string()) for cells in columns.values()]
    rows, separator = np.arange(len(arrays[0])), ";" if point == "," else ","
    return Table(source, list(columns), dict(enumerate(arrays)), rows, separator)
