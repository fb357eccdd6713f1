"""Examples as a source gives them."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np


@dataclasses.dataclass
class Examples:
    source: str  # for messages
    x: Any  # an array, or images that stand in for one
    y: Any = None
    ids: Any = None
    rows: Any = None  # of a table, as a spreadsheet numbers them
    groups: Any = None  # that a split must keep whole
    has_indices: bool = False  # whether `y` is known to hold class indices
    columns: Sequence[str] | None = None  # a table's numbers, which come first in `x`
    categories: Mapping[str, Any] | None = None  # and the rest
    contents: int | None = (
        None  # a checksum of streamed images, once they are read ahead
    )

    def __len__(self) -> int:
        return len(self.x)

    def all_ids(self) -> Any:
        return np.arange(len(self)) if self.ids is None else self.ids

    def place(self, index: int) -> str:
        """Where a reader finds that example."""
        if self.rows is not None:
            return f"row {self.rows[index]}"
        return f"example {index if self.ids is None else self.ids[index]}"

    def take(self, chosen: Any) -> Self:
        parts = {"y": self.y, "rows": self.rows, "groups": self.groups}
        kept = {name: part[chosen] for name, part in parts.items() if part is not None}
        ids = self.all_ids()[chosen]
        return dataclasses.replace(self, x=self.x[chosen], ids=ids, **kept)

    def read_ahead(self, cache: bool | str) -> None:
        """Check or cache what is streamed. Arrays need neither."""


def names_checksum(names: Any, total: int) -> int:
    """As of an array of equally long texts, which it never holds whole."""
    texts = [str(name) for name in names]
    width = max([1, *map(len, texts)])
    for text in texts:
        padded = text.ljust(width, "\0").encode("utf-32-le", "surrogatepass")
        total = zlib.crc32(padded, total)
    return total


def checksum(*splits: Examples) -> int:
    """Streamed files count by name here. Their `contents` are known only later."""
    total = 0
    for split in splits:
        if isinstance(split.x, np.ndarray):
            total = zlib.crc32(np.ascontiguousarray(split.x).data, total)
        else:
            total = names_checksum(split.ids, total)
        if split.y is not None:
            total = zlib.crc32(np.ascontiguousarray(split.y).data, total)
    return total
