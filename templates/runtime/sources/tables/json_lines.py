"""JSON Lines files, which have an object on each line."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from ...errors import ScriptError
from .columns import Table
from .header import TableRequest
from .quotes import BLANKS
from .tidying import EMPTY_ROW, Numeral, tell_of_skipped

# Numbers stay as they were written, as an id must.
EXACT_JSON = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral)


def json_text(value: object) -> str:
    """A list's items are joined, at any depth."""
    if isinstance(value, list):
        return ";".join(map(json_text, value))
    text = "" if value is None else re.sub("\r\n?", "\n", str(value))
    return text.encode(errors="replace").decode()  # JSON can hold half a character


def json_object(value: object) -> object:
    """As Parquet gives it, where a list of numbers is an array."""
    if isinstance(value, Numeral):
        return json.loads(value)
    if not isinstance(value, list):
        return value
    items = list(map(json_object, value))
    if items and all(isinstance(item, int | float | np.ndarray) for item in items):
        with contextlib.suppress(ValueError):  # its field names a ragged one
            return np.array(items)
    return items


@dataclasses.dataclass(eq=False, kw_only=True)
class JsonTable(Table):
    nested: dict[int, list[object]]  # the cells of columns that hold lists or objects
    respelled: dict[
        int, dict[int, str]
    ]  # by column and row: truth values, and texts that hold a carriage return

    def exact_texts(self, column: str) -> np.ndarray:
        texts = super().exact_texts(column)
        for row, text in self.respelled[self.position(column)].items():
            texts[row] = text
        return texts

    def cells(self, column: str) -> np.ndarray:
        if (at := self.position(column)) not in self.nested:
            return super().cells(column)
        pairs = zip(self.nested[at], super().cells(column), strict=True)
        cells = (
            json_object(cell) if isinstance(cell, list | dict) else text
            for cell, text in pairs
        )
        return np.fromiter(cells, object, len(self))


def json_records(path: str, text: str) -> dict[int, dict[str, object]]:
    """By the line's number."""
    if text.lstrip().startswith("["):
        advice = "save it as JSON Lines, with an object a line"
        raise ScriptError(f"{path} is one JSON list: {advice}.")
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records[number] = dict(EXACT_JSON.decode(line.strip()).items())
            except (ValueError, AttributeError):
                problem = "this is not one JSON object"
                raise ScriptError(f"{path}, line {number}: {problem}.") from None
    return records


def holds_columns(record: dict[str, object]) -> bool:
    """Each maps the same row labels to cells. Hugging Face's record of a file is no such map."""
    labels = {tuple(own) if isinstance(own, dict) else () for own in record.values()}
    return len(labels) == 1 and bool(first := labels.pop()) and "path" not in first


def json_lines_table(path: str, text: str, request: TableRequest) -> Table:
    records = json_records(path, text)
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    if len(records) == 1 and holds_columns(*records.values()):
        advice = 'save it with orient="records" and lines=True'
        raise ScriptError(
            f"{path} is one JSON object of columns, as pandas writes by default: {advice}."
        )
    if request.rows_as_stored:
        empty = [
            at
            for at, own in records.items()
            if not "".join(map(json_text, own.values())).strip()
        ]
        tell_of_skipped(path, empty, EMPTY_ROW)
        for number in empty:
            del records[number]
    return json_table(path, records.values(), names, np.array(list(records), int))


def json_table(
    path: str,
    records: Collection[dict[str, object]],
    names: Sequence[str],
    rows: np.ndarray,
) -> Table:
    columns, typed, nested, truths = {}, {}, {}, []
    respelled = {}
    for at, name in enumerate(names):
        cells = [record.get(name) for record in records]
        respelled[at] = {
            row: own if isinstance(own, str) else json.dumps(own)
            for row, own in enumerate(cells)
            if isinstance(own, bool) or (isinstance(own, str) and "\r" in own)
        }
        columns[at] = pa.chunked_array([list(map(json_text, cells))], pa.string())
        typed[at] = np.array([isinstance(cell, Numeral) for cell in cells], bool)
        if all(isinstance(cell, bool | None) for cell in cells):
            truths.append(at)
        if any(isinstance(cell, list | dict) for cell in cells):
            nested[at] = cells
    return JsonTable(
        path,
        [name.strip(BLANKS) for name in names],
        columns,
        rows,
        typed=typed,
        truths=truths,
        is_a_sheet=False,
        nested=nested,
        respelled=respelled,
    )
