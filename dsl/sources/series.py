"""The source `series`."""

import ast
import re
from collections.abc import Iterator

from ..catalog import expects as k
from ..catalog.expects import Expects
from ..catalog.slots import Slot, Word
from ..code import Writer, call, unless
from ..plan.expressions import Value
from ..plan.settings import Source
from .base import NAME_OR_NONE, PATH, TABLE_FORMAT, Flaw, given_code
from .table import Table


def _is_time(text: object) -> bool:
    from datetime import datetime  # only a series pays for the import

    try:
        return isinstance(text, str) and datetime.fromisoformat(text).tzinfo is None
    except ValueError:
        return False


# Only pandas knows its frequencies, so the script checks the rest.
_STEP = Expects(
    '"rows" or a frequency of pandas\'s, such as "15min", "B" or "MS"',
    lambda text: isinstance(text, str) and bool(re.fullmatch(r"\d*\.?\d* ?[A-Za-z][\w -]*", text)),
)
_TIME = Slot(Expects('a time such as "2024-03-01 12:00"', _is_time) | k.NUMBER | k.NONE, None, True)


def _is_before(earlier: Source, later: Source) -> bool:
    from datetime import datetime

    ends = earlier["end"].value, later["start"].value
    if None in ends or isinstance(ends[0], str) != isinstance(ends[1], str):
        return False
    end, start = (datetime.fromisoformat(time) if isinstance(time, str) else time for time in ends)
    return bool(end <= start)


def series_code(script: Writer, source: Source) -> ast.expr:
    """What turns the table's rows into moments."""
    options = {name: given_code(script, source, name) for name in ("by", "format", "step")}
    skips_gaps = unless(False, source["gaps"].value == "skip")
    return script.constant(
        "SERIES", call("Series", given_code(script, source, "time"), **options, skips_gaps=skips_gaps)
    )


class Series(Table):
    word = Word(
        "source",
        "A table in time order, where an example is a moment",
        {
            "path": PATH,
            "time": Slot(NAME_OR_NONE, None),
            "by": Slot(k.NAME | k.SOME_NAMES | k.NONE, None),
            "start": _TIME,
            "end": _TIME,
            "gaps": Slot(k.one_of("error", "skip"), "error"),
            "format": Slot(NAME_OR_NONE, None),
            **TABLE_FORMAT,
            "step": Slot(_STEP | k.POSITIVE | k.NONE, None),
        },
    )
    counterpart, is_ordered = "", True

    def flaws(self, source: Source) -> Iterator[Flaw]:
        if source["time"].value is None:
            yield Flaw("missing", "a series needs `time`", 'name its column, as in time="date"')

    def place(self, source: Source) -> Value[str] | None:
        return source["path"] if source["start"].value is None and source["end"].value is None else None

    def overlap(self, first: Source, second: Source) -> bool:
        is_one_file = first["path"].value == second["path"].value
        return is_one_file and not (_is_before(first, second) or _is_before(second, first))
