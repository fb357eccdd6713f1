"""TFRecord shards, where each feature is a column."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import failing_as
from ...sources.tfrecord_format import (
    feature_values,
    features_of,
    records_in,
    starts_with_a_record,
)
from .sequential import SEARCHED_BYTES, SequentialFormat, StoredRow, binary_column

FEATURE_TYPES = {bytes: pa.large_binary(), int: pa.int64(), float: pa.float32()}
RECORD_HEAD, RECORD_FRAME = 12, 16  # a length and its checksum; and the content's too


class RecordShards(SequentialFormat):
    title = "a TFRecord file of examples"

    def rows_in(
        self,
        file: IO[bytes],
        columns: Sequence[str] | None,
        first: int,
        ends_file: bool,
    ) -> Iterator[StoredRow]:
        start = 0
        for record in records_in(file):
            features = {} if columns == () else features_of(record)
            if record and not features and columns != ():
                raise EOFError
            if columns and not features.keys() <= self.first_names:
                self.look_at_names(features, columns, "A later record")
            cells = {
                name: feature_values(features[name]) if name in features else []
                for name in (features if columns is None else columns)
            }
            yield StoredRow(start, len(record) + RECORD_FRAME, cells)
            start += len(record) + RECORD_FRAME

    def search_row(self, file: IO[bytes]) -> int | None:
        """A length's last four bytes are 0, and its checksum follows."""
        while len(block := file.read(SEARCHED_BYTES)) >= RECORD_HEAD:
            first = file.tell() - len(block)
            for zeros in re.finditer(rb"(?=\0\0\0\0(?!\0\0\0\0))", block):
                at = zeros.start() - 4
                if at >= 0 and starts_with_a_record(block[at : at + RECORD_HEAD]):
                    return first + at
            file.seek(first + len(block) - RECORD_HEAD + 1)
        return None

    def as_column(self, cells: list[object]) -> pa.Array:
        lists = [cell for cell in cells if isinstance(cell, list)]
        values = list(itertools.chain(*lists))
        kind = FEATURE_TYPES[type(values[0])] if values else pa.null()
        with failing_as(
            f"The records of {self.shards[0].path} and others differ in a feature's type"
        ):
            flat = (
                binary_column(values)
                if kind == pa.large_binary()
                else pa.array(values, kind)
            )
        offsets = np.cumsum([0, *map(len, lists)], dtype="int32")
        return pa.ListArray.from_arrays(offsets, flat)

    def typed_column(self, rows: pa.Table, name: str) -> pa.ChunkedArray:
        """Every feature is stored as a list, even if it has one value."""
        lengths = pc.list_value_length(lists := rows[name]).to_numpy()
        if lengths.max() > 1:
            return lists
        values = pc.list_flatten(lists)
        return (
            values
            if lengths.all()
            else values.take(pa.array(lengths.cumsum() - 1, mask=lengths == 0))
        )
