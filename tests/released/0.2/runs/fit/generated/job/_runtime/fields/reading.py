"""From a source's rows to the examples of named fields."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from ..data.examples import Examples
from ..data.names import fold
from ..data.rows import Rows, Wanted, all_wanted
from .base import Field
from .collection import Fields
from .numbers import Numbers


def wanted_by(fields: Iterable[Field], rows: Rows) -> Wanted:
    return all_wanted([field.wanted(rows) for field in fields])


def row_weights(rows: Rows, column: str) -> Any:
    weights = rows.numbers(column)
    rows.refuse(column, ~(weights >= 0), "is not a weight of 0 or more")
    if not weights.any():
        sys.exit(f"{rows.source}: every weight in {column!r} is 0.")
    return weights.astype("float32")


def is_blank(rows: Rows, wanted: Wanted) -> bool:
    """Whether a file to predict on has these columns only to be filled in."""
    gaps = [np.isnan(rows.numbers(name)).all() for name in wanted.numbers]
    gaps += [not any(rows.texts(name)) for name in wanted.small]
    return all(gaps) and not wanted.large


def read_fields(
    rows: Rows,
    fields: Fields,
    targets: Literal["needed", "optional", "unread"] = "needed",
    weights: str | None = None,
    group: str | None = None,
    more: Sequence[str] = (),
) -> Examples:
    """`weights` and `group` are columns; a split must keep each group whole.

    `more` has other columns that the caller will ask `rows` for.
    """
    inputs, outputs = fields.inputs.values(), fields.outputs
    extra = Wanted([*more, group] if group else more, [weights] if weights else [])
    needed = all_wanted([wanted_by(inputs, rows), extra]).names
    others = wanted_by(outputs.values(), rows).names + ([rows.id] if rows.id else [])
    is_whole = targets == "needed"
    rows.open(needed + others * is_whole, [] if is_whole else others)

    for field in inputs:
        if isinstance(field, Numbers):
            rows.point = rows.point or field.learned.get("point")
            field.find_columns(rows, taken=[*needed, *others, rows.id or ""])
    of_targets = wanted_by(outputs.values(), rows)
    present = [name for name in of_targets.names if rows.has(name)]
    if targets == "optional" and present and present != of_targets.names:
        print(f"{rows.source} has only the targets {present}, so it is not scored.")
    if not is_whole and (targets == "unread" or present != of_targets.names):
        outputs, of_targets = {}, Wanted()
    if rows.id and not is_whole and not rows.has(rows.id):
        rows.lacks_ids()
    ids = Wanted([rows.id] if rows.id else [])
    rows.gather(all_wanted([wanted_by(inputs, rows), of_targets, extra, ids]))
    if targets == "optional" and is_blank(rows, of_targets):
        outputs = {}

    groups: Any = rows.texts(group) if group else None
    return Examples(
        rows.source,
        {name: field.read(rows) for name, field in fields.inputs.items()},
        {name: field.read(rows) for name, field in outputs.items() if field.has_labels},
        ids=rows.ids(rows.id) if rows.id else None,
        rows=rows.numbering,
        groups=np.array(list(map(fold, groups)), object) if group else None,
        weights=row_weights(rows, weights) if weights else None,
    )
