"""Gaps, repeated times and empty cells in a series, and the windows that hold none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples
from ..examples.timeline import ROWS_ADVICE, Timeline
from ..fields.collection import Fields
from ..fields.windows import Future, Known, Past, Windows
from ..names import counted, shortened


class Flaw(NamedTuple):
    rows: np.ndarray  # marks those that have it
    back: int  # how far a window reaches for it, before its moment
    ahead: int
    words: str
    is_gap: bool = False


def any_within(flags: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return np.asarray(totals[ends] > totals[firsts])


def flaw_in_words(table: Examples, line: Timeline, flaw: Flaw, moment: int) -> str:
    """Of the first row that has it, in that moment's window."""
    row = moment - flaw.back + int(flaw.rows[moment - flaw.back :].argmax())
    [time], words = line.texts(np.array([row])), flaw.words
    if flaw.is_gap:
        words += f", where {line.due(np.array([row - 1]), 1).item()} was due"
    return f"{table.place(row)} ({time}) {words}"


def flaws_of(
    table: Examples,
    line: Timeline,
    fields: Fields,
    back: int,
    ahead: int,
    time: str,
    counts_rows: bool,
) -> Iterator[Flaw]:
    """With `counts_rows`, a row is a step whatever its time, so there are no gaps."""
    twice = line.repeats | np.roll(line.repeats, -1)
    yield Flaw(twice, back, ahead, f"repeats a time of {time!r}")
    if not counts_rows:
        words = f"comes after a gap in {time!r}"
        yield Flaw(line.jumps, back - 1, ahead, words, is_gap=True)
    for name, values in (table.inputs | table.targets).items():
        if isinstance(field := fields.all[name], Past | Known | Future):
            reach = (field.steps, 0) if isinstance(field, Past) else (0, field.steps)
            words = f"lacks a value of {shortened(' or '.join(field.names), 200)}"
            yield Flaw(np.asarray(np.isnan(values).any(1)), *reach, words)


def whole_moments(
    table: Examples,
    line: Timeline,
    moments: np.ndarray,
    flaws: Sequence[Flaw],
    forecasts: bool,
    skips_gaps: bool,
) -> np.ndarray:
    """Those whose windows hold no flaw."""
    kept, advice = moments, ""
    for flaw in flaws:
        is_hit = any_within(flaw.rows, kept - flaw.back, kept + flaw.ahead)
        if not is_hit.any():
            continue
        ways = [ROWS_ADVICE] * flaw.is_gap
        if not skips_gaps and (not forecasts or not is_hit.all()):
            left_out = "series" if forecasts else "windows"
            ways.insert(0, f'gaps="skip" leaves out the {left_out} that hold it')
        advice = f"; {', and '.join(ways)}" if ways else advice
        if is_hit.all() or not skips_gaps:
            words = flaw_in_words(table, line, flaw, kept[is_hit.argmax()])
            words += ", and no window is whole" * (skips_gaps and not forecasts)
            raise ScriptError(f"{table.source}, {words}{advice * bool(ways)}.")
        if forecasts and line.series is not None:
            names = shortened(line.series[kept[is_hit] - 1].tolist(), 1000)
            words = flaw_in_words(table, line, flaw, kept[is_hit.argmax()])
            count = f"{is_hit.sum():,} of {line.begins.sum():,} series"
            tell(f"{table.source}: left out {count}, as {words}: {names}.")
        kept = kept[~is_hit]
    if len(kept) < len(moments) and not forecasts:
        back, ahead = flaws[0].back, flaws[0].ahead
        before, now = (
            len(Windows(line.times, each - back, back + ahead, line).covered())
            for each in (moments, kept)
        )
        count = f"{len(moments) - len(kept):,} of {len(moments):,} windows"
        unused = f"leaves {counted(before - now, 'row')} in no window"
        tell(
            f"{table.source}: {count} hold a gap, and are left out. That {unused}{advice}."
        )
    return kept
