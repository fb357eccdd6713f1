"""The input `array`."""

import os
import re
import sys
from typing import Any

import numpy as np

from ..backend.files import one_line
from ..data.examples import Examples
from ..data.rows import Rows, Wanted
from ..data.streams import Stream
from .base import Input, Port
from .limits import Limit


def is_in_memory(cells: Any) -> bool:
    """Whether it is one array of numbers, and not a file that is mapped."""
    return type(cells) is np.ndarray and cells.dtype.kind in "biuf"


def fits_shape(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return shape in (found, (*found, 1)) or found == (*shape, 1)


def array_in(cell: Any, shape: tuple[int, ...], home: str) -> Any:
    """A cell holds an array, a .npy file's path, or a flat list of numbers."""
    if isinstance(cell, str | os.PathLike) and str(cell).lower().endswith(".npy"):
        return np.load(os.path.join(home, cell))
    if isinstance(cell, str):
        cell = [float(word) for word in re.findall(r"[^][;,()\s]+", cell)]
    values = np.asarray(cell)
    is_flat = values.ndim == 1 and values.size == np.prod(shape)
    return values.reshape(shape) if is_flat else values


def flaw_of(batch: Any, shape: tuple[int, ...], dtype: str) -> tuple[int, str] | None:
    """The first row that is no such array, and why."""
    if batch.dtype.kind not in "biuf":
        return 0, "this is not an array of numbers"
    if not fits_shape(batch.shape[1:], shape):
        return 0, f"this is {batch.shape[1:]}, but the spec says {shape}"
    flat, top = batch.reshape(len(batch), -1), 2**31 - 1 if dtype == "int32" else 3e38
    wrong = ~((flat.min(1) >= -top) & (flat.max(1) <= top))
    if wrong.any():
        return wrong.argmax(), f"this holds NaN, or a number too large for {dtype}"
    if dtype == "int32" and batch.dtype.kind == "f" and (flat % 1).any():
        return (flat % 1).any(1).argmax(), "this holds a number that is not whole"
    return None


def checked_batch(
    batch: Any,
    shape: tuple[int, ...],
    dtype: str,
    rows: Rows,
    column: str,
    first: int = 0,
) -> Any:
    if flaw := flaw_of(batch, shape, dtype):
        sys.exit(f"{rows.place(first + flaw[0], column)}: {flaw[1]}.")
    return batch.reshape(-1, *shape)


def read_arrays(rows: Rows, column: str, shape: tuple[int, ...], dtype: str) -> Any:
    """In memory where the source has them there, and streamed where it has not."""
    cells = rows.cells(column)
    if is_in_memory(cells):
        values = checked_batch(cells, shape, dtype, rows, column)
        return values.astype(dtype) if values.itemsize > 4 else values

    def fetch(index: int) -> tuple[Any, str]:
        try:
            values = array_in(cells[index], shape, rows.homes[0])
        except (OSError, ValueError, EOFError) as error:
            sys.exit(f"{rows.place(index, column)}: {one_line(error)}.")
        [values] = checked_batch(values[None], shape, dtype, rows, column, index)
        return np.array(values, dtype, order="C"), rows.place(index, column)

    stream = Stream(np.arange(len(rows)), fetch, shape, dtype)
    is_held = type(cells) is np.ndarray and not str(cells[0]).lower().endswith(".npy")
    return np.asarray(stream) if is_held else stream


class Array(Input):
    takes_arrays = True

    def __init__(
        self,
        column: str,
        shape: tuple[int, ...],
        dtype: str = "float32",
        limit: Limit | None = None,
    ) -> None:
        super().__init__(shape, limit=limit, dtype=dtype)
        self.column = column

    def wanted(self, rows: Rows) -> Wanted:
        return Wanted(large=[self.column])

    def read(self, rows: Rows) -> Any:
        return read_arrays(rows, self.column, self.shape, self.dtype)

    def ports(self, training: Examples) -> list[Port]:
        sample = np.asarray(training.x[:8]).astype(self.dtype)
        return [Port(self.column, sample, "The array as it is.")]
