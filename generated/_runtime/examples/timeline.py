"""The times of a table's rows, in order, with the calendar that they keep."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator

import numpy as np

from ..names import fold
from .calendars import (
    Calendar,
    EvenNumbers,
    Frequency,
    date_calendars,
    number_calendars,
)
from .times import Times, written_times
from .zones import instants_in, offsets_in, zone_behind_utc, zone_of_offsets

ROWS_ADVICE = 'step="rows" takes each row as a step'


@dataclasses.dataclass(frozen=True)
class Timeline:
    """Of rows that are in order: by series, and then by time."""

    read: Times
    begins: np.ndarray  # marks the first row of each series
    series: np.ndarray | None  # each row's name, where there are several series
    headings: tuple[str, str | None]  # the columns of the times and of the names
    calendar: Calendar = dataclasses.field(default_factory=lambda: EvenNumbers(1))
    zone: str | None = None  # whose clocks the calendar goes by
    names_rows: bool = True  # whether a step that has a row is shown by that row's time

    @property
    def times(self) -> np.ndarray:
        return self.read.values

    @functools.cached_property
    def wall(self) -> np.ndarray:
        """The times that clocks showed."""
        if self.zone:
            return np.asarray(self.times + offsets_in(self.zone, self.times))
        return self.read.on_the_wall().values

    @functools.cached_property
    def repeats(self) -> np.ndarray:
        """Marks each row that has the time of the row before."""
        return np.asarray((self.times == np.roll(self.times, 1)) & ~self.begins)

    @functools.cached_property
    def jumps(self) -> np.ndarray:
        """Marks each row that is not a step after the row before."""
        times = self.times if self.calendar.is_elapsed_time else self.wall
        follows = self.calendar.follows(times[:-1], times[1:])
        return np.asarray(np.append(False, ~follows) & ~self.begins)

    @property
    def wraps_like_a_clock(self) -> bool:
        """Whether numbers jump only to where their last digits start again, as 2312 does to 2401 and 2019.52 to 2020.01."""
        if not isinstance(self.calendar, EvenNumbers):
            return False
        for scale in (1, 10, 100, 1000):
            digits = np.round(self.times * scale)
            if np.abs(self.times * scale - digits).max() < 1e-6:
                break
        else:
            return False
        step, after = self.calendar.step * scale, np.flatnonzero(
            self.jumps & ~self.repeats
        )
        before, times = digits[after - 1], digits[after]
        if not len(after):  # a year's weeks or days, which have not come to its end yet
            is_of_years = 1900 < self.times.min() <= self.times.max() < 2100
            return bool(
                is_of_years
                and scale >= 100
                and round(step, 3) == 1
                and np.ptp(self.times // 1) == 0
            )
        ends: dict[int, list[float]] = {
            10: [4],
            100: [12, 24, 52, 53, 60 - step],
            1000: [365, 366],
        }
        for period, usual_ends in ends.items():
            wraps = (times % period <= step + 1e-3) & (
                times // period > before // period
            )
            wraps &= before % period <= 0.6 * period
            is_alike = len(after) > 1 or np.isclose(before % period, usual_ends).any()
            if step <= 0.3 * period and is_alike and wraps.mean() > 0.8:
                return True
        return False

    @property
    def keeps_another_calendar(self) -> bool:
        """Whether most rows leave this one, and keep one of their own."""
        steps = np.sum(~self.begins & ~self.repeats)
        if steps < 3 or 2 * np.sum(self.jumps & ~self.repeats) <= steps:
            return False
        return bool(
            2 * np.sum(self.with_commonest_calendar().jumps & ~self.repeats) < steps
        )

    def with_commonest_calendar(self) -> "Timeline":
        after = np.flatnonzero(~self.begins & ~self.repeats)
        pairs = self.wall[after - 1], self.wall[after]
        calendars: Iterable[Calendar]
        if self.times.dtype.kind == "M":
            elapsed = self.times[after] - self.times[after - 1]
            calendars = (
                date_calendars(*pairs, elapsed) if len(after) else [Frequency("D")]
            )
        else:
            calendars = number_calendars(*pairs) if len(after) else [EvenNumbers(1)]
        lines = []
        for calendar in calendars:
            lines.append(dataclasses.replace(self, calendar=calendar))
            if not lines[-1].jumps[after].any():
                break
        return min(lines, key=lambda line: line.jumps[after].sum())

    def in_zone(self, known: str | None) -> "Timeline":
        """`known` is training's, as a few new rows may show no change of the clocks."""
        offsets, zone = self.read.offsets, None
        if offsets is None:
            return self
        if self.read.zone and (offsets.any() or "UTC" not in self.read.zone):
            zone = self.read.zone
        elif known and (not offsets.any() or self.is_written_in(known)):
            zone = known
        elif np.ptp(offsets):
            zone = zone_of_offsets(self.times, offsets)
        return dataclasses.replace(self, zone=zone)

    def is_written_in(self, zone: str) -> bool:
        return bool((offsets_in(zone, self.times) == self.read.offsets).all())

    def readings(self) -> Iterator["Timeline"]:
        """Itself, and other ways in which its times could be regular."""
        yield self
        whole = self.read.to_the_second()
        if (whole.values != self.times).any():  # a logger's clock wavers
            line = dataclasses.replace(self, read=whole)
            yield from [line] * int(line.repeats.sum() == self.repeats.sum())
        is_utc = self.read.offsets is not None and not self.read.offsets.any()
        if is_utc and not self.zone and (zone := zone_behind_utc(self.times)):
            yield dataclasses.replace(self, zone=zone)

    def most_regular(self, calendar: Calendar | None) -> "Timeline":
        """On that calendar, or else on the one that most rows keep."""
        lines = []
        for line in self.readings():
            if calendar:
                lines.append(dataclasses.replace(line, calendar=calendar))
            else:
                lines.append(line.with_commonest_calendar())
            if not (lines[-1].jumps & ~self.repeats).any():
                break
        # Times that are irregular either way stay as they are.
        others = [
            line for line in lines[1:] if 2 * line.jumps.sum() < np.sum(~self.begins)
        ]
        return min([lines[0], *others], key=lambda line: line.jumps.sum())

    def texts(self, rows: np.ndarray) -> np.ndarray:
        offsets = None if self.read.offsets is None else self.read.offsets[rows]
        shown = dataclasses.replace(self.read, values=self.times[rows], offsets=offsets)
        return written_times(shown, self.times[np.maximum(rows - 1, 0)], are_read=True)

    def due(self, rows: np.ndarray, count: int) -> np.ndarray:
        """For each of these rows, the calendar's next times, as text."""
        is_elapsed, offsets = self.calendar.is_elapsed_time, self.read.offsets
        starts = (self.times if is_elapsed else self.wall)[rows]
        later = self.calendar.later(starts, count).ravel()
        if offsets is not None:
            offsets = offsets[rows].repeat(count)
            if not is_elapsed:
                later = instants_in(self.zone, later) if self.zone else later - offsets
            if self.zone and self.is_written_in(self.zone):
                offsets = offsets_in(self.zone, later)
        shown = dataclasses.replace(self.read, values=later, offsets=offsets)
        return written_times(shown, self.times[rows]).reshape(-1, count)

    def after(self, rows: np.ndarray, count: int) -> np.ndarray:
        """As `due`, but where the table goes on, the times are those of its rows."""
        coming = rows[:, None] + np.arange(1, count + 1)
        ends = np.append(self.begins, np.ones(count, bool))
        if not self.names_rows or ends[coming].any():
            return self.due(rows, count)
        needed, codes = np.unique(coming.ravel(), return_inverse=True)
        return np.asarray(self.texts(needed)[codes].reshape(coming.shape))


def timeline_of(
    read: Times, series: np.ndarray | None, headings: tuple[str, str | None]
) -> tuple[np.ndarray, Timeline]:
    """The order of the rows, and their times in it. It has no calendar yet."""
    numbers = np.zeros(len(read.values), int)
    if series is not None:
        names = sorted(set(series), key=lambda name: (fold(name), name))
        places = {name: at for at, name in enumerate(names)}
        numbers = np.fromiter(map(places.__getitem__, series), int)
    order = np.lexsort((read.values, numbers))
    offsets = None if read.offsets is None else read.offsets[order]
    read = dataclasses.replace(read, values=read.values[order], offsets=offsets)
    begins = np.diff(numbers[order], prepend=-1) != 0
    return order, Timeline(
        read, begins, None if series is None else series[order], headings
    )
