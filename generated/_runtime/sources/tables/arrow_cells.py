"""Arrow's columns as text, or as Python's objects."""

import contextlib
import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...io.libraries import library_for

PRINTED_TYPES = ("pandas.period", "arrow.uuid")


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def number_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One number has one text: a long code has no exponent, and 0.10 is 0.1."""
    strings = column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(strings, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
    values = column.cast(pa.float64())
    is_code = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 1e18))
    codes = pc.if_else(is_code, values, 0.0).cast(pa.int64()).cast(pa.string())
    return pc.if_else(is_code, codes, pc.if_else(pc.is_nan(values), "", strings))


def is_fractional(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def without_nulls(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    """One null among a list's texts would make null of them all, once they are joined."""
    filled = (
        pa.ListArray.from_arrays(chunk.offsets, chunk.values.fill_null(""))
        for chunk in lists.chunks
    )
    return pc.if_else(lists.is_null(), None, pa.chunked_array(filled, lists.type))


def as_strings(column: pa.ChunkedArray, as_stored: bool) -> pa.ChunkedArray | None:
    """As a CSV file would have it. None for bytes, records and lists of lists.

    Likewise for durations, whose numbers depend on the unit that they were stored in.
    """
    if pa.types.is_duration(column.type):
        return None
    try:
        if pa.types.is_nested(column.type):
            lists = column.cast(pa.list_(pa.string()))
            column = pc.binary_join(lists if as_stored else without_nulls(lists), ";")
        elif is_fractional(column.type) and not as_stored:
            column = number_strings(column)
        strings = column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return None
    return pc.replace_substring_regex(strings, "\r\n?", "\n")


def as_objects(column: pa.ChunkedArray) -> np.ndarray:
    """Bytes stay bytes, a record becomes a dict, and a list of numbers an array."""
    leaf = column.type
    while hasattr(leaf, "value_type"):
        leaf = leaf.value_type
    is_numeric = pa.types.is_integer(leaf) or pa.types.is_floating(leaf)

    is_flat = pa.types.is_list(column.type) and column.type.value_type == leaf
    if (
        is_numeric
        and is_flat
        and not (column.null_count or (flat := pc.list_flatten(column)).null_count)
    ):
        ends = pc.list_value_length(column).to_numpy().cumsum()
        return np.fromiter(
            np.split(flat.to_numpy().copy(), ends[:-1]), object, len(column)
        )

    def as_object(cell: pa.Scalar) -> object:
        value = cell.as_py()
        with contextlib.suppress(TypeError, ValueError):  # its field names a ragged one
            if is_numeric and value is not None:
                return np.array(value, leaf.to_pandas_dtype())
        return value

    return np.fromiter(map(as_object, column), object, len(column))


def extension_of(field: pa.Field) -> tuple[str, bytes]:
    """The name and the settings of a type that Parquet stores as another."""
    if isinstance(field.type, pa.BaseExtensionType):
        describe = getattr(field.type, "__arrow_ext_serialize__", bytes)
        return field.type.extension_name, describe()
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode()
    return name, notes.get(b"ARROW:extension:metadata", b"")


def printed(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """pandas's periods are stored as counts, and UUIDs as bytes."""
    name, settings = extension_of(field)
    stored = column.cast(getattr(column.type, "storage_type", column.type)).to_pylist()

    def shown(cell: int | bytes) -> object:
        if isinstance(cell, bytes):
            return uuid.UUID(bytes=cell)
        return period(ordinal=cell, **json.loads(settings))

    if name == "pandas.period":
        period = library_for("Reading periods", "pandas").Period
    texts = [None if cell is None else str(shown(cell)) for cell in stored]
    return pa.chunked_array([texts], pa.string())
