"""Drafts a spec from a table of numbers and categories, or of image files."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..templates.runtime.data.images import has_image_ending
from ..templates.runtime.data.listings import FileFinder, folders_holding, folders_near
from ..templates.runtime.data.names import MISSING_LABELS, fold
from ..templates.runtime.data.table import Cells, Table
from ..templates.runtime.data.table_files import has_table_ending
from ..templates.runtime.data.table_numbers import written_cells
from ..templates.runtime.data.tables import read_numbers
from ..templates.runtime.fields.label import spellings_of
from .drafts import Draft, quoted
from .guess_images import image_shape

TARGET_NAMES = ("target", "label", "class", "y", "outcome", "diagnosis", "survived", "species")
_ID = re.compile(r"(.*[ _-])?id|.*[a-z]I[dD]|I[dD]|index|[Uu]nnamed: 0")
_CODE = re.compile(r"0\d+|true|false", re.IGNORECASE)  # such as a postcode
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_CATEGORIES, _LONGEST_CATEGORY, _SAMPLED_ROWS = 50, 200, 1000


def _holds_numbers(cells: Cells) -> bool:
    """Most cells are. A stray word among them is named later, not made a category."""
    if any(_CODE.fullmatch(cell) for cell in cells.distinct):
        return False
    if all(map(_PLAIN_NUMBER.fullmatch, cells.distinct)):
        return True
    filled = [(written, count) for written, count in written_cells(cells) if written.digits]
    return sum(count for written, count in filled if written.points) > 0.9 * sum(count for _, count in filled)


def _sample(table: Table) -> dict[str, Cells]:
    return {name: table.sample(name, _SAMPLED_ROWS) for name in table.names if name}


def _set_target(draft: Draft, table: Table, target: str, numbers: dict[str, Any]) -> None:
    cells = table[target] if target not in numbers else None
    is_missing = cells.map(lambda cell: fold(cell) in MISSING_LABELS, bool) if cells else np.isnan(numbers[target])
    table.refuse(target, is_missing, "has no value, and the target needs one")
    if target in numbers and not draft.suits_classes(numbers[target]):
        draft.set_numbers(numbers[target])
    else:
        draft.set_classes(table[target].all())


def _format_of(table: Table, draft: Draft) -> str:
    if table.has_header:
        return ""
    draft.guesses.insert(0, f"{table.path} seems to have no header, so `columns` names its columns; rename them there.")
    return f", columns={quoted(table.names)}"


def listed_files(table: Table, sample: dict[str, Cells]) -> tuple[str, str] | None:
    """The column that names image files, and their folder."""
    near, stem = folders_near(table.path), Path(table.path).name.partition(".")[0].lower()
    # train.csv goes with train_images, though test_images has files of the same names.
    near.sort(key=lambda folder: not os.path.basename(folder).lower().startswith(stem))
    for column, cells in sample.items():
        has_endings = all(map(has_image_ending, cells.distinct))
        if has_endings or (len(cells.distinct) == len(cells.codes) and column == next(iter(sample))):
            folders = folders_holding(cells.distinct[:1] if has_endings else cells.distinct, near)
            is_named = bool(folders) and os.path.basename(folders[0]).lower().startswith((stem, "im", "pho", "pic"))
            if folders and (has_endings or is_named or len(sample) == 2):
                return column, folders[0]
            if has_endings:
                raise SystemExit(
                    f"{table.path} lists {cells.distinct[0]}, which is not beside it or in a folder beside it."
                )
    return None


def _listing(table: Table, file: str, folder: str, target: str, is_numeric: bool) -> Draft:
    find = FileFinder(folder)
    files = [os.path.join(folder, path) for name in table[file].distinct for path in find(name)]
    draft = Draft("", len(table), image_shape(files), is_bytes=True)
    arguments = f"folder={quoted(folder or '.')}, file={quoted(file)}, label={quoted(target)}{_format_of(table, draft)}"
    draft.source = f"image_csv({quoted(table.path)}, {arguments})"
    draft.guesses.append(
        f"{file!r} names {len(table):,} images, which are read at {draft.shape}; the target is {target!r}."
    )
    numeric = [target] if is_numeric else []
    _set_target(draft, table, target, read_numbers(table, numeric, numeric))
    return draft


def _categories(table: Table, columns: list[str]) -> dict[str, list[str]]:
    """Those of the columns that have few different texts."""
    found = {}
    for column in columns:
        distinct = table[column].distinct
        if len(distinct) <= 10 * _MOST_CATEGORIES and max(map(len, distinct)) <= _LONGEST_CATEGORY:
            names = [spellings[0] for name, spellings in spellings_of(distinct).items() if name]
            if 0 < len(names) <= min(_MOST_CATEGORIES, len(table) / 2):
                found[column] = names
    return found


def _pick_target(table: Table, header: list[str], stated: str | None) -> tuple[str, str]:
    by_name = {fold(name): name for name in header}
    if stated and fold(stated) not in by_name:
        raise SystemExit(f"{table.path} has no column {stated!r}; its header is {header}.")
    if stated:
        return by_name[fold(stated)], "as you said"
    named = [by_name[name] for name in TARGET_NAMES if name in by_name]
    return (named[0], "by its name") if named else (header[-1], "as it is the last column")


def draft_from_table(path: str, stated: str | None) -> Draft:
    table = Table(path)
    header = [name for name in table.names if name]
    if len(header) < 2:
        raise SystemExit(f"{path} does not look like a table with a header row and two or more columns.")
    sample = _sample(table)
    files = listed_files(table, sample)
    target, why = _pick_target(table, [name for name in header if not files or name != files[0]], stated)
    if files:
        return _listing(table, *files, target, _holds_numbers(sample[target]))
    inputs = [name for name in header if name != target]
    ids = (name for name in inputs if _ID.fullmatch(name[-100:]) or _ID.fullmatch(name[-100:].lower()))
    key = next((name for name in ids if len(table[name].distinct) == len(table)), None)
    # A column whose sample is empty may still have a few cells.
    sample |= {name: table[name] for name in header if not any(sample[name].distinct)}
    numeric = [name for name in header if name != key and _holds_numbers(sample[name])]
    texts = [name for name in inputs if name != key and name not in numeric]
    parsed = read_numbers(table, numeric, numeric)
    numbers, categories = [name for name in numeric if name != target], _categories(table, texts)
    if not numbers and not categories:
        raise SystemExit(f"{path} has no column of numbers or categories to learn from.")
    has_gaps = any(np.isnan(parsed[name]).any() for name in numbers)
    has_gaps |= any("" in map(fold, table[name].distinct) for name in categories)
    given = {
        "target": target,
        "numbers": numbers,
        "categories": categories,
        "id": key,
        "missing": has_gaps and "median",
    }
    draft = Draft("", len(table), (1,), is_table=True, has_categories=bool(categories))
    arguments = "".join(f", {name}={quoted(value)}" for name, value in given.items() if value)
    draft.source = f"csv({quoted(path)}{arguments}{_format_of(table, draft)})"
    draft.guesses.append(
        f"The target is {target!r}, {why}. Input columns: {len(numbers)} of numbers, {len(categories)} of categories."
    )
    _set_target(draft, table, target, parsed)
    unused = [name for name in texts if name not in categories]
    draft.guesses += [f"{key!r} identifies a row, so it is not an input."] * bool(key)
    draft.guesses += [f"Left out, as free text or empty: {', '.join(unused)}."] * bool(unused)
    draft.guesses += ["Some cells are empty: a number takes its column's median."] * has_gaps
    return draft


def listing_in(folder: str) -> str | None:
    """A table in the folder that lists its images."""
    names = sorted(name for name in os.listdir(folder) if has_table_ending(name) and name[0] not in ".~")
    for name in sorted(names, key=lambda name: not name.lower().startswith("train")):
        if not name.lower().startswith(("test", "sample")):
            with contextlib.suppress(SystemExit):  # it is some other table
                table = Table(path := os.path.join(folder, name).replace(os.sep, "/"))
                if listed_files(table, _sample(table)):
                    return path
    return None
