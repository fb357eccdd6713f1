"""The source `series`, where an example is a moment."""

import dataclasses
import datetime
import functools
from collections.abc import Sequence

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.calendars import (
    Calendar,
    EvenNumbers,
    NumberedPeriods,
    calendar_record,
    stated_calendar,
    stored_calendar,
)
from ..examples.examples import Examples
from ..examples.timeline import Timeline, timeline_of
from ..examples.times import Times, read_times
from ..fields.collection import Fields
from ..fields.learned import Learned
from ..fields.windows import Future, Known, Past, Windows
from ..names import counted, fold, shortened
from ..sources.rows import Rows
from .reading import read_fields
from .window_flaws import any_within, flaws_of, whole_moments


def first_past(fields: Fields) -> Past:
    return next(field for field in fields.inputs.values() if isinstance(field, Past))


def stored_or_texts(rows: Rows, column: str) -> np.ndarray:
    values = rows.stored_values(column)
    return rows.texts(column) if values is None else values


def first_open_rows(
    table: Examples, line: Timeline, fields: Fields, needed: int
) -> np.ndarray:
    """Of each series: the row after the last that has any value which is not known beforehand."""
    known = {
        fold(column)
        for own in fields.inputs.values()
        if isinstance(own, Known)
        for column in own.names
    }
    has_value = np.zeros(len(table), bool)
    for name, own in fields.inputs.items():
        if isinstance(own, Past):
            are_measured = [fold(column) not in known for column in own.names]
            has_value |= ~np.isnan(np.asarray(table.inputs[name])[:, are_measured]).all(
                1
            )
    starts = np.flatnonzero(line.begins)
    ends = np.append(starts[1:], len(table))
    firsts = np.maximum(
        np.maximum.reduceat((np.arange(len(table)) + 1) * has_value, starts), starts
    )
    if len(short := np.flatnonzero(ends - firsts < needed)):
        which = (
            "it"
            if line.series is None
            else f"the series {shortened(line.series[starts[short[0]]])}"
        )
        problem = f"{which} ends in {counted((ends - firsts)[short[0]], 'row')} to forecast, but `known` needs {needed}"
        raise ScriptError(
            f"{table.source}: {problem}. Add rows that have their times and the known columns, and leave the other measures empty."
        )
    return np.asarray(firsts)


