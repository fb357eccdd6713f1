"""Image files that a table lists."""

import os
from collections.abc import Sequence

from .examples import Examples
from .images import stream_files
from .tables import listed, parse_numbers, read_table, refuse_cell, with_labels


def read_image_csv(
    path: str,
    shape: tuple[int, ...],
    folder: str | None,
    file: str,
    label: str | Sequence[str] | None = None,
    group: str | None = None,
) -> Examples:
    table = read_table(path, listed(file, label, group))
    folder = os.path.dirname(path) if folder is None else folder

    def exists(name: str) -> bool:
        return os.path.isfile(os.path.join(folder, name))

    names = table[file].where(
        table[file].map(exists), table[file].str.replace("\\", "/")
    )
    absent = ~names.map(exists).astype(bool)
    refuse_cell(table, file, absent, f"is not a file in {folder or '.'}")
    parsed = parse_numbers(table, [] if isinstance(label, str) else listed(label))
    images = stream_files(path, folder, names.tolist(), shape)
    return with_labels(images, table, parsed, label, group)
