"""Tables as spreadsheets save them."""

import codecs
import csv
import functools
import io
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..backend.files import FILE_ERRORS, one_line, read_bytes
from .examples import Examples
from .names import fold

EMPTY_CELLS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
# What a number looks like, where G stands between groups and P is the decimal mark.
NOTATION = r"[+-]?((\d+|[1-9]\d{0,2}((G\d\d)*G\d{3})+)(P\d*)?|P\d+)(e[+-]?\d+)?"
NOTATIONS = {
    point: NOTATION.replace("G", f"[{group} ']").replace("P", f"[{point}]")
    for group, point in (",.", ".,")
}


def read_text(path: str) -> str:
    try:
        data = read_bytes(path)
    except FILE_ERRORS as error:
        sys.exit(f"Could not read {path}: {one_line(error)}")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sys.exit(f"{path} is a workbook or an archive: save it as CSV.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if data[:200].count(0) > len(data[:200]) / 4:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def split_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with its number as a spreadsheet shows it."""
    lines, blanks = io.StringIO(text, newline=None), " \t\xa0\u200b\ufeff\x1a\0"
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip(blanks) for cell in row] for row in reader]
    except csv.Error:
        return []
    return [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def check_rows(path: str, rows: list[tuple[int, list[str]]], width: int) -> None:
    if not rows:
        sys.exit(f"{path} has no rows below its header.")
    for number, row in rows:
        if any(row[width:]) or len(row) == 1 < width:
            sys.exit(f"{path}, row {number}: its cells do not line up with the header.")
    *others, last = (fold(next(filter(None, row))).rstrip(":") for _, row in rows)
    if re.fullmatch("(grand )?totals?|sum|average", last) and last not in others:
        sys.exit(f"{path}, row {number}: this looks like a row of totals; remove it.")


def read_table(path: str, columns: Sequence[str]) -> Any:
    """These columns as text. The header is the row that names the most of them."""
    text, wanted = read_text(path), {fold(each) for each in columns}
    candidates = [
        (len(wanted.intersection(map(fold, row))), -index, len(row), separator)
        for separator in ",;\t|"
        for index, (_, row) in enumerate(split_rows(text[:200_000], separator)[:30])
    ]
    if not candidates:
        sys.exit(f"{path} is empty.")
    _, index, _, separator = max(candidates, key=lambda each: each[:3])
    (_, header), *rows = split_rows(text, separator)[-index:] or [(0, [])]
    names = [fold(each) for each in header]
    for column in columns:
        if (count := names.count(fold(column))) != 1:
            problem = f"{path} has {count or 'no'} columns named {column!r}"
            sys.exit(f"{problem}; its header is {header}.")
    rows = [(number, row) for number, row in rows if row != header]
    if rows and "\n" in rows[-1][1][-1] and not text.rstrip().endswith('"'):
        sys.exit(f"{path}, row {rows[-1][0]}: a quote is never closed.")
    check_rows(path, rows, len(header))
    numbers, contents = map(list, zip(*rows, strict=True))
    cells = pd.DataFrame(contents, numbers, dtype=object)
    cells = cells.reindex(columns=range(len(header))).fillna("").astype(object)
    table = pd.DataFrame({each: cells[names.index(fold(each))] for each in columns})
    table.attrs = {"path": path, "separator": separator}
    return table


def refuse_cell(table: Any, column: str, wrong: Any, problem: str) -> None:
    if wrong.any():
        path, row = table.attrs["path"], wrong.idxmax()
        cell = repr(table[column][row]) if table[column][row] else "an empty cell"
        sys.exit(f"{path}, row {row}, column {column!r}: {cell} {problem}.")


def count_cells(table: Any, column: str, found: Any, problem: str) -> None:
    if found.any():
        cells = f"{table.attrs['path']}: {found.sum()} cells of {column!r}"
        print(f"{cells} {problem}, first in row {found.idxmax()}.")


def parse_numbers(table: Any, columns: Any, may_be_empty: Any = ()) -> dict[str, Any]:
    """One file has one decimal mark; cells that can be read only one way say which."""
    texts = {each: table[each].map(fold_number) for each in columns}
    fits = {
        (point, each): texts[each].str.fullmatch(pattern).astype(bool)
        for point, pattern in NOTATIONS.items()
        for each in columns
    }
    votes = {
        point: sum((fits[point, each] & ~fits[other, each]).sum() for each in columns)
        for point, other in (".,", ",.")
    }
    point, group = ".," if votes["."] >= votes[","] else ",."
    numbers = {}
    for column, text in texts.items():
        refuse = functools.partial(refuse_cell, table, column)
        empty = text.isin(EMPTY_CELLS)
        if column not in may_be_empty:
            refuse(empty, "has no value; for an input, `missing` can fill it")
        count_cells(table, column, empty, "are missing")
        wrong = ~(empty | fits[point, column])
        refuse(wrong, f"is not a number with the decimal mark {point!r}")
        if not any(votes.values()):
            marks = "," if table.attrs["separator"] == "," else "[.,]"
            hint = "save it with no thousands mark, or more decimals"
            refuse(text.str.contains(marks), f"is ambiguous: {hint}")
        plain = text.str.replace(f"[{group} ']", "", regex=True).str.replace(point, ".")
        numbers[column] = plain.mask(empty, "nan").astype(float)
        refuse(numbers[column].abs() > 3e38, "is too large")
    return numbers


def fold_number(text: str) -> str:
    text = re.sub(r"\s", " ", text.lower())
    return text.replace("\u2212", "-").replace("\u2019", "'")


def one_hot_columns(table: Any, column: str, values: Any, may_be_unknown: bool) -> Any:
    """An empty or unseen category is all zeros where that is allowed."""
    cells = table[column].map(fold).to_numpy(str)
    found = cells[:, None] == np.array([fold(each) for each in values])
    unknown = pd.Series(~found.any(1), table.index)
    if not may_be_unknown:
        problem = f"is not one of {list(values)}; `missing` can allow that"
        refuse_cell(table, column, unknown, problem)
    count_cells(table, column, unknown, "have no known category")
    return found


def listed(*names: str | Sequence[str] | None) -> list[str]:
    groups = ([each] if isinstance(each, str) else each or [] for each in names)
    return [name for group in groups for name in group]


def read_csv(
    path: str,
    numbers: Sequence[str] = (),
    categories: dict[str, Any] | None = None,
    target: str | Sequence[str] | None = None,
    id: str | None = None,
    group: str | None = None,
    allow_missing: bool = False,
) -> Examples:
    """A target given as a list is numbers; given as one name, it is class labels."""
    categories = categories or {}
    table = read_table(path, listed(numbers, list(categories), target, id, group))
    numeric_targets = [] if isinstance(target, str) else listed(target)
    may_be_empty = numbers if allow_missing else ()
    parsed = parse_numbers(table, [*numbers, *numeric_targets], may_be_empty)
    columns = [parsed[each] for each in numbers]
    for name, values in categories.items():
        columns.append(one_hot_columns(table, name, values, allow_missing))
    examples = Examples(path, np.column_stack(columns).astype("float32"))
    examples.ids = table[id].to_numpy(object) if id else np.arange(len(table))
    return with_labels(examples, table, parsed, target, group)


def with_labels(
    examples: Examples, table: Any, parsed: Any, target: Any, group: str | None
) -> Examples:
    examples.rows = table.index.to_numpy()
    if isinstance(target, str):
        examples.y = table[target].to_numpy(str)
    elif target:
        examples.y = np.column_stack([parsed[each] for each in target])
    examples.groups = table[group].map(fold).to_numpy(str) if group else None
    return examples
