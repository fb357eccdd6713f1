"""Chooses how far a forecast looks back and ahead."""

from typing import NamedTuple

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.calendars import ONE_DAY, Frequency, TimesOfWeeks
from ..templates.runtime.examples.seasons import season_of
from ..templates.runtime.examples.timeline import ROWS_ADVICE, Timeline

_PLAIN_HORIZON, _FEWEST_WINDOWS, _LONGEST_LAG = 12, 10, 400
_SEASONS_AHEAD = {*range(4, 97)} - {52, 53}  # a year of weeks is too far
_LONGEST_HOLIDAY, _MOST_HOLIDAYS = 11 * ONE_DAY, 0.1  # the second is a share of the rows


class Windows(NamedTuple):
    back: int
    ahead: int
    examples: int
    takes_rows: bool  # whether each row is a step, whatever its time
    flaws: str  # in words, and empty if there are none
    season: int | None
    has_room_for_a_test: bool


def _season_in_values(values: np.ndarray, begins: np.ndarray) -> int | None:
    """The shortest lag at which their changes are plainly alike, where the times tell of no season."""
    changes = np.nan_to_num(np.diff(values) * ~begins[1:])
    changes -= changes.mean()
    if not (total := changes @ changes):
        return None
    lags = np.arange(min(int(np.diff([*np.flatnonzero(begins), len(values)]).max()) // 3, _LONGEST_LAG))
    alike = np.array([changes[lag:] @ changes[: len(changes) - lag] / total for lag in lags])
    # Smooth changes are alike at every short lag, so a season comes after a lag at which they are not.
    alike[~np.logical_or.accumulate(alike < 0)] = 0
    is_peak = (alike >= np.roll(alike, 1)) & (alike >= np.roll(alike, -1))
    found = lags[is_peak & (alike > max(0.3, 0.8 * alike.max(initial=0), 4 / len(changes) ** 0.5))]
    return int(found[0]) if len(found) else None


def _has_holidays(line: Timeline) -> bool:
    """Whether rows that rest every week also rest for a few days now and then."""
    rests = line.calendar == Frequency("1B") or isinstance(line.calendar, TimesOfWeeks)
    after = np.flatnonzero(line.jumps & ~line.repeats)
    if not rests or not 0 < len(after) <= _MOST_HOLIDAYS * len(line.times):
        return False
    pauses = line.times[after] - line.times[after - 1]
    return bool(pauses.max() <= _LONGEST_HOLIDAY and np.median(pauses) > ONE_DAY)


def choose_windows(path: str, line: Timeline, is_empty: np.ndarray, values: np.ndarray) -> Windows:
    """A season ahead from several back, or less until most rows start a whole window. `values` are a target's."""
    takes_rows = _has_holidays(line)
    gaps = line.jumps & ~line.repeats & (not takes_rows)
    is_whole = ~(is_empty | line.repeats | np.roll(line.repeats, -1))
    is_joined = ~line.begins & ~gaps & is_whole & np.roll(is_whole, 1)
    stretches = np.bincount(np.cumsum(~is_joined))

    def count(rows: int) -> int:
        return int(np.maximum(stretches - rows + 1, 0).sum())

    season = season_of(line) or _season_in_values(values, line.begins)
    ahead = season if season and season in _SEASONS_AHEAD else _PLAIN_HORIZON
    back = max(4 * ahead, season if season and season < _LONGEST_LAG else 0)
    if ahead in (24, 48, 96) and count(8 * ahead) >= 0.6 * len(is_empty):
        back = 7 * ahead  # as days differ through the week
    while back > 2 and count(back + ahead) < 0.6 * len(is_empty):
        back = max(back // 2, 2)
        ahead = min(ahead, back // 2)
    if count(back + ahead) < max(_FEWEST_WINDOWS, len(is_empty) / 10):
        problem = f"{path} has too few filled rows at even steps of {line.headings[0]!r} to learn a forecast."
        raise ScriptError(problem + f" In a spec that you write, {ROWS_ADVICE}." * bool(gaps.any()))
    found = {"gaps in time": gaps.sum(), "repeated times": line.repeats.sum(), "rows with empty cells": is_empty.sum()}
    flaws = " and ".join(f"{words} ({number:,})" for words, number in found.items() if number)
    # A horizon's worth of windows is lost at each cut in time.
    has_room = count(back + 6 * ahead) >= 0.1 * count(back + ahead)
    return Windows(back, ahead, count(back + ahead), takes_rows, flaws, season, has_room)
