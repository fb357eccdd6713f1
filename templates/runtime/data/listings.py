"""Image files that a table lists."""

import os
import sys
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from .examples import Examples
from .images import has_image_ending, is_clutter, stream_files
from .table import Table
from .table_files import TableFormat
from .tables import listed, read_numbers, with_labels


class FileFinder:
    """Finds a listed name below a folder, though it has backslashes or no ending."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.by_stem: dict[str, dict[str, list[str]]] = {}

    def images_in(self, inner: str) -> dict[str, list[str]]:
        if inner not in self.by_stem:
            found = self.by_stem[inner] = {}
            folder = os.path.join(self.folder, inner) or "."
            names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
            for name in filter(has_image_ending, names):
                stem = normalize("NFC", os.path.splitext(name)[0])
                found.setdefault(stem, []).append(os.path.join(inner, name))
        return self.by_stem[inner]

    def __call__(self, name: str) -> list[str]:
        """The paths from the folder that it may stand for."""
        path = name.replace("\\", "/")
        # macOS and other systems write an accented letter in different ways.
        for spelling in (name, normalize("NFC", path), normalize("NFD", path)):
            if os.path.isfile(os.path.join(self.folder, spelling)):
                return [spelling]
        inner, stem = os.path.split(normalize("NFC", path))
        return self.images_in(inner).get(stem, [])


def folders_near(listing: str) -> list[str]:
    """Its own, and those in that."""
    beside = os.path.dirname(listing)
    _, names, _ = next(
        os.walk(beside or "."), ("", [], [])
    )  # none if it can't be listed
    return [
        beside,
        *(os.path.join(beside, name) for name in sorted(names) if not is_clutter(name)),
    ]


def folders_holding(
    names: Sequence[str], folders: Sequence[str], share: float = 1
) -> list[str]:
    """Those that have that share of these files. Two that lead to the same files count once."""
    found: dict[str, str] = {}
    sample = names[:: max(len(names) // 200, 1)]
    for folder in folders:
        paths = [fitting[0] for fitting in map(FileFinder(folder), sample) if fitting]
        if paths and len(paths) >= share * len(sample):
            found.setdefault(os.path.realpath(os.path.join(folder, paths[0])), folder)
    return list(found.values())


def folder_of_new_listing(table: Table, file: str, stated: str | None) -> str | None:
    """Its files may lie near it, or where the training files are."""
    beside, *inner = folders_near(table.path)
    deeper = [
        folder for parent in inner for folder in folders_near(os.path.join(parent, ""))
    ]
    found = folders_holding(
        table[file].distinct, [*listed(stated), beside, *deeper], 0.5
    )
    if len(found) > 1:
        first, second = (folder or "." for folder in found[:2])
        problem = f"{table.path} lists files that are both in {first} and in {second}"
        sys.exit(f"{problem}: list them with their folder, or pass that as --input.")
    if found:
        print(f"The files that {table.path} lists are read from {found[0] or '.'}.")
    return found[0] if found else None


def read_image_csv(
    path: str,
    shape: tuple[int, ...],
    folder: str | None,
    file: str,
    label: str | Sequence[str] | None = None,
    group: str | None = None,
    form: TableFormat | None = None,
    absent: Sequence[str] = (),
    own: Sequence[tuple[str, str | None]] = (),
) -> Examples:
    """For new input, `own` has each of the spec's listings with its folder."""
    table = Table(path, listed(file, label, group), form, absent)
    parsed = read_numbers(table, [] if isinstance(label, str) else listed(label))
    if own:
        known = {os.path.realpath(listing): home for listing, home in own}
        if (real := os.path.realpath(path)) in known:
            folder = known[real]
        elif (found := folder_of_new_listing(table, file, folder)) is not None:
            folder = found
    folder = os.path.dirname(path) if folder is None else folder
    paths = table[file].map(FileFinder(folder))
    counts = np.array([len(found) for found in paths])
    table.refuse(file, counts == 0, f"is not a file in {folder or '.'}")
    table.refuse(
        file, counts > 1, f"fits several files in {folder or '.'}; add its ending"
    )
    names = [found[0] for found in paths]
    images = stream_files(path, folder, names, shape)
    # A name that was listed with no ending is an id, such as a submission needs.
    cells = table[file].all()
    has_ending = [
        len(name) == len(cell) for name, cell in zip(names, cells, strict=True)
    ]
    images.ids = np.where(has_ending, images.ids, cells)
    return with_labels(images, table, parsed, label, group)
