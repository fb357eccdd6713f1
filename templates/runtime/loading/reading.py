"""From a source's rows to examples."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeVar

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.base import Field
from ..fields.collection import Fields
from ..fields.spellings import tell_of_spellings
from ..names import fold, group_key
from ..sources.rows import Rows, Wanted, all_wanted

Reader = TypeVar("Reader", bound=Field)
BY_ORDER = "order"  # in place of a column of groups


def wanted_by(fields: Iterable[Field], rows: Rows) -> Wanted:
    return all_wanted([field.wanted(rows) for field in fields])


def row_weights(rows: Rows, column: str) -> np.ndarray:
    weights = rows.numbers(column)
    rows.refuse(column, ~(weights >= 0), "is not a weight of 0 or more")
    if not (weights.any() or rows.is_a_part):
        raise ScriptError(f"{rows.source}: every weight in {column!r} is 0.")
    return np.array(weights, "float32")


def row_ids(rows: Rows, large: Sequence[str]) -> np.ndarray | None:
    """A column of images names its rows only if it holds their paths."""
    if not rows.id:
        return None
    is_name = rows.id not in large or isinstance(
        rows.cells(rows.id)[0], str | os.PathLike
    )
    return np.asarray(rows.ids(rows.id)) if is_name else None


def row_groups(rows: Rows, column: str) -> np.ndarray:
    """Keys never join. They sort as if letter case did not count."""
    keys = rows.distinct(column)
    if rows.reads_as_stored:
        return keys.map(fold)
    tell_of_spellings(f"{rows.source}: {column!r}", keys.distinct, str)
    is_empty = keys.map(lambda key: not key, bool)
    rows.count(column, is_empty, "with no value, which count as one group")

    def group_of(key: str) -> str:
        key = group_key(key)
        return key and f"{fold(key)}\0{key}"

    return keys.map(group_of)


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
    columns: Mapping[str, str | Sequence[str]] | None = None,
) -> Examples:
    """`weights` and `group` are columns; a split must keep each group whole.

    `more` has other columns that the caller will ask `rows` for. `columns` has, by
    a field's name, what this source calls its column.
    """

    def readers(side: Mapping[str, Reader]) -> dict[str, Reader]:
        renamed = {name: own for name, own in (columns or {}).items() if name in side}
        return {**side, **{n: side[n].reading(own) for n, own in renamed.items()}}

    is_in_order, group = group == BY_ORDER, None if group == BY_ORDER else group
    sources, outputs = readers(fields.inputs), readers(fields.outputs)
    inputs = sources.values()
    extra = Wanted([*more, group] if group else more, [weights] if weights else [])
    needed = all_wanted([wanted_by(inputs, rows), extra]).names
    others = wanted_by(outputs.values(), rows).names + ([rows.id] if rows.id else [])
    is_whole = targets == "needed"
    rows.reads_as_stored, rows.is_new = fields.reads_as_stored, not is_whole
    rows.keeps_point = fields.keeps_point
    rows.open(needed + others * is_whole, [*others * (not is_whole), *fields.shown])

    if is_in_order and not fields.reads_as_stored and rows.has(BY_ORDER):
        problem = f'{rows.source} has a column {rows.name_of(BY_ORDER)!r}, but by="order" holds out the last rows'
        raise ScriptError(
            f'{problem}: write by="ORDER" to keep its groups whole, or else rename it.'
        )
    for field in inputs:
        field.find_columns(rows, taken=[*needed, *others, rows.id or ""])
    of_targets = wanted_by(outputs.values(), rows)
    present = [name for name in of_targets.names if rows.has(name)]
    if targets == "optional" and present and present != of_targets.names:
        tell(f"{rows.source} has only the targets {present}, so it is not scored.")
    if not is_whole and (targets == "unread" or present != of_targets.names):
        outputs, of_targets = {}, Wanted()
    if rows.id and not is_whole and not rows.has(rows.id):
        rows.lacks_ids()
    shown = [name for name in fields.shown if rows.has(name)]
    ids = Wanted([rows.id, *shown] if rows.id else shown)
    rows.gather(all_wanted([wanted_by(inputs, rows), of_targets, extra, ids]))
    if targets == "optional" and is_blank(rows, of_targets):
        outputs = {}

    return Examples(
        rows.source,
        {name: field.read(rows) for name, field in sources.items()},
        {name: field.read(rows) for name, field in outputs.items() if field.has_labels},
        ids=row_ids(rows, wanted_by(inputs, rows).large),
        rows=rows.numbering,
        groups=row_groups(rows, group) if group else None,
        weights=row_weights(rows, weights) if weights else None,
        shown={name: np.asarray(rows.ids(name)) for name in shown},
        parts=() if rows.reads_as_stored else rows.parts,
        has_indices=rows.has_indices and not fields.are_named,
    )
