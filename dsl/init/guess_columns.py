"""Tells which input suits each column of a table."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.dates import DAY_AND_MONTH, order_shown, read_dates
from ..templates.runtime.fields.numbers import matches
from ..templates.runtime.names import EMPTY_CELLS, Case, category_key, fold, means_missing
from ..templates.runtime.sources.columns import ColumnRows
from ..templates.runtime.sources.rows import Cells, Wanted
from ..templates.runtime.sources.tables.columns import Table
from ..templates.runtime.sources.tables.numbers import MONTH_AND_YEAR, number_in, written_cells
from .drafts import Columns, quoted
from .guess_texts import is_prose, text_input
from .joined_tables import has_types

_ID = re.compile(r"(.*[ _-])?id(_str)?|.*[a-z]I[dD]|I[dD]|index|[Uu]nnamed: 0")
_CODE = re.compile(r"0\d+|true|false", re.IGNORECASE)  # such as a postcode
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}([-./])\d\d?\1\d\d?(?!\d)")
_MAYBE_A_DATE = re.compile(r"(?=.{,40}$).*(\d{4}[-./, ]|[-./, ]\d{4})")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(T\d{4}.{0,20})?$")
_NAMED_AS_CODE = re.compile(
    r"(.*[ _-])?(zip5?|plz|fips|(zip|post|postal|pin|area|country|county|state|region)[ _-]?code)", re.IGNORECASE
)
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # the rows' old places, which may give their target away
_MOST_IN_ONE_HOT, _MOST_EMBEDDED, _LONGEST_CATEGORY, _SAMPLED_ROWS = 64, 200_000, 200, 1000
_LEVELS = range(10, 129)  # how many different whole numbers make a column a category too
_ROWS_FOR_EACH_LEVEL = 100
_MOST_NAMES = 20
_MOST_WITH_LEVELS = 24  # more such columns are pixels or counts
_MOST_LISTED, _FEWEST_IN_A_PATTERN = 12, 4


def is_named_as_id(column: str) -> bool:
    return bool(_ID.fullmatch(column[-100:]) or _ID.fullmatch(column[-100:].lower()))


def holds_codes(column: str, cells: Cells) -> bool:
    """They look like numbers, but are postcodes or dates such as 20141013 and 07.1967."""
    filled = [cell for cell in cells.distinct if fold(cell) not in EMPTY_CELLS]
    are_dates = all(map(_COMPACT_DATE.match, filled)) or all(map(MONTH_AND_YEAR.fullmatch, filled))
    return bool(_NAMED_AS_CODE.fullmatch(column[-100:]) or (filled and are_dates))


def case_of(texts: Iterable[str]) -> Case:
    """Where "mW" stands beside "MW", letter case is no slip of a typist's."""
    joined = {category_key(text, "join") for text in texts if not means_missing(text, "join")}
    return "keep" if len({category_key(key, "ignore") for key in joined}) < len(joined) else "join"


def spelling(table: Table, column: str) -> str | None:
    return next((name for name in table.names if fold(name) == fold(column)), None)


def counts_rows(values: np.ndarray) -> bool:
    """Some rows may have been taken out."""
    return bool(
        not (values % 1).any() and (np.diff(values) > 0).all() and 0 <= values[0] < values[-1] < 2 * len(values)
    )


def sample_of(table: Table) -> dict[str, Cells]:
    """A column whose sample is empty may still have a few cells, so it is taken whole."""
    names = [name for name in table.names if name and table.holds_text(name) and not _PANDAS_INDEX.fullmatch(name)]
    sample = {name: table.sample(name, _SAMPLED_ROWS) for name in names}
    return {name: cells if any(cells.distinct) else table[name] for name, cells in sample.items()}


def _holds_ticked_boxes(cells: Cells) -> bool:
    """A survey's "1,3" beside "1" and "3" is two answers, and no fraction. Halves are, as in "1,5"."""
    lists = [cell.split(",") for cell in cells.distinct if "," in cell]
    single = {cell for cell in cells.distinct if cell.isdecimal()}
    are_choices = all(single.issuperset(own) and own == sorted(set(own), key=int) for own in lists)
    return are_choices and any(own[1:] != ["5"] for own in lists)


def holds_numbers(cells: Cells) -> bool:
    """Most cells are. A stray word among them, or Stata's "." for a gap, is named later, not made a category."""
    if any(_CODE.fullmatch(cell) for cell in cells.distinct) or _holds_ticked_boxes(cells):
        return False
    if all(map(_PLAIN_NUMBER.fullmatch, cells.distinct)):
        return True
    filled = [(written, count) for written, count in written_cells(cells) if written.digits.strip(".")]
    return sum(count for written, count in filled if written.points) > 0.9 * sum(count for _, count in filled)


def holds_names(table: Table, column: str) -> bool:
    """A typed file stores them as text, and they are categorical, few, or such as "1.1" and "1.10"."""
    if not has_types(table) or table.stored_numbers(column) is not None:
        return False
    written = {cell.digits: number_in(cell, ".") for cell, _ in written_cells(table[column]) if "." in cell.points}
    is_few = len(written) <= min(_MOST_NAMES, len(table) / 4)
    return table.is_categorical(column) or is_few or len(set(written.values())) < len(written)


