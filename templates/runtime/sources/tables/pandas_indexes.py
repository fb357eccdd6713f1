"""The index that pandas stores with a Parquet table."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset


def indexes_in(schema: pa.Schema) -> list[object]:
    return list((schema.pandas_metadata or {}).get("index_columns", ()))


def counted_indexes(schema: pa.Schema, count: int) -> dict[str, range]:
    """pandas stores an index that counts as its first and last numbers.

    Those are stale in a table that was sliced since, so pyarrow too passes over them.
    """
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes_in(schema)
        if isinstance(index, dict) and index["name"]
    }
    return {
        name: own
        for name, own in ranges.items()
        if len(own) == count and name not in schema.names
    }


def counted_column(index: range) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(index.start, index.stop, index.step)])


def counting_columns_of(folder: pyarrow.dataset.Dataset) -> dict[str, pa.ChunkedArray]:
    """An index may count in one part, and be a stored column in another."""
    parts = list(folder.get_fragments())
    indexes = [
        counted_indexes(part.physical_schema, part.count_rows()) for part in parts
    ]

    def joined(name: str) -> pa.ChunkedArray:
        schema = pa.schema([(name, pa.int64())])
        cells = (
            counted_column(own[name]) if name in own else part.to_table(schema)[name]
            for part, own in zip(parts, indexes, strict=True)
        )
        return pa.chunked_array([chunk for own in cells for chunk in own.chunks])

    return {name: joined(name) for name in sorted(set().union(*indexes))}
