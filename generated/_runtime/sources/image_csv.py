"""The short form's `image_csv`: images that a table lists."""

import os
from collections.abc import Sequence

import numpy as np

from ..account import tell
from ..errors import ScriptError
from .indexed import Indexed
from .listed_files import FileFinder, folders_holding, folders_near
from .rows import Rows, Wanted
from .table import TableRows
from .tables.header import TableFormat


def folder_of_new_listing(rows: Rows, file: str, stated: str | None) -> str | None:
    """Its files may lie near it, or where the training files are."""
    beside, *inner = folders_near(rows.source)
    deeper = [
        folder for parent in inner for folder in folders_near(os.path.join(parent, ""))
    ]
    found = folders_holding(
        rows.distinct(file).distinct.tolist(),
        [*([] if stated is None else [stated]), beside, *deeper],
        0.5,
    )
    if len(found) > 1:
        first, second = (folder or "." for folder in found[:2])
        problem = f"{rows.source} lists files that are both in {first} and in {second}"
        raise ScriptError(
            f"{problem}: list them with their folder, or pass that as --input."
        )
    if found:
        tell(f"The files that {rows.source} lists are read from {found[0] or '.'}.")
    return found[0] if found else None


class ListingRows(TableRows):
    """For new input, `own` has each of the spec's listings with its folder."""

    def __init__(
        self,
        path: str,
        folder: str | None,
        file: str,
        form: TableFormat | None = None,
        own: Sequence[tuple[str, str | None]] = (),
    ) -> None:
        super().__init__(path, file, form)
        self.folder, self.file, self.own = folder, file, own
        self.file_column = file

    def home(self) -> str:
        folder = self.folder
        known = {os.path.realpath(listing): home for listing, home in self.own}
        if (real := os.path.realpath(self.source)) in known:
            folder = known[real]
        elif known:
            found = folder_of_new_listing(self, self.file, folder)
            folder = folder if found is None else found
        if folder is None:
            self.require_one_folder(self.file)
        return self.homes[0] if folder is None else folder

    def gather(self, wanted: Wanted) -> None:
        super().gather(wanted)
        self.homes = [self.home()]
        paths = self.distinct(self.file).map(FileFinder(self.homes[0]))
        counts, where = np.array(list(map(len, paths))), self.homes[0] or "."
        self.refuse(self.file, counts == 0, f"is not a file in {where}")
        problem = f"fits several files in {where}; add its ending"
        self.refuse(self.file, counts > 1, problem)
        self.files = np.array([found[0] for found in paths], object)

    def cells(self, column: str) -> Indexed:
        return self.files if column == self.file else super().cells(column)

    def ids(self, column: str) -> np.ndarray:
        """A name that was listed with no ending is an id, such as a submission needs."""
        names = self.texts(column)
        pairs = zip(self.files, names, strict=True)
        has_ending = [len(file) == len(name) for file, name in pairs]
        return np.where(has_ending, self.files, names)
