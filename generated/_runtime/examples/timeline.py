"""The times of a table's rows, and the step from one to the next."""

import dataclasses
import re
from typing import Any

import numpy as np

from ..sources.rows import Rows
from .dates import order_shown, read_dates

PLAIN_TIME = re.compile(r"(?!\d{8}$)-?\d+(\.\d+)?")  # eight digits are a date
YEAR_AND_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])")
EPOCH_DAY = np.datetime64("1970-01-01")


def as_datetimes(parts: Any) -> Any:
    year, month, day, hour, minute, second = parts.astype("int64").T
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    return (
        months.astype("datetime64[s]")
        + (((day - 1) * 24 + hour) * 60 + minute) * 60
        + second
    )


def are_months(texts: set[str], known_unit: str | None) -> bool:
    """Such as 201912. Within one year they might as well count rows."""
    if not all(map(YEAR_AND_MONTH.fullmatch, texts)):
        return False
    if known_unit:
        return known_unit != "numbers"
    return len({text[:4] for text in texts}) > 1


def read_times(
    rows: Rows, column: str, format: str | None, known: dict[str, Any]
) -> Any:
    """Floats or datetimes. `known` is what earlier rows showed, and gains what these do."""
    texts = rows.texts(column)
    if not format and are_months(set(texts), known.get("unit")):
        format = "%Y%m"
    if not format and all(map(PLAIN_TIME.fullmatch, set(texts))):
        return texts.astype(float)
    order = None if format else order_shown(rows, column, texts, known.get("order"))
    if order:
        known.setdefault("order", order)
    parts = read_dates(rows, column, format, order)
    rows.refuse(column, np.isnan(parts[:, 0]), "is no time")
    return as_datetimes(parts)


def unit_of(times: Any) -> str:
    """That in which the rows come at even steps, if any does."""
    if times.dtype.kind == "f":
        return "numbers"
    days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
    if (days != times).any() or len(np.unique(days)) < 3:
        return "seconds"
    if np.ptp(days - months.astype("datetime64[D]")) == np.timedelta64(0, "D"):
        return "months"
    if ((days + 1).astype("datetime64[M]") != months).all():
        return "month ends"
    is_daily = np.median(np.diff(np.unique(days)).astype(int)) == 1
    has_weekends = np.ptp(days) > np.timedelta64(14, "D")
    return (
        "weekdays"
        if is_daily and has_weekends and np.is_busday(days).all()
        else "seconds"
    )


@dataclasses.dataclass
class Timeline:
    """Of rows that are in order: by series, and then by time."""

    times: Any
    series: Any  # each row's name, or None where there is one series
    headings: tuple[str, str | None]  # the columns of the times and of the names
    unit: str
    step: float = 1

    @property
    def ticks(self) -> Any:
        """The times as numbers of the unit."""
        if self.unit == "weekdays":
            days = self.times.astype("datetime64[D]")
            return np.busday_count(EPOCH_DAY, days) + 0.5 * ~np.is_busday(days)
        is_monthly = self.unit in ("months", "month ends")
        return (
            self.times.astype("datetime64[M]") if is_monthly else self.times
        ).astype(float)

    @property
    def slack(self) -> float:
        """The share by which steps may differ. Months as 1949.08, 1949.17 are rounded."""
        return 0.2 if self.unit == "numbers" and (self.times % 1).any() else 1e-6

    def usual_step(self, begins: Any) -> float:
        """`begins` marks the first row of each series."""
        steps = np.diff(self.ticks)[~begins[1:]].round(9)
        values, counts = np.unique(steps[steps > 0], return_counts=True)
        if not len(values):
            return 1.0
        is_near = np.isclose(steps, values[counts.argmax()], rtol=self.slack, atol=0)
        return float(steps[is_near].mean().round(9))

    def after(self, rows: Any, count: int) -> Any:
        """For each of these rows, the times of the next steps, as text."""
        times, steps = self.times[rows][:, None], self.step * np.arange(1, count + 1)
        if self.unit == "numbers":
            return np.vectorize("{:.15g}".format, otypes=[object])(times + steps)
        days, whole = times.astype("datetime64[D]"), steps.astype("int64")
        months = times.astype("datetime64[M]")
        if self.unit == "weekdays":
            later = np.busday_offset(days, whole, roll="backward")
        elif self.unit == "month ends":
            later = (months + whole + 1).astype("datetime64[D]") - 1
        elif self.unit == "months":
            later = (months + whole).astype("datetime64[D]") + (
                days - months.astype("datetime64[D]")
            )
        else:
            later = (
                days + whole // 86400
                if (days == times).all() and not self.step % 86400
                else times + whole
            )
        return np.char.replace(later.astype(str), "T", " ").astype(object)
