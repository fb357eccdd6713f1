"""Examples: the values of each input and each target, by the field's name."""

import abc
import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

# The fields of a spec that names none. These are keywords, so no other field has them.
UNNAMED = ("input", "output")


Picks: TypeAlias = slice | np.ndarray  # some rows: a stretch, their numbers, or a mask


class Streamed(abc.ABC):
    """Stands in for an array: indexing picks rows, and `np.asarray` reads them."""

    dtype: str

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def __getitem__(self, rows: Picks) -> Self: ...

    @abc.abstractmethod
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> np.ndarray: ...

    @abc.abstractmethod
    def read_ahead(self, cache: bool | str) -> tuple["Values", int]:
        """Check or cache every row. Gives what to read from now on, and a checksum."""

    def stored_rows(self) -> Iterator[bytes] | None:
        """Each row's content, unless that is costly to read."""
        return (
            row.encode() if isinstance(row, str) else row.tobytes()
            for chunk in in_chunks(self)
            for row in chunk
        )


Values: TypeAlias = np.ndarray | Streamed  # of one field, with a row for each example


@dataclasses.dataclass
class Examples:
    source: str  # for messages
    inputs: dict[str, Values]
    targets: dict[str, Values] = dataclasses.field(default_factory=dict)
    ids: np.ndarray | None = None
    rows: np.ndarray | None = None  # of a table, as a spreadsheet numbers them
    groups: np.ndarray | None = None  # that a split must keep whole
    weights: np.ndarray | None = None  # of each row, in the training loss
    # Columns as they came, for the report and the prediction file.
    shown: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    parts: Sequence[tuple[str, int]] = ()  # the files that it joins, with their rows
    by_row: bool = True  # whether there is one for each row of the source
    has_indices: bool = False  # whether labels are known to be class indices
    contents: int | None = None  # a checksum of what streams, once it is read ahead
    # Of a fold's validation examples: all that were split, and their places among those.
    origin: tuple["Examples", np.ndarray] | None = None
    # Of a stream: whether these are only some of its rows, and a checksum of its files' names and sizes.
    is_a_part: bool = False
    identity: int | None = None

    def __len__(self) -> int:
        return len(next(iter((self.inputs or self.targets).values())))

    def of(self, *names: str) -> Self:
        """As one field sees them: `x` or `y` holds its values."""
        inputs = {name: self.inputs[name] for name in names if name in self.inputs}
        targets = {name: self.targets[name] for name in names if name in self.targets}
        return dataclasses.replace(self, inputs=inputs, targets=targets)

    @property
    def x(self) -> Values:
        """The values of the only input."""
        [values] = self.inputs.values()
        return values

    @property
    def y(self) -> Values:
        """The values of the only target."""
        [values] = self.targets.values()
        return values

    @y.setter
    def y(self, values: Values) -> None:
        [name] = self.targets
        self.targets[name] = values

    @property
    def are_streamed(self) -> bool:
        return any(isinstance(values, Streamed) for values in self.inputs.values())

    def all_ids(self) -> np.ndarray:
        return np.arange(len(self)) if self.ids is None else self.ids

    def place(self, index: int | np.integer) -> str:
        """Where a reader finds that example."""
        if self.rows is not None:
            return f"row {self.rows[index]}"
        return f"example {index if self.ids is None else self.ids[index]}"

    def take(self, chosen: Picks) -> "Examples":
        def taken(part: np.ndarray | None) -> np.ndarray | None:
            return None if part is None else part[chosen]

        return dataclasses.replace(
            self,
            inputs={name: values[chosen] for name, values in self.inputs.items()},
            targets={name: values[chosen] for name, values in self.targets.items()},
            ids=self.all_ids()[chosen],
            rows=taken(self.rows),
            groups=taken(self.groups),
            weights=taken(self.weights),
            shown={name: values[chosen] for name, values in self.shown.items()},
            origin=None,
            parts=(),
        )

    def read_ahead(self, cache: bool | str) -> None:
        """Check or cache what is streamed. Arrays need neither."""
        for parts in (self.inputs, self.targets):
            for name, values in parts.items():
                if isinstance(values, Streamed):
                    parts[name], found = values.read_ahead(cache)
                    self.contents = (31 * (self.contents or 0) + found) % 2**32


def pairs(
    source: str,
    x: np.ndarray,
    y: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Examples:
    """Examples for a spec that names no fields."""
    targets: dict[str, Values] = {} if y is None else {UNNAMED[1]: y}
    return Examples(source, {UNNAMED[0]: x}, targets, groups=groups)


def in_chunks(values: Values, size: int = 1024) -> Iterator[np.ndarray]:
    for start in range(0, len(values), size):
        yield np.asarray(values[start : start + size])


def sample_of(values: Values) -> np.ndarray:
    """An array whole, or some rows from all through what is streamed."""
    if isinstance(values, np.ndarray):
        return values
    return np.asarray(values[:: max(len(values) // 128, 1)])


def names_checksum(names: np.ndarray, total: int) -> int:
    """As of an array of equally long texts, which it never holds whole."""
    texts = [str(name) for name in names]
    width = max([1, *map(len, texts)])
    for text in texts:
        padded = text.ljust(width, "\0").encode("utf-32-le", "surrogatepass")
        total = zlib.crc32(padded, total)
    return total


def checksum(*splits: Examples) -> int:
    """What is streamed counts by name here. Its `contents` are known only later."""
    total = 0
    for split in splits:
        total ^= split.identity or 0
        weights = [] if split.weights is None else [split.weights]
        for values in (*split.inputs.values(), *split.targets.values(), *weights):
            if not isinstance(values, np.ndarray):
                total = names_checksum(split.all_ids(), total)
            elif values.dtype == object:
                text = "\0".join(values.ravel())
                total = zlib.crc32(text.encode(errors="surrogatepass"), total)
            else:
                total = zlib.crc32(np.ascontiguousarray(values).data, total)
    return total
