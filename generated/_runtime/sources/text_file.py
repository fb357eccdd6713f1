"""Texts in files, and the source `text_file`."""

import json
import re

import numpy as np

from ..errors import ScriptError, one_line
from ..io.data_files import path_from
from ..io.files import read_bytes
from .arrays import ArrayRows

LONGEST_STRETCH = 256  # characters


def read_text(path: str) -> str:
    """With line feeds alone, whichever system wrote it."""
    try:
        data = read_bytes(path)
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise ScriptError(
            f"Could not read {path} ({one_line(error)}): save it as UTF-8."
        ) from error
    except OSError as error:
        raise ScriptError(f"Could not read {path}: {one_line(error)}") from error
    return re.sub(r"\r\n?", "\n", text)


def read_texts(home: str, names: np.ndarray) -> np.ndarray:
    paths = (path_from(home, name) for name in names)
    return np.fromiter((read_text(path).strip() for path in paths), object)


class TextFileRows(ArrayRows):
    """Short stretches of one text, which can be split before there are any tokens."""

    def __init__(self, path: str) -> None:
        text = read_text(path)
        size = max(min(len(text) // 200, LONGEST_STRETCH), 1)
        # Each ends before a space, unless there is none near.
        stretches = re.findall(rf"[\s\S]{{1,{size}}}[^ ]{{0,{LONGEST_STRETCH}}}", text)
        super().__init__(path, {"text": np.array(stretches, object)})

    def texts(self, column: str) -> np.ndarray:
        return self.held[column]
