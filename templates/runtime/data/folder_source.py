"""The source `folders`."""

import sys

import numpy as np

from .column_source import ColumnRows
from .images import class_folders, images_at


def folder_rows(path: str) -> ColumnRows:
    """`file` and `label`, or `file` alone where no file is in a folder."""
    home, names = images_at(path)
    if not names:
        sys.exit(f"Found no images at {path}.")
    columns = {"file": np.array(names, object)}
    if home == path and any("/" in name for name in names):
        columns["label"] = class_folders(path, names)
    return ColumnRows(path, columns, "file", [home])


def file_rows(path: str, column: str) -> ColumnRows:
    """New images, as the column of a model's only input."""
    home, names = images_at(path)
    if not names:
        sys.exit(f"Found no images at {path}.")
    return ColumnRows(path, {column: np.array(names, object)}, column, [home])
