"""The rules by which one time follows another, and finding the one that rows keep."""

import abc
import dataclasses
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.frequencies import to_offset

from ..errors import ScriptError
from ..names import counted

ONE_SECOND, ONE_DAY = np.timedelta64(1, "s"), np.timedelta64(1, "D")
A_MONDAY = np.datetime64("2001-01-01")
SECONDS_A_DAY, SECONDS_A_WEEK = 86_400, 604_800
Scalar = TypeVar("Scalar", bound=np.generic)
MOST_TIMES_A_WEEK = 10_080  # each is stored with the run
MOST_DAYS_A_MONTH = 3
# A week is of the year that this day of it is in.
WEEK_NUMBERINGS = {"ISO week": "Thu", "Sunday week": "Wed", "52 to a year week": None}
FREQUENCY_UNITS = {"D": "day", "h": "hour", "min": "minute", "s": "second"}


class Calendar(abc.ABC):
    @property
    def is_elapsed_time(self) -> bool:
        """As against the time on the wall, which jumps when the clocks change."""
        return False

    @abc.abstractmethod
    def following(self, times: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def in_words(self) -> str: ...

    def follows(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.asarray(self.following(before) == after)

    def later(self, times: np.ndarray, count: int) -> np.ndarray:
        """A row of the next times for each of these."""
        steps = [times]
        for _ in range(count):
            steps.append(self.following(steps[-1]))
        return np.stack(steps[1:], 1)


@dataclasses.dataclass
class EvenNumbers(Calendar):
    step: float

    def following(self, times: np.ndarray) -> np.ndarray:
        return self.later(times, 1)[:, 0]

    def follows(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        slack = rounding_slack(np.append(before, after))
        return np.asarray(np.isclose(after - before, self.step, rtol=slack, atol=0))

    def later(self, times: np.ndarray, count: int) -> np.ndarray:
        return np.asarray(
            times[:, None] + times.dtype.type(self.step) * np.arange(1, count + 1)
        )

    def in_words(self) -> str:
        return f"{self.step:g}"


@dataclasses.dataclass
class NumberedPeriods(Calendar):
    """Weeks as 201952, or quarters as 20194."""

    period: str  # one of `WEEK_NUMBERINGS`, or "quarter"
    step: int

    def last_of(self, years: np.ndarray) -> np.ndarray | int:
        if (middle := WEEK_NUMBERINGS.get(self.period)) is None:
            return 4 if self.period == "quarter" else 52
        starts = (years.astype(int) - 1970).astype("datetime64[Y]")
        first, end = (each.astype("datetime64[D]") for each in (starts, starts + 1))
        return np.asarray(np.busday_count(first, end, middle))

    def following(self, times: np.ndarray) -> np.ndarray:
        base = 10 if self.period == "quarter" else 100
        years, numbers = np.divmod(times, base)
        over = numbers + self.step - self.last_of(years)
        return np.asarray(
            np.where(over > 0, (years + 1) * base + over, times + self.step)
        )

    def in_words(self) -> str:
        return counted(self.step, self.period.split()[-1])


@dataclasses.dataclass
class Frequency(Calendar):
    """One of pandas's."""

    name: str

    @property
    def is_elapsed_time(self) -> bool:
        offset = to_offset(self.name)
        return isinstance(offset, pd.offsets.Tick) and offset.name != "D"

    def following(self, times: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # that some are slow
            return np.asarray(pd.DatetimeIndex(times) + to_offset(self.name))

    def in_words(self) -> str:
        offset = to_offset(self.name)
        unit = (FREQUENCY_UNITS | {"B": "weekday"}).get(offset.name)
        return counted(offset.n, unit) if unit else repr(self.name)


@dataclasses.dataclass
class DaysOfMonths(Calendar):
    """With no `days`, each time keeps its own. A short month ends in place of a late one."""

    step: int
    days: Sequence[int] = ()
    keeps_ends: bool = False  # whether a month's last day is followed by the next one's

    def following(self, times: np.ndarray) -> np.ndarray:
        def day_in(months: np.ndarray, day: np.ndarray | int) -> np.ndarray:
            first, end = (each.astype("datetime64[D]") for each in (months, months + 1))
            return np.asarray(np.minimum(first + day, end) - 1)

        months, dates = times.astype("datetime64[M]"), times.astype("datetime64[D]")
        first = self.days[0] if self.days else np.asarray(pd.DatetimeIndex(times).day)
        first = np.where(
            self.keeps_ends & pd.DatetimeIndex(times).is_month_end, 31, first
        )
        found = day_in(months + self.step, first)
        for day in reversed(self.days):
            found = np.where(day_in(months, day) > dates, day_in(months, day), found)
        return np.asarray(found + (times - dates))

    def in_words(self) -> str:
        if self.days[1:]:
            return f"{len(self.days)} to a month"
        return counted(self.step, "month")


@dataclasses.dataclass
class TimesOfWeeks(Calendar):
    """Such as opening hours, or every day but Sunday."""

    seconds: Sequence[int]  # since Monday began, in order

    def following(self, times: np.ndarray) -> np.ndarray:
        now = seconds_in_week(times)
        ahead = np.append(self.seconds, self.seconds[0] + SECONDS_A_WEEK)
        due = ahead[ahead.searchsorted(now, "right")]
        return np.asarray(times + (due - now) * ONE_SECOND)

    def in_words(self) -> str:
        return f"{len(self.seconds):,} to a week"


CALENDARS: dict[str, type[Calendar]] = {
    "numbers": EvenNumbers,
    "periods": NumberedPeriods,
    "frequency": Frequency,
    "days of months": DaysOfMonths,
    "times of weeks": TimesOfWeeks,
}


class StoredCalendar(TypedDict, total=False):
    """Part of what a series learns. The first runs stored a `unit` and a `step`."""

    calendar: Mapping[str, object]
    unit: str
    step: float


def calendar_record(calendar: Calendar) -> dict[str, object]:
    [kind] = (name for name, kind in CALENDARS.items() if isinstance(calendar, kind))
    return {"kind": kind, **vars(calendar)}


def stored_calendar(learned: StoredCalendar) -> Calendar | None:
    calendar: Calendar | None = None
    if record := dict(learned.get("calendar", {})):
        calendar = CALENDARS[str(record.pop("kind"))](**record)
    elif unit := learned.get("unit"):
        count = round(learned["step"])
        calendar = {
            "numbers": EvenNumbers(learned["step"]),
            "months": DaysOfMonths(count),
            "month ends": DaysOfMonths(count, [31]),
            "weekdays": Frequency(f"{count}B"),
            "seconds": Frequency(f"{count}s"),
        }[unit]
    return calendar


def stated_calendar(step: str | float) -> Calendar:
    if not isinstance(step, str):
        return EvenNumbers(step)
    if weeks := re.fullmatch(r"([1-9]\d*)?W", step):  # pandas's would be Sundays
        return Frequency(f"{7 * int(weeks[1] or 1)}D")
    try:
        if to_offset(step).n > 0:
            return Frequency(step)
    except ValueError:
        pass
    examples = '"15min", "h", "D", "B", "W", "MS", "ME" or "QS"'
    raise ScriptError(
        f'step={step!r} is neither "rows" nor a frequency of pandas\'s, such as {examples}.'
    )


def rounding_slack(numbers: np.ndarray) -> float:
    """The share by which steps may differ. Months as 1949.08, 1949.17 are rounded."""
    return 0.2 if (numbers % 1).any() else 1e-6


def seconds_in_week(times: np.ndarray) -> np.ndarray:
    since = times.astype("datetime64[s]") - A_MONDAY
    return np.asarray(since.astype("int64") % SECONDS_A_WEEK)


def most_frequent(values: NDArray[Scalar]) -> Scalar:
    distinct, counts = np.unique(values, return_counts=True)
    found: Scalar = distinct[counts.argmax()]
    return found


def recurring(values: np.ndarray) -> list[int]:
    """Those that come about as often as most do, if most come more than once."""
    distinct, counts = np.unique(values, return_counts=True)
    usual = np.median(counts.repeat(counts))
    return list(distinct[2 * counts >= usual].tolist()) if usual >= 2 else []


def frequency_of(interval: np.timedelta64) -> Frequency:
    length = pd.Timedelta(interval)
    units = ("D", "h", "min", "s", "ms", "us", "ns")
    unit = next(unit for unit in units if not length % pd.Timedelta(1, unit))
    return Frequency(f"{length // pd.Timedelta(1, unit)}{unit}")


def number_calendars(before: np.ndarray, after: np.ndarray) -> Iterator[Calendar]:
    steps, numbers = (after - before).round(9), np.append(before, after)
    usual = most_frequent(steps)
    if ((numbers % 1 == 0) & (numbers >= 19_001) & (numbers < 210_000)).all():
        if ((numbers > 190_000) & (numbers % 100 >= 1) & (numbers % 100 <= 53)).all():
            yield from (NumberedPeriods(kind, int(usual)) for kind in WEEK_NUMBERINGS)
        if ((numbers < 21_000) & (numbers % 10 >= 1) & (numbers % 10 <= 4)).all():
            yield NumberedPeriods("quarter", int(usual))
    is_near = np.isclose(steps, usual, rtol=rounding_slack(numbers), atol=0)
    step = float(steps[is_near].mean().round(9))
    # A month as 0.083333333 of a year would drift off the years' ends.
    parts = round(1 / step) if step else 0
    yield EvenNumbers(1 / parts if abs(parts * step - 1) < 1e-6 else step)


def monthly_calendars(before: np.ndarray, after: np.ndarray) -> Iterator[Calendar]:
    months = after.astype("datetime64[M]") - before.astype("datetime64[M]")
    months = months.astype(int)[months.astype(bool)]
    if not len(months):
        return
    step, dates = int(most_frequent(months)), pd.DatetimeIndex(
        np.union1d(before, after)
    )
    yield DaysOfMonths(step)
    for days in (np.where(dates.is_month_end, 31, dates.day), np.asarray(dates.day)):
        if 0 < len(usual := recurring(days)) <= MOST_DAYS_A_MONTH:
            yield DaysOfMonths(step, usual)
    yield DaysOfMonths(step, keeps_ends=True)
    weekday = most_frequent(np.asarray(dates.day_name()))[:3].upper()
    week = min(most_frequent(np.asarray(dates.day - 1) // 7) + 1, 4)
    for name in ("BMS", "BME", f"WOM-{week}{weekday}", f"LWOM-{weekday}"):
        yield Frequency(f"{step}{name}")


def weekly_calendars(before: np.ndarray, after: np.ndarray) -> Iterator[Calendar]:
    """Within two periods, a row that is missing could not be told from a pause."""
    times = np.union1d(before, after)
    span, seconds = times[-1] - times[0], seconds_in_week(times)
    workdays = np.busday_count(
        before.astype("datetime64[D]"), after.astype("datetime64[D]")
    )
    if span > 7 * ONE_DAY and most_frequent(workdays):
        yield Frequency(f"{most_frequent(workdays)}B")
    patterns = []
    if span > 2 * ONE_DAY:
        of_days = np.array(recurring(seconds % SECONDS_A_DAY), int)
        for days in (7, 5):
            starts = SECONDS_A_DAY * np.arange(days)
            patterns.append(np.add.outer(starts, of_days).ravel().tolist())
    if span > 14 * ONE_DAY:
        patterns.append(recurring(seconds))
    yield from (TimesOfWeeks(p) for p in patterns if 0 < len(p) <= MOST_TIMES_A_WEEK)


def date_calendars(
    before: np.ndarray, after: np.ndarray, elapsed: np.ndarray
) -> Iterator[Calendar]:
    """The likeliest first. `before` and `after` are times on the wall."""
    usual = most_frequent(elapsed)
    if usual > 8 * ONE_DAY:
        yield from monthly_calendars(before, after)
    if (
        usual > ONE_DAY - 7200 * ONE_SECOND
    ):  # a day is shorter when the clocks go forward
        yield frequency_of(most_frequent(after - before))
    yield frequency_of(usual)
    if not usual % ONE_DAY:
        yield Frequency(f"{24 * (usual // ONE_DAY)}h")
    if ONE_SECOND <= usual <= 8 * ONE_DAY:
        yield from weekly_calendars(before, after)
