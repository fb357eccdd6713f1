"""The sources `folders` and `paired`."""

import os
import sys
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from .column_source import ColumnRows
from .images import class_folders, images_at, is_clutter, is_image

FILE_ENDINGS = {
    "sounds": (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff"),
    "texts": (".txt", ".md", ".text", ".eml", ""),
    "arrays": (".npy",),
}


def files_at(path: str, kind: str) -> tuple[str, Any]:
    """A folder, and the paths from it. `kind` is "images", or one of `FILE_ENDINGS`."""

    def is_wanted(file: str) -> bool:
        if is_clutter(os.path.basename(file)):
            return False
        if (ending := os.path.splitext(file)[1].lower()) in FILE_ENDINGS[kind]:
            return True
        if kind == "texts" and ending[1:].isdecimal():  # a name that only has a dot
            return True
        print(f"Skipping {file}: by its ending it is not one of the {kind}.")
        return False

    home, names = images_at(path, is_image if kind == "images" else is_wanted)
    if not names:
        sys.exit(f"Found no {kind} at {path}.")
    return home, np.array(names, object)


def file_rows(path: str, column: str, kind: str = "images") -> ColumnRows:
    """A folder, one file or a glob, as one column."""
    home, names = files_at(path, kind)
    rows = ColumnRows(path, {column: names}, column, [home])
    rows.file_column = column
    return rows


def folder_rows(path: str, kind: str = "images") -> ColumnRows:
    """`file` and `label`, or `file` alone where no file is in a folder."""
    rows = file_rows(path, "file", kind)
    names = rows.columns["file"]
    if rows.homes == [path] and any("/" in name for name in names):
        rows.columns = {"file": names, "label": class_folders(path, names)}
    return rows


def by_stem(folder: str, kind: str) -> dict[str, str]:
    home, names = files_at(folder, kind)
    found: dict[str, str] = {}
    for name in names:
        path, stem = os.path.join(home, name), os.path.splitext(name)[0]
        if (first := found.setdefault(normalize("NFC", stem), path)) != path:
            sys.exit(f"{first} and {path} have one name, so neither can be paired.")
    return found


def paired_rows(
    folders: dict[str, str], kinds: dict[str, str] | None = None
) -> ColumnRows:
    """A column for each folder. Files are matched by name, less the ending."""
    files = {
        column: by_stem(folder, (kinds or {}).get(column, "images"))
        for column, folder in folders.items()
    }
    stems = sorted({stem for found in files.values() for stem in found})
    for column, found in files.items():
        if lone := [stem for stem in stems if stem not in found]:
            path = next(other[lone[0]] for other in files.values() if lone[0] in other)
            others = f" ({len(lone)} files have none)" * (len(lone) > 1)
            sys.exit(
                f"{path} has no partner of that name in {folders[column]}{others}."
            )
    columns = {
        name: [Path(found[stem]) for stem in stems] for name, found in files.items()
    }
    return ColumnRows(next(iter(folders.values())), {"id": stems} | columns, "id")
