"""Drafts a spec from a table."""

import os
import re
from collections import Counter
from typing import Any

import numpy as np

from ..templates.runtime.data import tables
from ..templates.runtime.data.images import has_image_ending
from ..templates.runtime.data.names import fold
from .drafts import Draft, quoted
from .guess_images import image_shape

TARGET_NAMES = ("target", "label", "class", "y", "outcome", "diagnosis", "survived", "species")
_ID = re.compile(r"(.*[ _-])?id|.*[a-z]I[dD]|I[dD]|index|[Uu]nnamed: 0")
_MOST_CATEGORIES = 50


def _header(path: str) -> list[str]:
    """The first row that is as wide as most rows are, under the separator that makes them widest."""
    text, candidates = tables.read_text(path)[:200_000], []
    for separator in ",;\t|":
        rows = [row for _, row in tables.split_rows(text, separator)[:200]]
        if rows:
            width, count = Counter(map(len, rows)).most_common(1)[0]
            full = [row for row in rows if len(row) == width]
            first: list[str] = next((row for row in full if sum(map(bool, row)) > max(width / 2, 1)), [])
            candidates.append((bool(first), count / len(rows) > 0.8, len(first), first))
    header = max(candidates)[3] if candidates else []
    if not header or all(re.fullmatch(r"[-+\d.,e]*", each) for each in header):
        raise SystemExit(f"{path} does not look like a table with a header row and two or more columns.")
    return [each for each in header if each]


def _numbers(table: Any, columns: list[str]) -> dict[str, Any]:
    """Those columns in which most cells are numbers. A stray word there is named, not made a category."""
    numeric = []
    for column in columns:
        cells = table[column].map(tables.fold_number)
        cells = cells[~cells.isin(tables.EMPTY_CELLS)]
        if len(cells) and cells.str.fullmatch("|".join(tables.NOTATIONS.values())).mean() > 0.9:
            numeric.append(column)
    return dict(tables.parse_numbers(table, numeric, numeric))


def _set_target(draft: Draft, table: Any, target: str, numbers: dict[str, Any]) -> None:
    tables.refuse_cell(table, target, table[target] == "", "has no value, and the target needs one")
    if target in numbers:
        tables.refuse_cell(table, target, numbers[target].isna(), "has no value, and the target needs one")
        draft.set_numbers(numbers[target].to_numpy())
    else:
        draft.set_classes(table[target].to_numpy(str))


def _listing(path: str, table: Any, file: str, target: str) -> Draft:
    beside, first = os.path.dirname(path), table[file].iloc[0]
    near = [beside, *(os.path.join(beside, each) for each in sorted(os.listdir(beside or ".")))]
    folder = next((each for each in near if os.path.isfile(os.path.join(each, first))), None)
    if folder is None:
        raise SystemExit(f"{path} lists {first}, which is not beside it or in a folder beside it.")
    source = f"image_csv({quoted(path)}, folder={quoted(folder or '.')}, file={quoted(file)}, label={quoted(target)})"
    files = [os.path.join(folder, each) for each in table[file]]
    draft = Draft(source, len(table), image_shape(files), is_bytes=True)
    draft.guesses.append(
        f"{file!r} names {len(table):,} images, which are read at {draft.shape}; the target is {target!r}."
    )
    _set_target(draft, table, target, _numbers(table, [target]))
    return draft


def draft_from_table(path: str, stated: str | None) -> Draft:
    header = _header(path)
    table, by_name = tables.read_table(path, header), {fold(each): each for each in header}
    if stated and fold(stated) not in by_name:
        raise SystemExit(f"{path} has no column {stated!r}; its header is {header}.")
    files = [each for each in header if table[each].map(has_image_ending).all()]
    named = next((by_name[each] for each in TARGET_NAMES if each in by_name), None)
    target = by_name[fold(stated)] if stated else named or [each for each in header if each not in files[:1]][-1]
    if files:
        return _listing(path, table, files[0], target)
    inputs = [each for each in header if each != target]
    key = next(
        (each for each in inputs if (_ID.fullmatch(each) or _ID.fullmatch(each.lower())) and table[each].is_unique),
        None,
    )
    parsed = _numbers(table, [each for each in header if each != key])
    numbers = {name: values for name, values in parsed.items() if name != target}
    categories, unused = {}, []
    has_gaps = any(each.isna().any() for each in numbers.values())
    for column in (each for each in inputs if each != key and each not in numbers):
        values = sorted({fold(each): each for each in np.unique(table[column].to_numpy(str)) if each}.values())
        if 0 < len(values) <= min(_MOST_CATEGORIES, len(table) / 2):
            categories[column], has_gaps = list(map(str, values)), has_gaps or (table[column] == "").any()
        else:
            unused.append(column)
    if not numbers and not categories:
        raise SystemExit(f"{path} has no column of numbers or categories to learn from.")
    given = {
        "target": target,
        "numbers": list(numbers),
        "categories": categories,
        "id": key,
        "missing": has_gaps and "median",
    }
    arguments = "".join(f", {name}={quoted(value)}" for name, value in given.items() if value)
    draft = Draft(f"csv({quoted(path)}{arguments})", len(table), (1,), is_table=True)
    why = "as you said" if stated else "by its name" if named else "as it is the last column"
    draft.guesses.append(
        f"The target is {target!r}, {why}. Input columns: {len(numbers)} of numbers, {len(categories)} of categories."
    )
    _set_target(draft, table, target, parsed)
    draft.guesses += [f"{key!r} identifies a row, so it is not an input."] * bool(key)
    draft.guesses += [f"Left out, as free text or empty: {', '.join(unused)}."] * bool(unused)
    draft.guesses += ["Some cells are empty: a number takes its column's median."] * bool(has_gaps)
    return draft
