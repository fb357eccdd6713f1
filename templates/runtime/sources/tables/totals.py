"""Refusing a table that ends with a summary of itself."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from ...errors import ScriptError
from ...names import fold
from .columns import Table
from .numbers import parse_numbers

SUMS = re.compile("((grand |sub ?)?totals?|sum):?")
AVERAGES = re.compile("(average|avg|mean):?")
FOOTER_ROWS = 6  # among which a total may stand, above other summaries and notes


def ends_with_its_sum(values: Any) -> bool:
    total = values[:-1].sum()  # which is quicker where there is no gap
    total = np.nansum(values[:-1]) if np.isnan(total) else total
    is_sum = np.isclose(values[-1], total, rtol=1e-4, atol=0)
    return bool(is_sum and np.count_nonzero(values) > 3)


def ends_with_its_mean(values: Any) -> bool:
    """To within what rounding it for show would change."""
    mean, spread = np.nanmean(values[:-1]), np.nanstd(values[:-1])
    is_rounded = values[-1] == round(mean) and spread > 2
    return bool(is_rounded or abs(values[-1] - mean) <= 0.05 * spread)


def first_word(table: Table, index: int, listed: Sequence[tuple[str, str]]) -> str:
    """A row's first filled cell, if it may be a summary's title.

    It may not if the spec lists it for its column, or another row has it too.
    """
    at, title = table.title(index)
    if not (SUMS.fullmatch(word := fold(title)) or AVERAGES.fullmatch(word)):
        return ""
    if (fold(table.names[at]), word) in ((fold(a), fold(b)) for a, b in listed):
        return ""
    count = table.at(at).map(lambda cell: fold(cell) == word, bool).sum()
    return word if count == 1 else ""


def ends_with_a_summary(table: Table, numbers: Mapping[str, Any], word: str) -> bool:
    """By the last row's numbers, as "Average" is often a category and sums may have no title."""
    is_average = bool(AVERAGES.fullmatch(word))
    if not is_average and len(table) < 4:
        return False
    filled = [
        values
        for values in numbers.values()
        if np.isfinite(values[-1]) and any(np.isfinite(cell) for cell in values[:-1])
    ]
    test = ends_with_its_mean if is_average else ends_with_its_sum
    is_summary = sum(map(test, filled)) > len(filled) / 2
    return is_summary and (is_average or not table.cell(-1, 0))


def read_numbers(
    table: Table,
    columns: Sequence[str],
    listed: Sequence[tuple[str, str]] = (),
) -> dict[str, Any]:
    """As `parse_numbers`, for a table that ends with no summary of itself."""

    def refuse_row(index: int) -> NoReturn:
        where = f"{table.path}, row {table.rows[index]}"
        raise ScriptError(f"{where}: this looks like a row of totals; remove it.")

    last_rows = range(max(len(table) - FOOTER_ROWS, 0), len(table))
    words = {index: first_word(table, index, listed) for index in last_rows}
    for index in last_rows:
        if SUMS.fullmatch(words[index]):
            refuse_row(index)
    numbers = parse_numbers(table, columns)
    if ends_with_a_summary(table, numbers, words[len(table) - 1]):
        refuse_row(-1)
    return numbers
