"""Rows to predict on that have no names, or that are in memory."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping

import numpy as np

from ..errors import ScriptError
from ..fields.collection import Fields
from ..fields.pixels import Pixels
from ..io.files import matching
from ..names import fold, shortened
from ..sources.array_pairs import input_array
from ..sources.columns import ColumnRows
from ..sources.npz import npz_rows
from ..sources.python import python_rows
from ..sources.rows import GIVEN_ROWS
from ..sources.text_file import read_text


def input_columns(fields: Fields) -> list[str]:
    """In the spec's order. An image's pattern counts as a column."""
    unopened = ColumnRows("", {})
    unopened.names = [field.column for field in fields.inputs.values()]
    found = (field.columns_in_order(unopened) for field in fields.inputs.values())
    return list(dict.fromkeys(itertools.chain(*found)))


def is_one_example(values: np.ndarray, fields: Fields) -> bool:
    """Whether an array of pixels or samples has no axis for the rows."""
    field = next(iter(fields.inputs.values()))
    if values.dtype.kind not in "biuf" or values.shape[1:] == field.shape:
        return False
    if isinstance(field, Pixels):
        return bool(
            values.ndim == 2 and values.shape[1] != np.prod(field.shape)
        ) or values.shape[2:] in ((1,), (3,), (4,))
    return (
        field.takes_arrays and values.ndim == len(field.shape) and field.shape != (1,)
    )


def unnamed_rows(source: str, values: Iterable[object], fields: Fields) -> ColumnRows:
    """They are the only column that the model reads, or else a table of all of them."""
    names = input_columns(fields)
    if len(names) == 1:
        if isinstance(values, np.ndarray) and is_one_example(values, fields):
            values = values[None]
        return ColumnRows(source, {names[0]: values})
    values = values if isinstance(values, np.ndarray) else np.array(values, object)
    readers = [field for field in fields.inputs.values() if not field.is_derived]
    if readers[1:] or values.shape[1:] != (len(names),):
        problem = f"{source} is an array of {values.shape}, which names no columns"
        raise ScriptError(f"{problem}, but the model reads {shortened(names, 1000)}.")
    return ColumnRows(source, dict(zip(names, values.T, strict=True)))


def array_file_rows(path: str, fields: Fields) -> ColumnRows:
    if path.lower().endswith(".npy"):
        return unnamed_rows(path, input_array(path, "x"), fields)
    rows = npz_rows(path)
    [name, *others] = rows.columns or [""]
    if name and not others and name not in input_columns(fields):
        return unnamed_rows(path, rows.columns[name], fields)
    return rows


def given_rows(
    given: object,
    fields: Fields,
    id: str | None = None,
    like: str | None = None,
    folder: str | None = None,
) -> ColumnRows:
    """`like` is the training table, beside which their files may lie, or in `folder`."""
    source, homes = GIVEN_ROWS, [""] if folder is None else [folder, ""]
    if like and "://" not in like:
        homes += [os.path.dirname(path) for path in matching(like)[:1]]
    if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
        # As in a DataFrame, a key that only some rows have is a gap in the others.
        columns: dict[str, tuple[object, list[object]]] = {}
        for index, row in enumerate(given):
            has_twins = len(set(map(fold, row))) < len(row)  # such as "x" and "X"
            for name, cell in row.items():
                if (key := name if has_twins else fold(name)) not in columns:
                    columns[key] = name, [None] * len(given)
                columns[key][1][index] = cell
        given = dict(columns.values())
    if (
        hasattr(given, "to_numpy") and getattr(given, "ndim", 0) == 1
    ):  # one of pandas's columns
        given = np.asarray(given)
    if isinstance(given, np.ndarray) and given.dtype.names:
        given = {name: given[name] for name in given.dtype.names}
    if isinstance(given, list | tuple | np.ndarray):
        return unnamed_rows(source, given, fields)
    return python_rows(source, given, id, homes)


def is_one_text(path: str, fields: Fields) -> bool:
    """Whether it is a .txt file with no header that names the text's column, as a spreadsheet would save."""
    if not path.lower().endswith(".txt"):
        return False
    first = next(iter(matching(path)), path)
    headings = re.split(r"[,;\t|]", read_text(first).lstrip().partition("\n")[0])
    return fold(input_columns(fields)[0]) not in (
        fold(own.strip('" ')) for own in headings
    )
