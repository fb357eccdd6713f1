"""Chooses how far a forecast looks back and ahead."""

from typing import Any, NamedTuple

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.examples.timeline import Timeline

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_PLAIN_CYCLE, _LONGEST_CYCLE, _CYCLES_BACK, _FEWEST_WINDOWS = 12, 96, 4, 10


class Windows(NamedTuple):
    step: float
    back: int
    ahead: int
    examples: int
    flaws: str  # in words, and empty if there are none


def step_in_words(unit: str, step: float) -> str:
    if unit == "numbers":
        return f"{step:g}"
    name = "weekday" if unit == "weekdays" else "month"
    if unit == "seconds":
        name = next((name for name, size in _SECONDS.items() if not step % size), "second")
        step /= _SECONDS[name]
    return f"{step:g} {name}{'s' * (step != 1)}"


def _cycle(unit: str, step: float) -> int:
    """The steps in a span over which such data tends to repeat."""
    clock = [_SECONDS[name] for name in ("day", "week", "hour", "minute")]
    spans = {"seconds": clock, "weekdays": [5], "numbers": []}.get(unit, [12])
    return next((round(span / step) for span in spans if 4 <= span / step <= _LONGEST_CYCLE), _PLAIN_CYCLE)


def choose_windows(path: str, line: Timeline, is_empty: Any) -> Windows:
    """A cycle ahead from four back, or less until most rows start a whole window."""
    steps, goes_on = np.diff(line.ticks).round(9), np.diff(line.series) == 0
    step = line.usual_step(np.append(True, ~goes_on))
    repeats = goes_on & (steps == 0)
    gaps = goes_on & ~repeats & ~np.isclose(steps, step, rtol=line.slack, atol=0)
    is_whole = ~(is_empty | np.append(repeats, False) | np.append(False, repeats))
    is_joined = goes_on & ~gaps & is_whole[1:] & is_whole[:-1]
    stretches = np.bincount(np.append(0, np.cumsum(~is_joined)))

    def count(rows: int) -> int:
        return int(np.maximum(stretches - rows + 1, 0).sum())

    ahead = _cycle(line.unit, step)
    back = _CYCLES_BACK * ahead
    while back > 2 and count(back + ahead) < 0.6 * len(is_empty):
        back = max(back // 2, 2)
        ahead = min(ahead, back // 2)
    if count(back + ahead) < max(_FEWEST_WINDOWS, len(is_empty) / 10):
        raise ScriptError(f"{path} has too few filled rows at even steps of {line.headings[0]!r} to learn a forecast.")
    found = {"gaps in time": gaps.sum(), "repeated times": repeats.sum(), "rows with empty cells": is_empty.sum()}
    flaws = " and ".join(f"{words} ({number:,})" for words, number in found.items() if number)
    return Windows(step, back, ahead, count(back + ahead), flaws)
