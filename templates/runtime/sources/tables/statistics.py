"""Finding statistics that were put below a table, such as those of pandas's `describe`."""

from collections.abc import Callable, Mapping

import numpy as np

from ...names import fold
from .columns import Table

STATISTIC_ROWS = 12
STATISTICS: dict[str, Callable[[np.ndarray], object]] = {
    "count": len,
    "median": np.median,
    "50%": np.median,
    **dict.fromkeys(("min", "minimum"), np.min),
    **dict.fromkeys(("max", "maximum"), np.max),
    **dict.fromkeys(("mean", "average", "avg"), np.mean),
    **dict.fromkeys(
        ("std", "sd", "stdev", "std dev", "standard deviation"),
        lambda values: np.std(values, ddof=1),
    ),
}


def ends_with_a_margin(table: Table) -> bool:
    """As a pivot table does. Its means are weighted, so the rows above don't show them."""
    if len(table) < 4 or fold(table.cell(-1, 0)) not in ("all", "overall"):
        return False
    return len(table.at(0).distinct) == len(table)


def ends_with_a_bare_mean(table: Table, numbers: Mapping[str, np.ndarray]) -> bool:
    """Whether the last row has no title, and nothing but means."""
    if len(table) < 4 or table.cell(-1, 0):
        return False
    filled = (
        own
        for own in numbers.values()
        if np.isfinite(own[-1]) and np.isfinite(own[:-1]).any()
    )
    means = sum(
        np.isclose(own[-1], np.nanmean(own[:-1]), rtol=1e-4, atol=0)
        and np.nanstd(own) > 0
        for own in filled
    )
    return bool(
        0 < means == sum(bool(table.cell(-1, at)) for at in range(len(table.names)))
    )


def first_statistic(table: Table, numbers: Mapping[str, np.ndarray]) -> int | None:
    """The first of the last rows to be titled as one, if most of its numbers are that of the rows above."""
    for index in range(max(len(table) - STATISTIC_ROWS, 3), len(table)):
        at, title = table.title(index)
        if not (statistic := STATISTICS.get(fold(title).rstrip(":."))):
            continue
        columns = (
            (own[index], own[:index][~np.isnan(own[:index])])
            for own in numbers.values()
        )
        are_equal = [
            np.isclose(value, np.asarray(statistic(above)), rtol=0.005, atol=0)
            for value, above in columns
            if np.isfinite(value) and len(above) > 2
        ]
        is_alone = np.count_nonzero(table.at(at).all() == title) == 1
        if is_alone and sum(are_equal) > len(are_equal) / 2:
            return index
    return None
