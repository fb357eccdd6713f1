"""Finds the photos that a table lists."""

import contextlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.io.files import is_local
from ..templates.runtime.sources.image_files import has_image_ending
from ..templates.runtime.sources.listed_files import FileFinder, folders_holding, folders_near
from ..templates.runtime.sources.rows import Cells
from ..templates.runtime.sources.tables.columns import Table
from ..templates.runtime.sources.tables.formats import has_table_ending, open_table
from .drafts import Tensor
from .guess_columns import is_named_as_id, sample_of
from .guess_images import image_shape


class Photos(NamedTuple):
    column: str
    folder: str

    @property
    def has_a_test_twin(self) -> bool:
        """As train_images has in test_images."""
        parent, name = os.path.split(self.folder)
        twin = name.replace("train", "test").replace("Train", "Test")
        return twin != name and os.path.isdir(os.path.join(parent, twin))


def _folders_for(table: Table) -> list[str]:
    """train.csv goes with train_images, though test_images has files of the same names."""
    return sorted(folders_near(table.path), key=lambda folder: not _is_named_after(table, folder))


def _is_named_after(table: Table, folder: str, *others: str) -> bool:
    return os.path.basename(folder).lower().startswith((Path(table.path).name.partition(".")[0].lower(), *others))


def listed_photos(table: Table, sample: Mapping[str, Cells]) -> Photos | None:
    near = _folders_for(table)
    for column, cells in sample.items():
        if not all(map(is_local, cells.distinct)):  # a guess must not ask the addresses in a table's cells
            continue
        has_endings = all(map(has_image_ending, cells.distinct))
        is_id = len(cells.distinct) == len(cells.codes) and (column == next(iter(sample)) or is_named_as_id(column))
        if has_endings or is_id:
            folders = folders_holding(cells.distinct[:1] if has_endings else cells.distinct, near)
            if folders and (has_endings or len(sample) == 2 or _is_named_after(table, folders[0], "im", "pho", "pic")):
                return Photos(column, folders[0])
            if has_endings:
                raise ScriptError(
                    f"{table.path} lists {cells.distinct[0]}, which is not beside it or in a folder beside it."
                )
    return None


def folder_for_test(test: Table, photos: Photos) -> str:
    names = test[photos.column].distinct
    if not (folders := folders_holding(names, [*_folders_for(test), photos.folder])):
        raise ScriptError(f"{test.path} lists photos, such as {names[0]}, that are not in a folder beside it.")
    return str(folders[0])


def path_from(table: Table, folder: str) -> str:
    """The folder as the table's own cells would start with it."""
    inner = os.path.relpath(folder or ".", os.path.dirname(table.path) or ".")
    return "" if inner == "." else f"{inner.replace(os.sep, '/')}/"


def photo_input(table: Table, photos: Photos) -> Tensor:
    find, cells = FileFinder(photos.folder), table[photos.column].distinct
    found = [(cell, path) for cell in cells for path in find(cell)]
    endings = {"" if has_image_ending(cell) else os.path.splitext(path)[1] for cell, path in found}
    # Where endings differ the scripts find each file's own.
    start, ending = path_from(table, photos.folder), endings.pop() if len(endings) == 1 else ""
    column = f"{start}{{{photos.column}}}{ending}" if start or ending else photos.column
    return Tensor(column, image_shape([os.path.join(photos.folder, path) for _, path in found]))


def stored_photos(table: Table) -> Tensor | None:
    """The first column that holds encoded images, alone or in records as Hugging Face's datasets do."""
    for column in (name for name in table.names if name and not table.holds_text(name)):
        cells = (cell.get("bytes") if isinstance(cell, dict) else cell for cell in table.cells(column))
        files = [io.BytesIO(cell) for cell in cells if isinstance(cell, bytes)]
        with contextlib.suppress(ScriptError):  # they are some other bytes
            return Tensor(column, image_shape(files))
    return None


def listing_in(folder: str) -> str | None:
    """A table in the folder that lists its images."""
    names = sorted(name for name in os.listdir(folder) if has_table_ending(name) and name[0] not in ".~")
    for name in sorted(names, key=lambda name: not name.lower().startswith("train")):
        if not name.lower().startswith(("test", "sample")):
            with contextlib.suppress(ScriptError):  # it is some other table
                table = open_table(path := os.path.join(folder, name).replace(os.sep, "/"))
                if listed_photos(table, sample_of(table)):
                    return path
    return None
