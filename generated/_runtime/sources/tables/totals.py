"""Refusing a table that ends with a summary of itself, or with notes."""

import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from ...account import tell
from ...errors import ScriptError
from ...names import fold
from .columns import Table, as_cells
from .numbers import as_written, decimal_mark, number_in, parse_numbers
from .quotes import is_like_a_number
from .statistics import ends_with_a_bare_mean, ends_with_a_margin, first_statistic

SUMS = re.compile("((grand |sub ?)?totals?|sum):?")
AVERAGES = re.compile("(average|avg|mean):?")
FOOTER_ROWS = 6  # among which a total may stand, above other summaries and notes
# As spreadsheets title a subtotal, in the commonest languages.
TOTAL_WORDS = ("total", "ergebnis", "summe", "average", "mittelwert")
ANY_TOTAL = r"(?i)\b((sub)?total[es]?|(gesamt)?ergebnis|(zwischen|gesamt)?summe|average|(gesamt)?mittelwert)\b"
TITLE_COLUMNS = 12
MOST_NOTES = 50
NOTE_MARK = re.compile(
    r"[*†‡¹²³©]|[(\[]?\w[)\]] |(sources?|notes?|n\.?b\.?) ?\d?:", re.I
)


def ends_with_its_sum(values: np.ndarray) -> bool:
    total = values[:-1].sum()  # which is quicker where there is no gap
    total = np.nansum(values[:-1]) if np.isnan(total) else total
    is_sum = np.isclose(values[-1], total, rtol=1e-4, atol=0)
    return bool(is_sum and np.count_nonzero(values) > 3)


def ends_with_its_mean(values: np.ndarray) -> bool:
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


def ends_with_a_summary(
    table: Table, numbers: Mapping[str, np.ndarray], word: str
) -> bool:
    """By the last row's numbers, as "Average" is often a category and sums may have no title."""
    is_average = bool(AVERAGES.fullmatch(word))
    if not is_average and (len(table) < 4 or (table.is_a_sheet and table.cell(-1, 0))):
        return False
    filled = [
        values
        for values in numbers.values()
        if np.isfinite(values[-1]) and any(np.isfinite(cell) for cell in values[:-1])
    ]
    test = ends_with_its_mean if is_average else ends_with_its_sum
    is_summary = sum(map(test, filled)) > len(filled) / 2
    return is_summary and (is_average or not table.cell(-1, 0))


def summary_of_any_title(table: Table, numbers: Mapping[str, np.ndarray]) -> int | None:
    """A last row that has the exact sums or means of most columns, whatever its language.

    One column's sum is enough in a long table. A mean may have filled a gap, so it
    counts only where hardly another row has it.
    """
    start = max(len(table) - FOOTER_ROWS, 3)
    filled, sums, means = (np.zeros(max(len(table) - start, 0), int) for _ in range(3))
    for values in numbers.values() if len(filled) else ():
        body, tail = values[:start], values[start:]
        total, count = body.sum(), len(body)
        if np.isnan(total):
            total, count = np.nansum(body), int((~np.isnan(body)).sum())
        for at, value in enumerate(tail):
            if np.isfinite(value) and count:
                filled[at] += 1
                if np.isclose(value, total, rtol=1e-4, atol=0):
                    sums[at] += (
                        np.count_nonzero(np.nan_to_num(values[: start + at])) > 2
                    )
                elif np.isclose(value, total / count, rtol=0.01, atol=0):
                    is_near = abs(value - total / count) <= 0.005 * np.nanstd(
                        values[: start + at]
                    )
                    means[at] += is_near and np.count_nonzero(values == value) <= 2
                total, count = total + value, count + 1
    is_most = sums + means > filled / 2
    is_sure = (
        (sums > (len(table) < 20))
        | (sums + means > 2)
        | ((means == 2) & (len(table) >= 20))
    )
    for index in map(int, start + np.flatnonzero(is_most & is_sure)):
        column, title = table.title(index)
        if (
            not is_like_a_number(title)
            and np.count_nonzero(table.at(column).all() == title) == 1
        ):
            return index
    return None


def is_a_total(table: Table, index: int) -> bool:
    """Of a row with such a title, which may also be a company's name.

    A total adds up a column, has words among numbers, or lacks what every row above has.
    """
    title_at, title = table.title(index)
    if fold(title) not in ("total", "sum") or index < 2:
        return True
    are_means = []
    for at in range(len(table.names)):
        if (strings := table.text_or_none(at)) is None:
            continue
        cells = as_cells(strings.slice(0, index + 1))
        if not (cell := cells.distinct[cells.codes[-1]]):
            if np.count_nonzero(cells.codes == cells.codes[-1]) == 1:
                return True
            continue
        point = decimal_mark([cells]) or "."
        numbers = [number_in(as_written(text), point) for text in cells.distinct]
        values = np.array(numbers)[cells.codes]
        if np.isnan(values[:-1]).mean() > 0.5:
            continue
        if at == title_at:
            return True
        above = np.nan_to_num(values[:-1])
        if np.count_nonzero(above) > 1 and cell.strip("0.,"):
            if np.isclose(values[-1], above.sum(), rtol=0.01, atol=0):
                return True
            are_means.append(ends_with_its_mean(values))
    return sum(are_means) > max(len(are_means) / 2, 1)


