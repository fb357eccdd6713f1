"""An array that is worked out a batch at a time, from something smaller."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from .examples import Picks, Streamed, Values, in_chunks

SMALL_BYTES = 2**25  # an array that is worth holding whole, for speed


@dataclasses.dataclass
class Gathered(Streamed):
    keys: Values
    read: Callable[[np.ndarray], np.ndarray]  # from some keys to their rows
    shape: tuple[int, ...]
    dtype: str

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Picks) -> Self:
        return dataclasses.replace(self, keys=self.keys[rows])

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> np.ndarray:
        return np.asarray(self.read(np.asarray(self.keys)), dtype or self.dtype)

    def whole_if_small(self) -> Values:
        size = len(self) * np.prod(self.shape) * np.dtype(self.dtype).itemsize
        return self if size > SMALL_BYTES else np.concatenate(list(in_chunks(self)))

    def read_ahead(self, cache: bool | str) -> tuple[Values, int]:
        total = 0
        for chunk in in_chunks(self):
            is_text = chunk.dtype == object
            data = "\0".join(chunk).encode() if is_text else chunk.tobytes()
            total = zlib.crc32(data, total)
        return self, total
