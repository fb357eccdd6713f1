"""Reading a column of times, and writing times as that column has them."""

import dataclasses
import datetime
import re
import zoneinfo

import numpy as np

from ..errors import ScriptError
from ..sources.rows import Rows
from ..sources.table import TableRows
from ..sources.tables.numbers import MONTH_AND_YEAR
from .dates import order_shown, read_moments
from .zones import offsets_in

# Eight digits are a date.
PLAIN_TIME = re.compile(r"(?!\d{8}$)-?\d+(\.\d+)?([eE][-+]?\d+)?")
YEAR_AND_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
DIGITS_TO_THE_HOUR = YEAR_AND_MONTH + r"(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])"
DATES_IN_DIGITS = {
    "%Y%m": re.compile(YEAR_AND_MONTH),
    "%Y.%m": re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])"),
    "%m.%Y": MONTH_AND_YEAR,
    "%Y%m%d%H": re.compile(DIGITS_TO_THE_HOUR),
    "%Y%m%d%H%M": re.compile(DIGITS_TO_THE_HOUR + r"[0-5]\d"),
    "%Y%m%d%H%M%S": re.compile(DIGITS_TO_THE_HOUR + r"[0-5]\d[0-5]\d"),
}
# Numbers that would count on past the end of a month or a year, and what to do about it.
DOUBTFUL_NUMBERS = {
    r"\d?\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])": 'state format="%y%m%d" or the like',
    r"(19|20)\d\d\.(0[1-9]|1[0-2]?|[2-4])": "write them as 2019-10 or 2019Q4",
    r"(19|20)\d\d(00[1-9]|0[1-9]\d|[12]\d\d|3[0-5]\d|36[0-6])": 'state format="%Y%j"',
    r"(19|20)\d\d[-/][1-4]": "write them as 2019-01 or 2019Q1",
}
# Dates whose largest part is not first. As numbers they would not even be in order.
BACKWARD_NUMBERS = (
    r"(0?[1-9]|[1-4]\d|5[0-3])[.,]?(19|20)\d\d?",
    r"(0?[1-9]|[12]\d|3[01])[.,](0[1-9]|1[0-2]?)",
    r"(0?[1-9]|[12]\d|3[01])(0[1-9]|[12]\d|3[01])(19|20)?\d\d",
)
SEASON = re.compile(r"(18|19|20)\d{4}")  # such as 199899
QUARTERS = (
    re.compile(r"(?P<year>\d{4})[-/ ]?[Qq](?P<quarter>[1-4])"),
    re.compile(r"[Qq](?P<quarter>[1-4])[-/ ](?P<year>\d{4})"),
)
NANOSECONDS = re.compile(r":\d\d\.\d{6}(\d{1,3})")
NAIVE_EPOCH, MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(0, 0, 1)
EPOCH_UNITS = {
    "seconds": 1,
    "milliseconds": 10**3,
    "microseconds": 10**6,
    "nanoseconds": 10**9,
}
YEAR_DAYS, MOST_EPOCH_DAYS = 365, 60_000
EXACT_IN_A_FLOAT = 10**15


@dataclasses.dataclass(frozen=True)
class Times:
    values: np.ndarray  # numbers, or datetimes, which are in UTC if they have offsets
    offsets: np.ndarray | None = None  # from UTC
    zone: str | None = None  # where the file stores one
    quarter_form: str | None = None  # such as "{year}Q{quarter}"
    order: str | None = None  # of days and months, as in `order_shown`

    def to_the_second(self) -> "Times":
        if self.values.dtype.kind != "M":
            return self
        return dataclasses.replace(self, values=self.values.astype("datetime64[s]"))

    def on_the_wall(self) -> "Times":
        if self.offsets is None:
            return self
        return dataclasses.replace(
            self, values=self.values + self.offsets, offsets=None, zone=None
        )


def stored_zone(rows: Rows, column: str) -> str | None:
    """That of a Parquet file's column, or a DataFrame's."""
    if isinstance(rows, TableRows):
        table = rows.tables[0]
        zone = getattr(table.columns[table.position(column)].type, "tz", None)
    else:
        zone = getattr(rows.cells(column)[0], "tzinfo", None)
    return str(zone) if zone and str(zone) in zoneinfo.available_timezones() else None


