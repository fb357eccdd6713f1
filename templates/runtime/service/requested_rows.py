"""From a request's rows to what a script's reader takes. No cell is ever taken for a file's name."""

import base64
import binascii
import re
from collections.abc import Collection, Mapping

import numpy as np

from ..errors import ScriptError
from ..examples.examples import UNNAMED
from ..fields.input import Input
from ..names import fold

PLACE_OF_CELL = re.compile(r"\b(?:row|example) (\d+)\b(?:, column '(.*?)'(?=[: ]))?")
LACKING_COLUMN = re.compile(r"no columns? (?:named )?'(.*?)'[;,.]")


class BadRows(ScriptError):
    """`row` counts from 0. It and `column` are None where the fault is no one's."""

    def __init__(self, message: str, columns: Collection[str] = ()) -> None:
        super().__init__(message)
        cell, lacking = PLACE_OF_CELL.search(message), LACKING_COLUMN.search(message)
        self.row = int(cell[1]) if cell else 0 if lacking else None
        self.column = cell[2] if cell else lacking[1] if lacking else None
        named = (own for own in re.findall(r"'(.*?)'", message) if own in columns)
        self.column = self.column or next(named, None)


def whole_cell(cell: object, takes_files: bool) -> bytes | np.ndarray:
    if isinstance(cell, str) and takes_files:
        try:
            return base64.b64decode("".join(cell.split()), validate=True)
        except (binascii.Error, ValueError):
            raise ValueError("it is not a file's content in base64") from None
    if isinstance(cell, list) and (values := np.array(cell)).dtype.kind in "biuf":
        return values
    raise ValueError(
        "give a list of numbers" + ", or a file's content in base64" * takes_files
    )


class WholeCells:
    """The inputs of which a row has a file's content, or an array. Each is then read under its own name."""

    def __init__(
        self,
        inputs: Mapping[str, Input],
        of_files: Collection[str],
        of_arrays: Collection[str],
    ) -> None:
        self.of_files = of_files
        self.keys = {
            name: (name, inputs[name].column) for name in (*of_files, *of_arrays)
        }
        if UNNAMED[0] in of_files:
            self.keys[UNNAMED[0]] = UNNAMED[0], "image"
        for name in self.keys:
            inputs[name].column = name

    def cell(
        self, row: Mapping[str, object], number: int, name: str
    ) -> bytes | np.ndarray:
        key = next((key for key in self.keys[name] if key in row), name)
        try:
            return whole_cell(row.get(key), name in self.of_files)
        except ValueError as error:
            raise BadRows(f"row {number}, column {key!r}: {error}.") from None

    def decoded(self, row: Mapping[str, object], number: int) -> Mapping[str, object]:
        if not self.keys:
            return row
        taken = set(map(fold, self.keys))
        others = {key: cell for key, cell in row.items() if fold(key) not in taken}
        return others | {name: self.cell(row, number, name) for name in self.keys}