def starts_with_totals(numbers: Mapping[str, np.ndarray]) -> bool:
    """Whether the first row has the sums of most columns. One is enough in a long table."""
    filled = [values for values in numbers.values() if np.isfinite(values[0])]
    sums = sum(
        ends_with_its_sum(values[::-1]) and np.nanmin(values) >= 0 for values in filled
    )
    return bool(sums > len(filled) / 2 and (sums > 1 or len(filled[0]) >= 20))


def titled_as_totals(table: Table, numbers: Mapping[str, np.ndarray]) -> np.ndarray:
    """Which rows are, in any of the first columns that are not read as numbers."""
    is_titled, read = np.zeros(len(table), bool), set(map(table.position, numbers))
    for at in sorted(set(table.columns) - read)[:TITLE_COLUMNS]:
        titles = table.strings_at(at)
        # Searching all their bytes at once is ten times as quick.
        stored = (bytes(chunk.buffers()[2] or b"") for chunk in titles.chunks)
        if any(
            word.encode() in text
            for text in map(bytes.lower, stored)
            for word in TOTAL_WORDS
        ):
            is_titled |= pc.match_substring_regex(titles, ANY_TOTAL).to_numpy()
    return is_titled


def first_subtotal(table: Table, numbers: Mapping[str, np.ndarray]) -> int | None:
    """A row anywhere that is titled so, has a gap that no example has, and has the sum or mean of others.

    Without that gap, "Total" may be a category like any other.
    """
    if not numbers:
        return None
    is_titled, start = titled_as_totals(table, numbers), 0
    for index in np.flatnonzero(is_titled)[:MOST_NOTES].tolist():
        end = index + 1 + int(np.append(is_titled[index + 1 :], True).argmax())
        sums = [
            np.count_nonzero(np.nan_to_num(part)) > 1
            and np.isclose(
                values[index], [np.nansum(part), np.nanmean(part)], rtol=1e-3, atol=0
            ).any()
            for values in numbers.values()
            for part in (
                values[start:index],
                values[index + 1 : end],
                values[~is_titled],
            )
        ]
        gaps = (at for at in range(len(table.names)) if not table.cell(index, at))
        if any(sums) and any(
            table.at(at).map(bool, bool)[~is_titled].all() for at in gaps
        ):
            return int(index)
        start = index + 1
    return None


def first_note(table: Table) -> int | None:
    """Of the last rows that have one cell each, the first if they are notes.

    They are if a gap sets them off, or if they are marked or worded as no row above is.
    """
    positions = range(len(table.names))

    def only_cell(index: int) -> bool:
        return sum(bool(table.cell(index, at)) for at in positions) == 1

    start = len(table)
    while start > max(len(table) - MOST_NOTES, 0) and only_cell(start - 1):
        start -= 1
    if start in (0, len(table)) or only_cell(start - 1):
        return None
    usual_step = np.diff(table.rows[:start]).max(initial=1)
    for index in range(start, len(table)):
        at, text = table.title(index)
        if is_like_a_number(text):
            continue
        above = as_cells(table.strings_at(at).slice(0, start)).distinct
        is_marked = NOTE_MARK.match(text) and not any(map(NOTE_MARK.match, above))
        words = max(len(cell.split()) for cell in above)
        is_wordy = len(text.split()) > (2 * words + 1 if words > 1 else 2)
        is_apart = table.rows[index] - table.rows[index - 1] > usual_step
        if is_marked or is_wordy or is_apart:
            return index
    return None


def read_numbers(
    table: Table,
    columns: Sequence[str],
    listed: Sequence[tuple[str, str]] = (),
) -> dict[str, np.ndarray]:
    """As `parse_numbers`, for a table that ends with no summary of itself and no notes."""

    def refuse_row(index: int, kind: str = "a row of totals; remove it") -> NoReturn:
        where = f"{table.path}, row {table.rows[index]}"
        raise ScriptError(f"{where}: this looks like {kind}.")

    is_laid_out = table.is_a_sheet and not table.reads_as_stored
    note = first_note(table) if is_laid_out else None
    end = len(table) if note is None else note
    for index in range(max(end - FOOTER_ROWS, 0), len(table)):
        if SUMS.fullmatch(first_word(table, index, listed)):
            if is_a_total(table, index):
                refuse_row(index)
            where = f"{table.path}, row {table.rows[index]}"
            tell(
                f"{where} is titled like a total, but adds nothing up: it is an example."
            )
    if note is not None:
        refuse_row(note, "a note below the table; remove the rows from here on")
    numbers = parse_numbers(table, columns)
    if ends_with_a_summary(table, numbers, first_word(table, len(table) - 1, listed)):
        refuse_row(-1)
    summary = None if table.reads_as_stored else summary_of_any_title(table, numbers)
    if summary is not None:
        refuse_row(summary)
    if is_laid_out and (subtotal := first_subtotal(table, numbers)) is not None:
        refuse_row(subtotal)
    if is_laid_out and (statistic := first_statistic(table, numbers)) is not None:
        refuse_row(
            statistic, "a statistic of the rows above; remove the rows from here on"
        )
    if is_laid_out and (
        ends_with_a_margin(table) or ends_with_a_bare_mean(table, numbers)
    ):
        refuse_row(-1)
    if is_laid_out and starts_with_totals(numbers):
        refuse_row(0)
    return numbers
