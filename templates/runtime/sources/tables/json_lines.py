"""JSON Lines files, which have an object on each line."""

import json
import re

from ...errors import ScriptError
from .columns import Table
from .quotes import BLANKS
from .tidying import as_columns, tell_of_empty_rows


def json_text(value: object) -> str:
    """A list's items are joined, at any depth."""
    if isinstance(value, list):
        return ";".join(map(json_text, value))
    text = "" if value is None else re.sub("\r\n?", "\n", str(value))
    return text.encode(errors="replace").decode()  # JSON can hold half a character


def json_lines_table(path: str, text: str) -> Table:
    if text.lstrip().startswith("["):
        advice = "save it as JSON Lines, with an object a line"
        raise ScriptError(f"{path} is one JSON list: {advice}.")
    records: dict[int, dict[str, str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:  # numbers stay as they were written, as an id or a category must
            record = json.loads(line.strip() or "{}", parse_int=str, parse_float=str)
            records[number] = {name: json_text(cell) for name, cell in record.items()}
        except (ValueError, AttributeError):
            problem = "this is not one JSON object"
            raise ScriptError(f"{path}, line {number}: {problem}.") from None
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    emptied = [at for at, own in records.items() if not "".join(own.values()).strip()]
    for number in emptied:
        del records[number]
    rows = ((at, [own.get(name, "") for name in names]) for at, own in records.items())
    columns, numbers = as_columns(rows, len(names))
    tell_of_empty_rows(path, emptied, numbers)
    names = [name.strip(BLANKS) for name in names]
    return Table(path, names, columns, numbers, stores_numbers=True)
