"""The file of predictions."""

import csv
import itertools
import os
import re
import sys

from ..backend.files import writing
from ..fields.base import Columns


def as_cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = str(value)
    is_number = re.fullmatch(r"[+-][\d.]+(e[+-]?\d+)?", text)
    return f"'{text}" if re.match("[-=+@\t\r]", text) and not is_number else text


def write_predictions(path: str, columns: Columns, source: str) -> None:
    if os.path.realpath(path) == os.path.realpath(source):
        sys.exit(f"The output would overwrite the input, {source}: change --output.")
    rows = itertools.chain([columns], zip(*columns.values(), strict=True))
    with (
        writing(*os.path.split(path)) as local,
        open(
            local, "w", newline="", encoding="utf-8", errors="surrogateescape"
        ) as file,
    ):
        csv.writer(file).writerows(map(as_cell, row) for row in rows)
    print(f"Wrote the predictions to {path}.")
