"""Drafts a forecast from a table with a column of times."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.timeline import ROWS_ADVICE, timeline_of
from ..templates.runtime.examples.times import Times, read_times
from ..templates.runtime.names import shortened
from ..templates.runtime.sources.table import TableRows
from ..templates.runtime.sources.tables.columns import Table
from ..templates.runtime.sources.tables.totals import read_numbers
from .draft_recipes import forecast_recipe
from .drafts import Draft, call
from .guess_columns import counts_rows, holds_numbers, is_named_as_id, sample_of, spelling
from .guess_windows import choose_windows
from .joined_tables import open_joined

_PART_OF_A_TIME = re.compile(r"hr|hour|min(ute)?|time|day|week|mnth|month|quarter|qtr", re.IGNORECASE)
_FEW = 0.05  # of the rows: repeats, as when clocks go back, or empty cells
_FEWEST_IN_A_SERIES, _FEWEST_IN_A_NAMED_SERIES = 4, 20
_NAMES_A_SERIES = re.compile(
    r"(series|store|shop|branch|site|station|sensor|device|meter|machine|product|item|sku|ticker|symbol|country|region|city)"
    r"([ _-]?(name|code|no|nbr|number))?",
    re.IGNORECASE,
)
_MOST_KEYS, _MOST_TRIED_AS_KEYS = 3, 8
_SETTLED_BEFOREHAND = re.compile(
    r"(is|on|has)?[ _-]?((public|bank|school|state)?[ _-]?holiday|(work(ing)?|business)[ _-]?day|weekend|promo(tion)?)"
    r"([ _-]?flag)?",
    re.IGNORECASE,
)
_OTHER_TIMES = 'For others, write the spec by hand, with `series(..., format="%d/%m/%Y")` or the like.'


def _column(table: Table, stated: str, flag: str) -> str:
    if not (name := spelling(table, stated)):
        raise ScriptError(f"{table.path} has no column {stated!r} for {flag}; it has {shortened(table.names, 2000)}.")
    return name


def _times(table: Table, column: str) -> Times:
    rows = TableRows(table.path)
    rows.tables, rows.numbering = [table], table.rows
    rows.groups_by_point = table.separator != ","
    try:
        return read_times(rows, column)
    except ScriptError as refusal:  # its advice is for a spec, and there is none yet
        problem = re.sub(r"; (state (its )?format|`format`).*|\.$", "", str(refusal))
        raise ScriptError(
            f"{problem}; --time needs numbers, or times such as 2024-03-01 12:00. {_OTHER_TIMES}"
        ) from None


def _groups(table: Table, keys: Sequence[str]) -> np.ndarray:
    """A number for each row, which rows share if they have the same keys."""
    groups = np.zeros(len(table), int)
    for name in keys:
        groups = np.unique(groups * len(table) + table[name].codes, return_inverse=True)[1]
    return groups


def _series_columns(table: Table, time: str, times: np.ndarray, candidates: Sequence[str]) -> list[str]:
    """The fewest columns, of the fewest values, that tell apart the rows of one time."""
    moments = np.unique(times, return_inverse=True)[1]

    def repeats(groups: Any) -> int:
        return len(table) - len(np.unique(groups * len(table) + moments))

    sizes = {name: len(table[name].distinct) for name in candidates if all(table[name].distinct)}
    if repeats(0) <= _FEW * len(table):  # but series may also take turns, or follow each other
        named = (name for name in sizes if _NAMES_A_SERIES.fullmatch(name) or is_named_as_id(name))
        return [name for name in named if 1 < sizes[name] <= len(table) / _FEWEST_IN_A_NAMED_SERIES][:1]
    # A measure tells rows apart too, but has far more values than one time has rows.
    most = min(3 * np.bincount(moments).max(), len(table) / _FEWEST_IN_A_SERIES)
    few = [name for name in sorted(sizes, key=sizes.__getitem__) if 1 < sizes[name] <= most]
    # A key is the same all through its series, so with it there are no more series than one time has rows.
    for count in range(1, _MOST_KEYS + 1):
        for keys in itertools.combinations(few[: _MOST_TRIED_AS_KEYS if count > 1 else None], count):
            groups = _groups(table, keys)
            if groups.max() < most and repeats(groups) <= _FEW / 5 * len(table):
                return [name for name in candidates if name in keys]
    raise ScriptError(
        f"{table.path}: {repeats(0):,} rows repeat a time of {time!r}, and no columns tell their series apart; "
        "add such a column, or keep one row for each time."
    )


def _about_series(time: str, keys: Sequence[str], count: int, counters: Sequence[str]) -> str:
    if keys[1:]:
        return f"{time!r} repeats, so each of the {count:,} combinations of {shortened(keys, 300)} is a series."
    [by] = keys
    found = f"{time!r} repeats, so each of the {count:,} values of {by!r} is a series of its own."
    if _NAMES_A_SERIES.fullmatch(by) or is_named_as_id(by):
        return f"By its name, each of the {count:,} values of {by!r} is a series of its own."
    if not _PART_OF_A_TIME.fullmatch(by):
        return found
    other = f", or use --time {counters[0]}, which counts the rows" if counters else ""
    return f"{found} But {by!r} looks like a part of the time: for one series, join the two in one column{other}."


def _measures(numbers: Mapping[str, Any], passed_over: Sequence[str | None]) -> list[str]:
    """An empty cell costs every window that holds it."""
    filled = (name for name, values in numbers.items() if name not in passed_over and np.isnan(values).mean() <= _FEW)
    return [name for name in filled if np.nanmin(numbers[name]) < np.nanmax(numbers[name])]


def draft_from_series(path: str, stated_time: str, stated_target: str | None) -> Draft:
    table = open_joined(path, [stated_time])
    time, target = _column(table, stated_time, "--time"), stated_target and _column(table, stated_target, "--target")
    if target == time:
        raise ScriptError(f"{time!r} can't be both --time and --target.")
    times, sample = _times(table, time), {name: cells for name, cells in sample_of(table).items() if name != time}
    numeric = [name for name in sample if (name == target or not is_named_as_id(name)) and holds_numbers(sample[name])]
    numbers = read_numbers(table, numeric)
    if target and target not in numbers:
        raise ScriptError(f"{target!r} does not hold numbers, so it can't be forecast; name another --target.")
    keys = _series_columns(table, time, times.values, [name for name in sample if name != target])
    counters = [
        name for name in numeric[:1] if name == table.names[0] and name != target and counts_rows(numbers[name])
    ]
    measures = _measures(numbers, [*keys, target, *counters])
    known = [name for name in measures if _SETTLED_BEFOREHAND.fullmatch(name)]
    measures = [name for name in measures if name not in known]
    targets, others = ([target], measures) if target else (measures, [])
    if not targets:
        raise ScriptError(f"{path} has no filled column of numbers to forecast; name one with --target.")

    order, line = timeline_of(times, _groups(table, keys) if keys else None, (time, ", ".join(keys) or None))
    line = line.in_zone(None).most_regular(None)
    is_empty = np.any([np.isnan(numbers[name]) for name in (*targets, *known, *others)], axis=0)[order]
    windows = choose_windows(path, line, is_empty, numbers[targets[0]][order])
    named: dict[str, object] = {
        "time": time,
        "by": keys[0] if len(keys) == 1 else keys,
        "step": windows.takes_rows and "rows",
        "gaps": windows.flaws and "skip",
    }
    named["columns"] = not table.has_header and table.names
    draft = Draft(call("series", path, **named), windows.examples)
    draft.recipe = forecast_recipe(windows, targets, known, others)
    if windows.has_room_for_a_test:
        draft.split_off_test()
    draft.guesses.append(
        f"{time!r} has a step of {line.calendar.in_words()}. The model forecasts {windows.ahead} steps of "
        f"{shortened(targets, 300)} from the last {windows.back}, with a band that should hold 80% of the values. "
        + (
            "The latest windows are the test, and those before them validate."
            if draft.test
            else "The latest fifth validates it."
        )
    )
    draft.guesses += [f"Its season has {windows.season} steps."] * bool(windows.season)
    if known:
        draft.guesses.append(
            f"By their names, {shortened(known, 300)} are known beforehand. To forecast, add a row for each coming "
            "step, with its time and those columns."
        )
    draft.guesses += ["--target picks one column to forecast."] * (len(targets) > 1)
    if keys:
        draft.guesses.append(_about_series(time, keys, int(line.begins.sum()), counters))
    if windows.takes_rows:
        found = f"{np.sum(line.jumps & ~line.repeats):,} short gaps in time look like holidays"
        draft.guesses.append(f'{found}, so step="rows" takes each row as a step.')
    if windows.flaws:
        other = f" Instead, {ROWS_ADVICE}." * (not windows.takes_rows and line.jumps[~line.repeats].any().item())
        draft.guesses.append(f'There are {windows.flaws}; gaps="skip" leaves out the windows that hold one.{other}')
    if unused := [name for name in sample if name not in (*targets, *known, *others, *keys)]:
        draft.guesses.append(f"Left out, as not measures, constant or often empty: {', '.join(unused)}.")
    return draft
