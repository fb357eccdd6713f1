"""The short form's `image_folder`, where every image has a class."""

import numpy as np

from ..errors import ScriptError
from ..io.files import is_folder
from .arrays import ArrayRows
from .file_lists import file_rows
from .image_files import class_folders


def image_folder_rows(path: str) -> ArrayRows:
    if not is_folder(path):
        raise ScriptError(f"Found no images at {path}, which is not a folder.")
    rows = file_rows(path, "file")
    names = np.asarray(rows.columns["file"])
    rows.columns = {"file": names, "label": class_folders(path, names)}
    return rows
