"""The source `folders`: files, in a folder for each class."""

from .columns import ColumnRows
from .file_lists import files_at
from .image_files import class_folders


def folder_rows(path: str, kind: str = "images") -> ColumnRows:
    """`file` and `label`, or `file` alone where no file is in a folder."""
    home, names = files_at(path, kind)
    columns = {"file": names}
    if home == path and any("/" in name for name in names):
        columns["label"] = class_folders(path, names)
    rows = ColumnRows(path, columns, "file", [home])
    rows.file_column = "file"
    return rows
