"""Drafts a spec from tables whose target is a list: of a text's tags, or of a photo's boxes."""

import contextlib
import io
import os

import pyarrow.parquet

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.io.files import read_bytes
from ..templates.runtime.names import fold
from ..templates.runtime.sources.tables.formats import open_table
from .drafts import SPLIT, Draft, call
from .guess_boxes import boxed_columns, draft_from_boxes
from .guess_tags import draft_from_tags, tagged_columns
from .shard_splits import MOST_HELD_BYTES
from .split_tables import split_tables

_GLANCED_BYTES = 2**16


def _may_hold_lists(path: str) -> bool:
    """By a glance, so that other tables are not read twice."""
    if os.path.getsize(path) > MOST_HELD_BYTES:
        return False
    if (start := read_bytes(path, _GLANCED_BYTES)).startswith(b"PAR1"):
        with contextlib.suppress(pyarrow.ArrowException):  # which reading names
            return any(map(pyarrow.types.is_nested, pyarrow.parquet.read_schema(path).types))
    return b"[" in start


def draft_from_lists(path: str, target: str | None, test: str | None) -> Draft | None:
    if not (paths := split_tables(path)) or not _may_hold_lists(paths["train"]):
        return None
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # whichever guess takes it tells of its rows
            table = open_table(paths["train"])
    except ScriptError:  # which that guess names
        return None
    boxed = boxed_columns(table, target)
    if not (tagged := None if boxed else tagged_columns(table, target)) and not boxed:
        return None
    paths |= {"test": test} if test else {}
    key = next((name for name in table.names if fold(name) == "id"), boxed[0].column if boxed else None)
    held_out = {split: call("table", own) for split, own in paths.items()}
    draft = Draft(call("table", paths["train"], id=key), len(table), test=held_out.get("test"))
    draft.validation = held_out.get("validation", SPLIT)
    used = {key, *((boxed[0].column, *boxed[1:], "iscrowd") if boxed else tagged or ())}
    tables = {split: open_table(own) for split, own in paths.items()}
    if boxed:
        draft_from_boxes(draft, tables, *boxed)
    elif tagged:
        draft_from_tags(draft, tables, *tagged)
    if others := [name for name in table.names if name and name not in used]:
        draft.guesses.append(f"Left out: {', '.join(others)}.")
    return draft
