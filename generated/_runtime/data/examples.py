"""Examples as a source gives them."""

import dataclasses
import zlib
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


def checksum(*splits: Examples) -> int:
    """Streamed files count by name, as reading them all would take an epoch."""
    total = 0
    for split in splits:
        x = split.x if isinstance(split.x, np.ndarray) else split.ids.astype(str)
        for array in (x, x[:0] if split.y is None else split.y):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total
