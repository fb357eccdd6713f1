"""Examples from a table of numbers and categories."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .examples import Examples, pairs
from .names import counted, fold, shortened
from .table import Table
from .table_files import TableFormat
from .table_numbers import parse_numbers

SUMS = re.compile("((grand |sub ?)?totals?|sum):?")
AVERAGES = re.compile("(average|avg|mean):?")
FOOTER_ROWS = 6  # among which a total may stand, above other summaries and notes


def listed(*names: str | Sequence[str] | None) -> list[str]:
    groups = ([name] if isinstance(name, str) else name or [] for name in names)
    return [name for group in groups for name in group]


def ends_with_its_sum(values: Any) -> bool:
    is_sum = np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-4, atol=0)
    return bool(is_sum and np.count_nonzero(values) > 3)


def ends_with_its_mean(values: Any) -> bool:
    """To within what rounding it for show would change."""
    mean, spread = np.nanmean(values[:-1]), np.nanstd(values[:-1])
    is_rounded = values[-1] == round(mean) and spread > 2
    return bool(is_rounded or abs(values[-1] - mean) <= 0.05 * spread)


def first_word(table: Table, index: int, known: Mapping[str, Any]) -> str:
    """A row's first filled cell, if it may be a summary's title.

    It may not if the spec lists it as a category, or another row has it too.
    """
    at, word = next(
        ((at, fold(cell)) for at, cell in enumerate(table.row(index)) if cell), (0, "")
    )
    categories = (
        names for column, names in known.items() if table.position(column) == at
    )
    if not (SUMS.fullmatch(word) or AVERAGES.fullmatch(word)) or word in map(
        fold, next(categories, ())
    ):
        return ""
    return (
        word
        if table.at(at).map(lambda cell: fold(cell) == word, bool).sum() == 1
        else ""
    )


def ends_with_a_summary(table: Table, numbers: Mapping[str, Any], word: str) -> bool:
    """By the last row's numbers, as "Average" is often a category and sums may have no title."""
    is_average = bool(AVERAGES.fullmatch(word))
    if not is_average and (table.row(-1)[0] or len(table) < 4):
        return False
    filled = [
        values
        for values in numbers.values()
        if np.isfinite(values[-1]) and np.isfinite(values[:-1]).any()
    ]
    test = ends_with_its_mean if is_average else ends_with_its_sum
    return sum(map(test, filled)) > len(filled) / 2


def read_numbers(
    table: Table,
    columns: Sequence[str],
    may_be_empty: Sequence[str] = (),
    known: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """As `parse_numbers`, for a table that ends with no summary of itself."""

    def refuse_row(index: int) -> NoReturn:
        where = f"{table.path}, row {table.rows[index]}"
        sys.exit(f"{where}: this looks like a row of totals; remove it.")

    last_rows = range(max(len(table) - FOOTER_ROWS, 0), len(table))
    words = {index: first_word(table, index, known or {}) for index in last_rows}
    for index in last_rows:
        if SUMS.fullmatch(words[index]):
            refuse_row(index)
    numbers = parse_numbers(table, columns, may_be_empty)
    if ends_with_a_summary(table, numbers, words[len(table) - 1]):
        refuse_row(-1)
    return numbers


def category_indices(
    table: Table, column: str, names: Sequence[object], may_be_unknown: bool
) -> Any:
    """-1 for an empty or unseen category, where that is allowed."""
    known = {fold(name): index for index, name in enumerate(names)}
    # Only between commas is "1.000" surely not a thousand.
    decimals = ".000" if table.separator == "," else ""

    def index_of(cell: str) -> int:
        name = fold(cell)
        return known.get(name, known.get(name.removesuffix(decimals), -1))

    indices = table[column].map(index_of, int)
    if not may_be_unknown:
        problem = (
            f"is not one of {shortened(list(names), 500)}; `missing` can allow that"
        )
        table.refuse(column, indices < 0, problem)
    table.count(column, indices < 0, "with no known category")
    return indices


def has_no_input(x: Any, numbers: int) -> Any:
    """For each row. One of units, say, is otherwise filled in like any other."""
    is_blank = np.isnan(x[:, 0]) if numbers else np.ones(len(x), bool)
    rest = x[is_blank]
    is_blank[is_blank] = np.isnan(rest[:, :numbers]).all(1) & ~rest[:, numbers:].any(1)
    return is_blank


def read_csv(
    path: str,
    numbers: Sequence[str] = (),
    categories: Mapping[str, Any] | None = None,
    target: str | Sequence[str] | None = None,
    id: str | None = None,
    group: str | None = None,
    allow_missing: bool = False,
    form: TableFormat | None = None,
    absent: Sequence[str] = (),
) -> Examples:
    """A target given as a list is numbers; given as one name, it is class labels."""
    categories = categories or {}
    values = [] if isinstance(target, str) else listed(target)
    table = Table(
        path, listed(numbers, list(categories), target, id, group), form, absent
    )
    may_be_empty = numbers if allow_missing else ()
    parsed = read_numbers(table, [*numbers, *values], may_be_empty, categories)
    width = len(numbers) + sum(map(len, categories.values()))
    x, start = np.zeros((len(table), width), "float32"), len(numbers)
    if numbers:
        x[:, :start] = np.array([parsed[name] for name in numbers], "float32").T
    for column, names in categories.items():
        indices = category_indices(table, column, names, allow_missing)
        rows = np.flatnonzero(indices >= 0)
        x[rows, start + indices[rows]] = 1
        start += len(names)
    if allow_missing and (is_blank := has_no_input(x, len(numbers))).any():
        first = f"first row {table.rows[is_blank.argmax()]}"
        rows_without = f"{counted(is_blank.sum(), 'row')} with no known input"
        print(f"Warning: {path} has {rows_without}, {first}.")
    ids = table.texts(id) if id else np.arange(len(table))
    examples = pairs(path, x, ids=ids, columns=numbers, categories=categories)
    return with_labels(examples, table, parsed, target, group)


def with_labels(
    examples: Examples,
    table: Table,
    parsed: Mapping[str, Any],
    target: str | Sequence[str] | None,
    group: str | None,
) -> Examples:
    examples.rows = table.rows
    if isinstance(target, str):
        examples.y = table[target].all()
    elif target:
        examples.y = np.column_stack([parsed[name] for name in target])
    examples.groups = table[group].map(fold) if group else None
    return examples
