"""The input `array`."""

import os
import re

import numpy as np

from ..errors import ScriptError, one_line
from ..examples.array_checks import checked_batch, is_in_memory
from ..examples.examples import Examples, Values
from ..examples.limits import Limit
from ..examples.streams import Fetched, Stream
from ..io.data_files import path_from, readable
from ..sources.rows import Rows, Wanted
from .input import Input, Port


def array_in(cell: object, shape: tuple[int, ...], home: str) -> np.ndarray:
    """A cell holds an array, a .npy file's path, or a flat list of numbers."""
    if isinstance(cell, str | os.PathLike) and str(cell).lower().endswith(".npy"):
        with readable(path_from(home, cell)) as file:
            return np.asarray(np.load(file))
    cell = cell.decode() if isinstance(cell, bytes) else cell
    if isinstance(cell, str):
        cell = [float(word) for word in re.findall(r"[^][;,()\s]+", cell)]
    values = np.asarray(cell)
    is_flat = values.ndim == 1 and values.size == np.prod(shape)
    return values.reshape(shape) if is_flat else values


def read_arrays(rows: Rows, column: str, shape: tuple[int, ...], dtype: str) -> Values:
    """In memory where the source has them there, and streamed where it has not."""
    cells = rows.cells(column)
    if is_in_memory(cells):
        values = checked_batch(cells, shape, dtype, rows, column)
        return values.astype(dtype) if values.itemsize > 4 else values

    def fetch(index: int) -> Fetched:
        cell = cells[index]  # whose errors name its place already
        try:
            values = array_in(cell, shape, rows.homes[0])
        except (OSError, ValueError, EOFError) as error:
            raise ScriptError(
                f"{rows.place(index, column)}: {one_line(error)}."
            ) from error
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

    def read(self, rows: Rows) -> Values:
        return read_arrays(rows, self.column, self.shape, self.dtype)

    def ports(self, training: Examples) -> list[Port]:
        sample = np.asarray(training.x[:8]).astype(self.dtype)
        return [Port(self.column, sample, "The array as it is.")]