def as_numbers(texts: np.ndarray) -> np.ndarray:
    """Nanoseconds since 1970 have more digits than a float."""
    numbers = texts.astype(float)
    is_long = EXACT_IN_A_FLOAT <= np.abs(numbers).max() < 2**63
    return (
        texts.astype("int64") if is_long and all(map(str.isdigit, texts)) else numbers
    )


def read_quarters(texts: np.ndarray) -> Times | None:
    """Each is its first day."""
    for form in QUARTERS:
        if all(map(form.fullmatch, texts)):
            found = [at for text in texts if (at := form.fullmatch(text))]
            months = [f"{at['year']}-{3 * int(at['quarter']) - 2:02}" for at in found]
            written = re.sub(
                r"\d+", lambda at: ("{quarter}", "{year}")[len(at[0]) > 1], texts[0]
            )
            return Times(np.array(months, "datetime64[s]"), quarter_form=written)
    return None


def read_clock_times(
    rows: Rows, column: str, format: str | None, order: str | None
) -> Times:
    cells = rows.distinct(column)
    order = None if format else order_shown(rows, column, cells.all(), order)
    found = read_moments(rows, column, format, order)
    rows.refuse(column, cells.map(lambda text: text not in found, bool), "is no time")
    moments = [found[text] for text in cells.distinct]
    counts = [(at.replace(tzinfo=None) - NAIVE_EPOCH) // MICROSECOND for at in moments]
    values = np.array(counts, "datetime64[us]")
    finer = (NANOSECONDS.search(text) for text in cells.distinct)
    nanoseconds = np.array([int(at[1].ljust(3, "0")) if at else 0 for at in finer])
    if nanoseconds.any():
        values = values + nanoseconds.astype("timedelta64[ns]")
    if not any(at.tzinfo for at in moments):
        return Times(values[cells.codes], order=order)
    offsets = np.array([at.utcoffset() for at in moments], "timedelta64[s]")[
        cells.codes
    ]
    problem = "has no offset from UTC, though other times have: give all of them one"
    rows.refuse(column, np.isnat(offsets), problem)
    values, zone = values[cells.codes] - offsets, stored_zone(rows, column)
    if zone:  # Arrow's own offsets have no summer time after 2037
        offsets = offsets_in(zone, values)
    return Times(values, offsets, zone, order=order)


def refuse_doubtful_numbers(rows: Rows, column: str, texts: np.ndarray) -> None:
    """Such as 231231, where they span more than one month or year."""
    if len(texts) > 2 and all(
        SEASON.fullmatch(text) and int(text[-2:]) == (int(text[:4]) + 1) % 100
        for text in texts
    ):
        problem = f"{column!r} has times such as {texts[-1]}, which look like two years"
        raise ScriptError(f"{rows.source}: {problem}; keep only the first.")
    for form, advice in DOUBTFUL_NUMBERS.items():
        if all(re.fullmatch(form, text) for text in texts):
            spans = {
                text.partition(".")[0] if "." in text else text[:-2] for text in texts
            }
            if len(spans) > 1:
                problem = (
                    f"{column!r} has times such as {texts[-1]}, which look like dates"
                )
                raise ScriptError(
                    f"{rows.source}: {problem}; {advice}, or state `step` for a count."
                )


def refuse_backward_numbers(rows: Rows, column: str, texts: np.ndarray) -> None:
    """Such as 071967 or 31.12. A count that merely looks so has even steps."""
    if not any(
        all(re.fullmatch(form, text) for text in texts) for form in BACKWARD_NUMBERS
    ):
        return
    steps = np.diff(np.sort([float(text.replace(",", ".")) for text in texts]))
    if len(steps) and steps.max() > 50 * steps.min():
        problem = f"{column!r} has times such as {texts[-1]}, which look like dates with the year or month last"
        raise ScriptError(
            f'{rows.source}: {problem}; state format="%m%Y" or the like, or `step` for a count.'
        )


def refuse_epoch_dates(rows: Rows, column: str, texts: np.ndarray) -> None:
    """As pandas writes dates into JSON. Months and weekdays have no even step as numbers."""
    if not all(re.fullmatch(r"-?\d{1,19}", text) for text in texts):
        return
    numbers = sorted(map(int, texts))
    for unit, in_a_second in EPOCH_UNITS.items():
        day = 86_400 * in_a_second
        if (
            not any(number % day for number in numbers)
            and YEAR_DAYS < max(map(abs, numbers)) // day < MOST_EPOCH_DAYS
        ):
            steps = np.diff([number // day for number in numbers])
            if len(steps) and np.mean(steps != np.median(steps)) > 0.1:
                problem = f"{column!r} looks like dates as {unit} since 1970, whose steps differ"
                advice = 'save them as text, as pandas does with date_format="iso", or state `step`'
                raise ScriptError(f"{rows.source}: {problem}; {advice}.")


def read_times(
    rows: Rows,
    column: str,
    format: str | None = None,
    order: str | None = None,
    are_numbers: bool | None = None,
) -> Times:
    """`order` and `are_numbers` are what training or the spec has shown, if anything."""
    cells = rows.distinct(column)
    texts = cells.distinct
    if not format and not are_numbers:
        forms = DATES_IN_DIGITS.items()
        format = next((f for f, form in forms if all(map(form.fullmatch, texts))), None)
        if (
            format == "%Y%m"
            and are_numbers is None
            and len({t[:4] for t in texts}) == 1
        ):
            problem = f"{column!r} has times such as {texts[0]}, all of one year"
            ways = 'format="%Y%m" for months, format="%G%V" for weeks, or step=1 for a count'
            raise ScriptError(f"{rows.source}: {problem}; state {ways}.")
        if not format and are_numbers is None:
            refuse_doubtful_numbers(rows, column, texts)
            refuse_backward_numbers(rows, column, texts)
            refuse_epoch_dates(rows, column, texts)
    if not format:
        if rows.point == "," or rows.groups_by_point:
            texts = np.array([text.replace(",", ".") for text in texts], object)
        if all(map(PLAIN_TIME.fullmatch, texts)):
            return Times(as_numbers(texts)[cells.codes])
        if quarters := read_quarters(texts):
            return dataclasses.replace(quarters, values=quarters.values[cells.codes])
    return read_clock_times(rows, column, format, order)


def written_offset(seconds: int) -> str:
    return str(datetime.time(tzinfo=datetime.timezone(datetime.timedelta(0, seconds))))[
        8:
    ]


def written_number(number: float, is_read: bool) -> str:
    """One that was worked out loses the last digits, which are rounding's."""
    short = f"{number:.15g}"
    return str(number) if is_read and float(short) != number else short


def written_times(
    times: Times, beside: np.ndarray, are_read: bool = False
) -> np.ndarray:
    """With the digits that they and the times `beside` them need, and no more."""
    values = times.on_the_wall().values
    if values.dtype.kind == "f":
        return np.array([written_number(own, are_read) for own in values], object)
    if values.dtype.kind != "M":
        return np.fromiter(map(str, values), object)
    if times.quarter_form:
        years, months = np.divmod(values.astype("datetime64[M]").astype(int), 12)
        pairs = zip(years + 1970, months // 3 + 1, strict=True)
        written = times.quarter_form.format
        return np.array([written(year=y, quarter=q) for y, q in pairs], object)
    units = ["D"] * (times.offsets is None) + ["s", "ms", "us", "ns"]
    both = np.append(values, beside)
    kinds = (f"datetime64[{unit}]" for unit in units)
    kind = next(kind for kind in kinds if (both.astype(kind) == both).all())
    texts = np.char.replace(values.astype(kind).astype(str), "T", " ").astype(object)
    if times.offsets is None:
        return texts
    offsets, codes = np.unique(times.offsets.astype(int), return_inverse=True)
    return np.asarray(
        texts + np.fromiter(map(written_offset, offsets.tolist()), object)[codes]
    )
