"""Whether a new table's columns look like those of training."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..account import tell
from ..names import counted
from .data_profile import (
    FEWEST_TO_JUDGE,
    DataProfile,
    Range,
    ends_of,
    is_shrunk,
    lie_far,
    plain_range,
)
from .examples import Examples


def column_ranges(profile: DataProfile) -> Mapping[str, Range]:
    columns = profile.get("columns", {})
    return {} if isinstance(columns, list) else columns


def check_columns(
    examples: Examples, columns: Sequence[str], profile: DataProfile
) -> None:
    """A table may really drift, so it is only warned of."""
    ranges = column_ranges(profile)
    for name, values in zip(columns, np.asarray(examples.x).T, strict=False):
        if name not in ranges:
            continue
        seen = ends_of(ranges[name])
        if len(values) == 1 and seen[0] <= values[0] <= seen[1]:
            continue
        now = ends_of(plain_range(values))
        if (far := lie_far(values, values, seen)).any():
            problem = f"{name!r} has {counted(far.sum(), 'cell')} far outside"
            place = f", first in {examples.place(far.argmax())}"
        elif (
            len(values) >= FEWEST_TO_JUDGE and is_shrunk(now, seen) and now[1] < seen[0]
        ):
            problem, place = f"{name!r} is far below", ""
        else:
            continue
        trained = f"training's {seen[0]:g} to {seen[1]:g}"
        tell(f"Warning: {examples.source}: {problem} {trained}{place}.")