@dataclasses.dataclass
class Series:
    """How a table's rows follow each other."""

    time: str
    by: str | Sequence[str] | None = None
    format: str | None = None
    skips_gaps: bool = False
    step: str | float | None = None

    def times_for(self, rows: Rows, known: Learned, calendar: Calendar | None) -> Times:
        numbered = EvenNumbers | NumberedPeriods
        are_numbers = isinstance(calendar, numbered) if calendar else None
        read = read_times(rows, self.time, self.format, known.get("order"), are_numbers)
        if are_numbers not in (None, read.values.dtype.kind != "M"):
            why = f"for step={self.step!r}"
            why = "as in training" if self.step in (None, "rows") else why
            kind = "numbers" if are_numbers else "dates"
            raise ScriptError(f"{rows.source}: {self.time!r} must hold {kind}, {why}.")
        if read.order and not (
            known.keys() & {"calendar", "unit"}
        ):  # so these are training's
            known.setdefault("order", read.order)
        return read

    @property
    def keys(self) -> list[str]:
        return [self.by] if isinstance(self.by, str) else list(self.by or ())

    @property
    def headings(self) -> tuple[str, str | None]:
        return self.time, ", ".join(self.keys) or None

    def names_in(self, rows: Rows) -> np.ndarray | None:
        """Several keys are quoted, so that no two series get one name."""
        texts = [rows.texts(key) for key in self.keys]
        for key, own in zip(self.keys, texts, strict=True):
            rows.refuse(key, own == "", "names no series")
        if len(texts) < 2:
            return texts[0] if texts else None
        name_of = functools.cache(lambda *own: ", ".join(map(repr, map(str, own))))
        return np.fromiter(map(name_of, *texts), object)

    def as_first_read(self, rows: Rows, known: Learned) -> tuple[np.ndarray, Timeline]:
        """For a run that stored a `unit`: its windows had no zones or parts of seconds."""
        calendar, names = stored_calendar(known), self.names_in(rows)
        assert calendar
        read = self.times_for(rows, known, calendar).on_the_wall().to_the_second()
        keys = rows.distinct(self.keys[0]).map(fold) if self.by else None
        order, line = timeline_of(read, keys, self.headings)
        return order, dataclasses.replace(
            line,
            series=None if names is None else names[order],
            calendar=calendar,
            names_rows=False,
        )

    def in_order(self, rows: Rows, past: Past) -> tuple[np.ndarray, Timeline]:
        """The rows' order, and their times. The first rows settle the calendar."""
        known, before = past.learned, past.remembered
        if past.is_trained and "unit" in before and "calendar" not in known:
            if "order" in before:
                known["order"] = before["order"]
            known.update({"step": before["step"], "unit": before["unit"]})
        if "unit" in known and not self.step:
            return self.as_first_read(rows, known)
        is_stated = self.step is not None and self.step != "rows"
        calendar = (
            stated_calendar(self.step or 1) if is_stated else stored_calendar(known)
        )
        read = self.times_for(rows, known, calendar)
        order, line = timeline_of(read, self.names_in(rows), self.headings)
        line = line.in_zone(known.get("zone")).most_regular(calendar)
        if not (calendar or self.step) and line.wraps_like_a_clock:
            problem = f"{self.time!r} has last digits that start again, so they look like parts of a date or a time"
            advice = 'state format="%y%m", "%H%M" or the like, write them as 2024-03-01 12:00, or state `step` for a count'
            raise ScriptError(f"{rows.source}: {problem}; {advice}.")
        if calendar and self.step == "rows" and line.keeps_another_calendar:
            problem = f"the rows of {self.time!r} lie at another step than training's"
            raise ScriptError(
                f"{rows.source}: {problem}; give rows at that step, or train on these."
            )
        if line.times.dtype != read.values.dtype:
            tell(
                f"{rows.source}: {self.time!r} is even only to the second, and is read so."
            )
        if "calendar" not in known:
            known["calendar"] = calendar_record(line.calendar)
            known.update({"zone": line.zone} if line.zone else {})
        return order, line

    def is_before(self, line: Timeline, stated: str | float, source: str) -> np.ndarray:
        """For each row, by the clock that its cell shows."""
        if isinstance(stated, str) != (line.times.dtype.kind == "M"):
            raise ScriptError(
                f"{source}: {stated!r} is not a time as those of {self.time!r} are."
            )
        times = line.read.on_the_wall().values
        if not isinstance(stated, str):
            return times < stated
        try:
            bound = np.datetime64(datetime.datetime.fromisoformat(stated))
        except ValueError:
            raise ScriptError(
                f'{stated!r} is not a time such as "2024-03-01 12:00".'
            ) from None
        # Once a series has reached it, clocks that go back do not bring it back.
        rows = np.arange(len(times))
        firsts = np.maximum.accumulate(np.where(line.begins, rows, 0))
        return ~any_within(times >= bound, firsts, rows + 1)

    def read(
        self,
        rows: Rows,
        fields: Fields,
        start: str | float | None = None,
        end: str | float | None = None,
        weights: str | None = None,
        forecasts: bool = False,
    ) -> Examples:
        """With `forecasts`, there is one example for each series: the moment after its last values."""
        table = read_fields(
            rows,
            fields,
            "unread" if forecasts else "needed",
            weights,
            self.by if isinstance(self.by, str) else None,
            [self.time, *self.keys],
        )
        order, line = self.in_order(rows, first_past(fields))
        table = table.take(order)
        pasts = {n: f.steps for n, f in fields.inputs.items() if isinstance(f, Past)}
        futures = {
            n: f.steps for n, f in fields.outputs.items() if isinstance(f, Future)
        }
        knowns = {n: f.steps for n, f in fields.inputs.items() if isinstance(f, Known)}
        back = max(pasts.values())
        ahead = max(
            [0, *knowns.values(), *([] if forecasts else futures.values() or [1])]
        )

        moments = np.arange(back, len(table) - ahead + 1)
        moments = moments[~any_within(line.begins, moments - back + 1, moments + ahead)]
        starts = np.flatnonzero(line.begins)
        ends = np.append(starts[1:], len(table))
        if forecasts:
            ends = first_open_rows(table, line, fields, ahead) if knowns else ends
            moments = np.intersect1d(moments, ends[ends - starts >= back])
        needed = back if forecasts else back + ahead
        self.account_for_short_series(
            rows.source, line, ends - starts, needed, forecasts
        )
        if start is not None:
            moments = moments[~self.is_before(line, start, rows.source)[moments]]
        if end is not None:
            is_before = self.is_before(line, end, rows.source)
            moments = moments[is_before[moments + ahead - 1]]
        flaws = list(
            flaws_of(table, line, fields, back, ahead, self.time, self.step == "rows")
        )
        moments = whole_moments(table, line, moments, flaws, forecasts, self.skips_gaps)
        if not len(moments):
            raise ScriptError(
                f"{rows.source} has no {back + ahead} rows in a row, within its `start` and `end`."
            )

        # Other inputs are of the last row that is known, and other targets of the next.
        before = table.take(moments - 1)
        examples = before if forecasts else table.take(moments)
        examples.inputs, examples.by_row = before.inputs, False
        examples.ids = line.after(moments - 1, 1)[:, 0]
        keys = {key: stored_or_texts(rows, key)[order] for key in self.keys}
        times = rows.stored_values(self.time)
        stored = keys, None if times is None else times[0]
        for name, count in pasts.items():
            examples.inputs[name] = Windows(
                np.asarray(table.inputs[name]), moments - count, count, line, *stored
            )
        for name, count in knowns.items():
            examples.inputs[name] = Windows(
                np.asarray(table.inputs[name]), moments, count, line
            )
        for name in futures.keys() & table.targets.keys():
            examples.targets[name] = Windows(
                np.asarray(table.targets[name]), moments, futures[name], line
            )
        return examples

    def account_for_short_series(
        self,
        source: str,
        line: Timeline,
        lengths: np.ndarray,
        needed: int,
        forecasts: bool,
    ) -> None:
        is_short = lengths < needed
        problem = f"fewer than the {needed} rows that a {'forecast' if forecasts else 'window'} needs"
        if is_short.all() and forecasts:
            which = "every series" if self.by else "it"
            raise ScriptError(f"{source}: {which} has {problem}.")
        if line.series is not None and is_short.any():
            names = shortened(line.series[line.begins][is_short].tolist(), 1000)
            count = f"{is_short.sum():,} of {len(lengths):,} series"
            rows = counted(lengths[is_short].sum(), "row")
            tell(f"{source}: left out {count}, with {rows}, for {problem}: {names}.")
