"""The source `tfrecord`, where each feature is a column."""

from collections.abc import Sequence

import numpy as np
from google.protobuf import message

from ..errors import ScriptError
from .arrays import as_column
from .columns import ColumnRows
from .lazy_column import LazyColumn
from .lazy_rows import LazyColumns
from .rows import Wanted
from .tfrecord_format import feature_values, features_of, scan_records
from .tfrecord_index import RecordFiles


def feature_cell(features: dict[str, message.Message], name: str) -> object:
    """One value, an array of several, or None where the record has none."""
    values = feature_values(features[name]) if name in features else []
    if len(values) < 2:
        return values[0] if values else None
    return values if isinstance(values[0], bytes) else np.array(values)


class RecordRows(LazyColumns, ColumnRows):
    def __init__(self, pattern: str, id: str | None = None) -> None:
        self.files = RecordFiles(pattern)
        super().__init__(pattern, {}, id)

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        """A record may leave out a feature that it has no value for."""
        names: set[str] = set()
        for path in self.files.paths:
            records = scan_records(path, self.files.spool, copies_remote=False)
            for number, (record, _) in enumerate(records):
                names.update(features_of(record))
                if number >= 100 and names.issuperset(needed):
                    break
            if names:
                break
        if not names:
            raise ScriptError(f"Found no records at {self.source}.")
        self.names = sorted(names)

    def stored(self, wanted: Wanted) -> dict[str, np.ndarray]:
        small = {name: self.name_of(name) for name in (*wanted.small, *wanted.numbers)}

        def describe(record: bytes, _: str) -> list[object]:
            features = features_of(record)
            return [feature_cell(features, name) for name in small.values()]

        def lazy(name: str) -> LazyColumn:
            def read(index: int) -> object:
                record, _ = self.files.record(keys[index])
                return feature_cell(features_of(record), name)

            return LazyColumn(read, len(keys))

        keys, rows = self.files.index(describe)
        columns = map(as_column, zip(*rows, strict=True))
        self.lazy = {name: lazy(self.name_of(name)) for name in wanted.large}
        return dict(zip(small, columns, strict=True))
