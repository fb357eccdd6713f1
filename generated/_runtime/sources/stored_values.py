"""Ids and keys that their source stores as numbers, truth values or dates."""

import datetime
from decimal import Decimal

import numpy as np

GAP_TYPES = ("NoneType", "NAType", "NaTType")  # Python's, and pandas's
NUMBER_TYPES = (int, float, np.integer, np.floating)
EXACT_WHOLE_FLOATS = 2**53


def as_one_array(cells: np.ndarray) -> np.ndarray | None:
    """Of objects with no gap. None for text, and for a mixture."""
    kinds = set(map(type, cells))
    if kinds <= {bool, np.bool_} or kinds == {np.datetime64}:
        return np.array(cells.tolist())
    are_numbers = all(issubclass(kind, NUMBER_TYPES) for kind in kinds)
    if are_numbers and kinds.isdisjoint({bool, np.timedelta64}):
        are_whole = all(abs(cell) < np.inf and cell == int(cell) for cell in cells)
        is_exact = np.abs(cells).max() < (2**63 if are_whole else EXACT_WHOLE_FLOATS)
        return cells.astype("int64" if are_whole else float) if is_exact else None
    is_one = len(kinds) == 1 and issubclass(kinds.pop(), Decimal | datetime.date)
    return cells if is_one else None


def of_one_type(cells: np.ndarray) -> np.ndarray | None:
    """With None or NaT for a gap. The result is None where only text can hold them all.

    Floats that are all whole become integers, as pandas stores those so beside a gap.
    """
    if cells.ndim != 1 or cells.dtype.kind not in "biufMO":
        return None
    if cells.dtype.kind in "biuM":
        return cells
    if cells.dtype.kind == "f":
        is_gap = np.isnan(cells)
    elif isinstance(cells[0], str):
        return None
    else:
        is_gap = np.array(
            [
                type(cell).__name__ in GAP_TYPES
                or (isinstance(cell, float | np.floating) and np.isnan(cell))
                for cell in cells
            ]
        )
    filled = cells[~is_gap]
    if cells.dtype.kind == "O":
        values = as_one_array(filled)
    else:
        are_whole = ((np.floor(filled) == filled) & (np.abs(filled) < 2**63)).all()
        values = filled.astype("int64") if are_whole else filled
    if values is None or not len(values):
        return None
    if not is_gap.any():
        return values
    whole = np.full(
        len(cells), None, values.dtype if values.dtype.kind == "M" else object
    )
    whole[~is_gap] = values
    return whole