def _date_parts(table: Table, column: str) -> list[str] | None:
    """None unless the scripts can read every cell with no `format`."""
    texts = table[column].distinct
    rows = ColumnRows(table.path, {column: texts})
    rows.open([column], [])
    rows.gather(Wanted([column]))
    try:
        dates = read_dates(rows, column, None, order_shown(rows, column, texts, None))
    except ScriptError:
        return None
    return ["year", "day_of_year", "weekday"] + ["hour"] * bool(np.nansum(dates[:, 3:]))


def _unread_dates(column: str, cells: Sequence[str]) -> str | None:
    """How to add a column that plainly holds dates, though they could not be read."""
    found = [at for cell in cells if (at := DAY_AND_MONTH.match(cell) or _YEAR_FIRST.match(cell))]
    if len(found) <= 0.9 * len(cells):
        return None
    if found[0].re is _YEAR_FIRST:
        return f"{column!r} is left out, as not every cell of it can be read as a date."
    clock = ["%H", "%M", "%S"][: found[0].string.count(":") + 1]
    # Monthly rows have the first of each month.
    is_month_first = len({at[3] for at in found}) == 1 < len({at[1] for at in found})
    form = found[0][2].join(
        [*(["%m", "%d"] if is_month_first else ["%d", "%m"]), "%Y" if len(found[0][4]) == 4 else "%y"]
    )
    form += f" {':'.join(clock)}" * (len(clock) > 1)
    return (
        f"{column!r} is left out, as the order of its day, month and year is not clear. To use it, "
        f'add `input when = date({quoted(column)}, format="{form}")`, or the like, and join `when` to the features.'
    )


def repeated_values(cells: Cells) -> int:
    """How many values come twice or more; 0 where most cells are one of a kind, or one is long."""
    if max(map(len, cells.distinct)) > _LONGEST_CATEGORY:
        return 0
    counts: Counter[str] = Counter()
    case = case_of(cells.distinct)
    for text, count in zip(cells.distinct, np.bincount(cells.codes).tolist(), strict=True):
        if not means_missing(text, case):
            counts[category_key(text, case)] += count
    repeated = [count for count in counts.values() if count > 1]
    return len(repeated) if 2 * sum(repeated) > counts.total() else 0


def holds_prose(table: Table, column: str) -> bool:
    """A few sentences that repeat, such as a survey's answers, are categories."""
    cells = table[column]
    return is_prose(column, cells.distinct) and (len(cells.distinct) > _MOST_IN_ONE_HOT or not repeated_values(cells))


def _levels(values: np.ndarray) -> int:
    """How many values come twice or more, in a column of whole numbers that may be codes; else 0."""
    values = values[~np.isnan(values)]
    if (values % 1).any():
        return 0
    counts = np.unique(values, return_counts=True)[1]
    has_levels = len(counts) in _LEVELS and len(counts) * _ROWS_FOR_EACH_LEVEL <= len(values)
    return int((counts > 1).sum()) if has_levels else 0


def choose_inputs(
    table: Table, sample: Mapping[str, Cells], numbers: Mapping[str, np.ndarray], guesses: list[str]
) -> Columns:
    """For the columns of `sample`. `numbers` has the values of those that hold numbers."""
    columns, unused = Columns([name for name in sample if name in numbers]), []
    for name in (name for name in sample if name not in numbers):
        filled = [cell for cell in sample[name].distinct if fold(cell) not in EMPTY_CELLS]
        are_like_dates = all(_MAYBE_A_DATE.match(cell) or _COMPACT_DATE.match(cell) for cell in filled)
        if filled and are_like_dates and (parts := _date_parts(table, name)):
            columns.dates[name] = parts
        elif advice := _unread_dates(name, filled):
            guesses.append(advice)
        elif holds_prose(table, name):
            columns.texts.append(text_input(name, table[name].all(), guesses))
        elif (size := repeated_values(table[name])) > _MOST_IN_ONE_HOT:
            columns.categories[name] = min(size, _MOST_EMBEDDED) + 1
        elif size:
            columns.one_hot[name] = size
        else:
            unused.append(name)
    columns.keep_case = {
        name for name in columns.one_hot | columns.categories if case_of(table[name].distinct) == "keep"
    }
    if not columns.names:
        phrases = [name for name in unused if is_prose(name, table[name].distinct, is_all_there_is=True)]
        columns.texts = [text_input(name, table[name].all(), guesses) for name in phrases]
        unused = [name for name in unused if name not in phrases]
    levels = {name: size for name in columns.numbers if (size := _levels(numbers[name]))}
    if len(levels) <= _MOST_WITH_LEVELS:
        columns.one_hot |= levels
    guesses += [f"Left out, as free text or empty: {', '.join(unused)}."] * bool(unused)
    return columns


def patterns_for(numbers: Sequence[str], free: Sequence[str]) -> list[str]:
    """A shorter list that picks just these columns, or an empty one. Patterns see only the `free` columns."""
    if len(numbers) <= _MOST_LISTED:
        return []
    wanted, patterns, covered = set(numbers), [], set[str]()
    families = Counter(re.sub(r"\d+", "*", name) for name in numbers)
    for pattern in ["*", *(family for family, count in families.items() if count >= _FEWEST_IN_A_PATTERN)]:
        fitting = {name for name in free if matches(pattern, name)}
        if fitting <= wanted and len(fitting - covered) >= _FEWEST_IN_A_PATTERN:
            patterns.append(pattern)
            covered |= fitting
    rest = [name for name in numbers if name not in covered]
    # Beside a pattern, a name's own star would be one too.
    return patterns + rest if patterns and not any("*" in name for name in rest) else []
