"""Tables as spreadsheets save them."""

import codecs
import csv
import io
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from .examples import Examples
from .images import stream_files
from .labels import fold

EMPTY_CELLS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-")
# What a number looks like, for each decimal mark.
NOTATIONS = {
    point: rf"[+-]?((\d+|[1-9]\d{{0,2}}(([{group} ']\d\d)*[{group} ']\d{{3}})+)([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?"
    for group, point in (",.", ".,")
}


def read_text(path: str) -> str:
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            data: bytes = file.read()
    except tf.errors.OpError as error:
        raise SystemExit(f"Could not read {path}: {error.message}") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SystemExit(f"{path} is a workbook or an archive: save it as CSV.")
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
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
    )
    try:
        rows = [
            [cell.strip(" \t\xa0\u200b\ufeff\x1a\0") for cell in row] for row in reader
        ]
    except csv.Error:
        return []
    return [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def read_table(path: str, columns: Sequence[str]) -> Any:
    """These columns as text. The header is the row that names the most of them."""
    text, wanted = read_text(path), {fold(each) for each in columns}
    candidates = [
        (len(wanted.intersection(map(fold, row))), -index, len(row), separator)
        for separator in ",;\t|"
        for index, (_, row) in enumerate(split_rows(text[:200_000], separator)[:30])
    ]
    if not candidates:
        raise SystemExit(f"{path} is empty.")
    _, index, _, separator = max(candidates, key=lambda each: each[:3])
    (_, header), *rows = split_rows(text, separator)[-index:] or [(0, [])]
    names = [fold(each) for each in header]
    for column in columns:
        if (count := names.count(fold(column))) != 1:
            raise SystemExit(
                f"{path} has {count or 'no'} columns named {column!r}; its header is {header}."
            )
    rows = [(number, row) for number, row in rows if row != header]
    if rows and "\n" in rows[-1][1][-1] and not text.rstrip().endswith('"'):
        raise SystemExit(f"{path}, row {rows[-1][0]}: a quote is never closed.")
    for number, row in rows:
        if any(row[len(header) :]) or len(row) == 1 < len(header):
            raise SystemExit(
                f"{path}, row {number}: its cells do not line up with the header's {len(header)}."
            )
    if not rows:
        raise SystemExit(f"{path} has no rows below its header.")
    ends = [fold(next(filter(None, row))).rstrip(":") for _, row in rows]
    if (
        ends[-1] in ("total", "totals", "grand total", "sum", "average")
        and ends.count(ends[-1]) == 1
    ):
        raise SystemExit(
            f"{path}, row {rows[-1][0]}: this looks like a row of totals; remove it."
        )
    cells = pd.DataFrame(
        [row for _, row in rows], [number for number, _ in rows], dtype=object
    )
    cells = cells.reindex(columns=range(len(header))).fillna("").astype(object)
    table = pd.DataFrame(
        {column: cells[names.index(fold(column))] for column in columns}
    )
    table.attrs = {"path": path, "separator": separator}
    return table


def refuse_cell(table: Any, column: str, wrong: Any, problem: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        cell = repr(table[column][row]) if table[column][row] else "an empty cell"
        raise SystemExit(
            f"{table.attrs['path']}, row {row}, column {column!r}: {cell} {problem}."
        )


def parse_numbers(
    table: Any, columns: Sequence[str], may_be_empty: Sequence[str] = ()
) -> dict[str, Any]:
    """One file has one decimal mark; cells that can be read only one way say which."""
    texts = {each: table[each].map(fold_number) for each in columns}
    fits = {
        point: {
            each: texts[each].str.fullmatch(pattern).astype(bool) for each in columns
        }
        for point, pattern in NOTATIONS.items()
    }
    votes = {
        point: sum((fits[point][each] & ~fits[other][each]).sum() for each in columns)
        for point, other in (".,", ",.")
    }
    point, group = ".," if votes["."] >= votes[","] else ",."
    numbers = {}
    for column, text in texts.items():
        empty = text.isin(EMPTY_CELLS)
        if column not in may_be_empty:
            refuse_cell(
                table,
                column,
                empty,
                "has no value; for an input, `missing` can fill it",
            )
        elif empty.any():
            print(
                f"{table.attrs['path']}: {empty.sum()} cells of {column!r} are missing, first in row {empty.idxmax()}."
            )
        refuse_cell(
            table,
            column,
            ~(empty | fits[point][column]),
            f"is not a number with the decimal mark {point!r}",
        )
        if not any(votes.values()):
            doubtful = text.str.contains(
                "," if table.attrs["separator"] == "," else "[.,]"
            )
            refuse_cell(
                table,
                column,
                doubtful,
                "is ambiguous: save it with no thousands mark, or more decimals",
            )
        plain = text.str.replace(f"[{group} ']", "", regex=True).str.replace(point, ".")
        numbers[column] = plain.mask(empty, "nan").astype(float)
        refuse_cell(table, column, numbers[column].abs() > 3e38, "is too large")
    return numbers


def fold_number(text: str) -> str:
    return (
        re.sub(r"\s", " ", text.lower()).replace("\u2212", "-").replace("\u2019", "'")
    )


def one_hot_columns(
    table: Any, column: str, values: Sequence[object], may_be_unknown: bool
) -> Any:
    """An empty or unseen category is all zeros where that is allowed."""
    found = table[column].map(fold).to_numpy(str)[:, None] == np.array(
        [fold(each) for each in values]
    )
    unknown = pd.Series(~found.any(1), table.index)
    if not may_be_unknown:
        refuse_cell(
            table,
            column,
            unknown,
            f"is not one of {list(values)}; `missing` can allow that",
        )
    elif unknown.any():
        print(
            f"{table.attrs['path']}: {unknown.sum()} cells of {column!r} have no known category."
        )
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
    parsed = parse_numbers(
        table, [*numbers, *numeric_targets], numbers if allow_missing else ()
    )
    columns = [parsed[each] for each in numbers]
    columns += [
        one_hot_columns(table, *each, allow_missing) for each in categories.items()
    ]
    examples = Examples(path, np.column_stack(columns).astype("float32"))
    examples.ids = table[id].to_numpy(object) if id else np.arange(len(table))
    return with_labels(examples, table, parsed, target, group)


def with_labels(
    examples: Examples,
    table: Any,
    parsed: dict[str, Any],
    target: Any,
    group: str | None,
) -> Examples:
    if isinstance(target, str):
        examples.y = table[target].to_numpy(str)
    elif target:
        examples.y = np.column_stack([parsed[each] for each in target])
    examples.groups = table[group].map(fold).to_numpy(str) if group else None
    examples.rows = table.index.to_numpy()
    return examples


def read_image_csv(
    path: str,
    shape: tuple[int, ...],
    folder: str | None,
    file: str,
    label: str | Sequence[str] | None = None,
    group: str | None = None,
) -> Examples:
    table = read_table(path, listed(file, label, group))
    folder = os.path.dirname(path) if folder is None else folder
    names = table[file].map(
        lambda name: (
            name
            if os.path.isfile(os.path.join(folder, name))
            else name.replace("\\", "/")
        )
    )
    absent = ~names.map(lambda name: os.path.isfile(os.path.join(folder, name))).astype(
        bool
    )
    refuse_cell(table, file, absent, f"is not a file in {folder or '.'}")
    parsed = parse_numbers(table, [] if isinstance(label, str) else listed(label))
    return with_labels(
        stream_files(path, folder, names.tolist(), shape), table, parsed, label, group
    )
