"""The short form's `tfrecord`, where each record has one encoded image."""

from collections.abc import Sequence

import numpy as np

from ..errors import ScriptError
from .lazy_column import LazyColumn
from .lazy_rows import LazyColumns
from .rows import Wanted
from .tfrecord_format import feature_values, features_of
from .tfrecord_index import RecordFiles


def record_values(
    record: bytes, name: str, where: str, kind: str = ""
) -> Sequence[bytes | float]:
    features = features_of(record)
    kinds = {key: features[key].WhichOneof("kind") or "" for key in sorted(features)}
    if not kinds.get(name) or not kinds[name].startswith(kind):
        real = ", ".join(f"{key!r} ({kinds[key][:-5] or 'empty'})" for key in kinds)
        wanted = f"{name!r} of {kind}" if kind else repr(name)
        raise ScriptError(f"{where} has no feature {wanted}; it has {real}.")
    return feature_values(features[name])


def as_text(values: Sequence[bytes | float]) -> str:
    return ";".join(
        value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value in values
    )


class ImageRecordRows(LazyColumns):
    """Its other features are text, and no record may lack one."""

    def __init__(self, pattern: str, id: str | None = None) -> None:
        super().__init__(pattern, {}, id)

    def open(self, needed: Sequence[str], optional: Sequence[str]) -> None:
        self.names = [*needed, *optional]

    def stored(self, wanted: Wanted) -> dict[str, np.ndarray]:
        files, [image] = RecordFiles(self.source), wanted.large

        def describe(record: bytes, where: str) -> list[str]:
            if len(record_values(record, image, where, "bytes")) != 1:
                raise ScriptError(f"{where}: {image!r} must hold one encoded image.")
            values = (record_values(record, name, where) for name in wanted.small)
            return list(map(as_text, values))

        def read(index: int) -> object:
            record, where = files.record(keys[index])
            return record_values(record, image, where)[0]

        keys, texts = files.index(describe)
        self.files, self.keys_of_rows = files, keys
        columns = (np.array(cells, object) for cells in zip(*texts, strict=True))
        held = dict(zip(wanted.small, columns, strict=True))
        self.lazy = {image: LazyColumn(read, len(keys), keys)}
        return {name: cells for name, cells in held.items() if name != image}

    def place(self, index: int, column: str) -> str:
        file, number, *_ = self.keys_of_rows[index]
        return f"{self.files.paths[file]}, record {number}"
