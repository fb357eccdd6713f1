"""Texts in files, and the source `text_file`."""

import functools
import json
import os
import re
import sys
from typing import Any

import numpy as np

from ..backend.file_systems import file_errors
from ..backend.files import one_line, read_bytes
from .column_source import ColumnRows
from .gathered import Gathered

LONGEST_STRETCH = 256  # characters


def read_text(path: str) -> str:
    """With line feeds alone, whichever system wrote it."""
    try:
        data = read_bytes(path)
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        sys.exit(f"Could not read {path} ({one_line(error)}): save it as UTF-8.")
    except file_errors() as error:
        sys.exit(f"Could not read {path}: {one_line(error)}")
    return re.sub(r"\r\n?", "\n", text)


def read_texts(home: str, names: Any) -> Any:
    paths = (os.path.join(home, name) for name in names)
    return np.fromiter((read_text(path).strip() for path in paths), object)


def text_files(home: str, names: Any) -> Gathered:
    return Gathered(names, functools.partial(read_texts, home), (), "object")


class TextFileRows(ColumnRows):
    """Short stretches of one text, which can be split before there are any tokens."""

    def __init__(self, path: str) -> None:
        text = read_text(path)
        size = max(min(len(text) // 200, LONGEST_STRETCH), 1)
        # Each ends before a space, unless there is none near.
        stretches = re.findall(rf"[\s\S]{{1,{size}}}[^ ]{{0,{LONGEST_STRETCH}}}", text)
        super().__init__(path, {"text": np.array(stretches, object)})

    def texts(self, column: str) -> Any:
        return self.cells(column)
