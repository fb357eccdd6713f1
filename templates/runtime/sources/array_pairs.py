"""The short form's `npz` and `python`: an array of inputs, and one of labels."""

import os

import numpy as np

from ..errors import ScriptError, failing_as
from ..io.data_files import file_bytes, readable
from ..io.libraries import library_for
from .arrays import ArrayRows
from .rows import GIVEN_ROWS, has_columns


def npz_pair_rows(path: str, x: str, y: str | None = None) -> ArrayRows:
    """Its other arrays are not read. A .npy file is the inputs alone."""
    with failing_as(f"Could not read {path}"), readable(path) as file:
        arrays = np.load(file)
        if isinstance(arrays, np.ndarray):
            return ArrayRows(path, {x: arrays})
        with arrays:
            names = [x, y] if y else [x]
            if missing := [name for name in names if name not in arrays]:
                raise ValueError(f"it has no array {missing[0]!r}, only {arrays.files}")
            return ArrayRows(path, {name: arrays[name] for name in names})


def input_array(path: str, name: str) -> np.ndarray:
    """A file's only array, or the one named "x" or "x_test", or else that of this name."""
    with failing_as(f"Could not read {path}"), readable(path) as file:
        is_archive = file_bytes(path, 2) == b"PK"
        stored = np.load(file).files if is_archive else []
    likely = stored if len(stored) == 1 else ["x", "x_test"]
    name = next((found for found in likely if found in stored), name)
    return np.asarray(npz_pair_rows(path, name).columns[name])


def python_pair_rows(source: str, arrays: object) -> ArrayRows:
    if not isinstance(arrays, tuple) or len(arrays) not in (2, 3):
        raise ScriptError(f"{source} must return (x, y) or (x, y, ids).")
    named = zip(("x", "y", "ids"), arrays, strict=False)
    columns = {name: np.asarray(part) for name, part in named if part is not None}
    return ArrayRows(source, columns, "ids" if "ids" in columns else None)


def given_array_rows(
    given: object, column: str, stored: str = "x", files: tuple[type, ...] = ()
) -> ArrayRows:
    """Inputs to predict on: in memory, or the `stored` array of a NumPy file.

    Rows of the types in `files` are read as files are.
    """
    if isinstance(given, str):
        return ArrayRows(given, {column: input_array(given, stored)})
    if has_columns(given):
        values = library_for("`predict`", "pandas").DataFrame(given).to_numpy()
        are_arrays = values.dtype == object and values.shape[1] == 1
        given = list(values[:, 0]) if are_arrays else values
    if (
        isinstance(given, list)
        and given
        and isinstance(given[0], (bytes, str, os.PathLike, *files))
    ):
        return ArrayRows(GIVEN_ROWS, {column: given})
    return ArrayRows(GIVEN_ROWS, {column: np.asarray(given)})
