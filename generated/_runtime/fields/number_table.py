"""Several columns of numbers, side by side."""

from collections.abc import Sequence

import numpy as np

from ..sources.rows import Rows

ROWS_IN_CACHE = 4096  # so few at a time are turned far more quickly


def fill_with_numbers(table: np.ndarray, rows: Rows, columns: Sequence[str]) -> None:
    parts = [rows.numbers(column) for column in columns]
    for start in range(0, len(rows), ROWS_IN_CACHE):
        some = slice(start, start + ROWS_IN_CACHE)
        table[some].T[:] = [part[some] for part in parts] or 0


def number_table(rows: Rows, columns: Sequence[str]) -> np.ndarray:
    """A row of these columns' numbers for each row."""
    if len(columns) == 1:
        return np.asarray(rows.numbers(columns[0]), float)[:, None]
    fill_with_numbers(table := np.empty((len(rows), len(columns))), rows, columns)
    return table
