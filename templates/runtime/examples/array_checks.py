"""Holding arrays to the shape and the type that a spec states."""

from typing import TypeGuard

import numpy as np

from ..errors import ScriptError
from ..sources.rows import Rows


def is_in_memory(cells: object) -> TypeGuard[np.ndarray]:
    """Whether it is one array of numbers, and not a file that is mapped."""
    return type(cells) is np.ndarray and cells.dtype.kind in "biuf"


def fits_shape(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return shape in (found, (*found, 1)) or found == (*shape, 1)


def flaw_of(
    batch: np.ndarray, shape: tuple[int, ...], dtype: str
) -> tuple[int, str] | None:
    """The first row that is no such array, and why."""
    if batch.dtype.kind not in "biuf":
        return 0, "this is not an array of numbers"
    if not fits_shape(batch.shape[1:], shape):
        return 0, f"this is {batch.shape[1:]}, but the spec says {shape}"
    if batch.dtype.kind != "f" and batch.itemsize <= 2:  # which every type can hold
        return None
    flat, top = batch.reshape(len(batch), -1), 2**31 - 1 if dtype == "int32" else 3e38
    wrong = ~((flat.min(1) >= -top) & (flat.max(1) <= top))
    if wrong.any():
        return wrong.argmax(), f"this holds NaN, or a number too large for {dtype}"
    if dtype == "int32" and batch.dtype.kind == "f" and (flat % 1).any():
        return (flat % 1).any(1).argmax(), "this holds a number that is not whole"
    return None


def checked_batch(
    batch: np.ndarray,
    shape: tuple[int, ...],
    dtype: str,
    rows: Rows,
    column: str,
    first: int = 0,
) -> np.ndarray:
    if flaw := flaw_of(batch, shape, dtype):
        raise ScriptError(f"{rows.place(first + flaw[0], column)}: {flaw[1]}.")
    return batch.reshape(-1, *shape)
