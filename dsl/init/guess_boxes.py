"""Drafts a detector from a table of boxes and labels, or from the rows of an annotated layout."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..templates.runtime.errors import ScriptError
from ..templates.runtime.io.threads import in_threads
from ..templates.runtime.names import fold, shortened
from ..templates.runtime.sources.annotations.formats import boxes_in, fitting_formats, labels_in
from ..templates.runtime.sources.annotations.photo_boxes import form_of_file
from ..templates.runtime.sources.listed_files import FileFinder
from ..templates.runtime.sources.tables.columns import Table
from .draft_detector import detector_recipe
from .drafts import Draft, quoted
from .guess_columns import sample_of
from .guess_images import image_shape
from .guess_listing import Photos, listed_photos, photo_input

_JUDGED_ROWS, _LARGEST_SIDE, _SIDE_STEP = 200, 320, 16
_LEAST_FITTING = 0.9  # of the rows; reading names any other
_SUREST_FORMATS = ("xyxy", "rel_xyxy")  # as boxes of another would hardly all have an area


def _box_counts(table: Table, column: str) -> np.ndarray | None:
    """Of a column that lists boxes. One that has four numbers in each row is an array."""
    cells = table.cells(column)[:_JUDGED_ROWS]
    with contextlib.suppress(ValueError):
        counts = np.array([len(boxes_in(cell)) for cell in cells])
        is_named = "box" in fold(column)
        return counts if counts.any() and (is_named or len(set(counts)) > 1) else None
    return None


def boxed_columns(table: Table, target: str | None) -> tuple[Photos, str, str] | None:
    """Of the photos, of their boxes and of those's labels."""
    names = [name for name in table.names if name]
    found = {name: counts for name in names if (counts := _box_counts(table, name)) is not None}
    for boxes, counts in sorted(found.items(), key=lambda item: "box" not in fold(item[0])):
        sizes = {name: [len(labels_in(cell)) for cell in table.cells(name)[:_JUDGED_ROWS]] for name in names}
        fitting = [name for name in names if name != boxes and np.mean(sizes[name] == counts) > _LEAST_FITTING]
        named = [name for name in fitting if any(word in fold(name) for word in ("label", "class", "categor"))]
        stated = [name for name in fitting if fold(name) == fold(target)]
        labels = stated or named or fitting
        if not labels or (target and not stated and fold(target) != fold(boxes)):
            continue
        sample = {name: own for name, own in sample_of(table).items() if name not in (boxes, labels[0])}
        if photos := listed_photos(table, sample):
            if labels[1:]:
                raise ScriptError(
                    f"{table.path} has labels in the columns {shortened(labels)}: name one with --target."
                )
            return photos, boxes, labels[0]
    return None


def _format_of(draft: Draft, source: str, boxes: list[np.ndarray], files: Sequence[str]) -> str:
    sizes = [form.size for form in in_threads(form_of_file, files)]
    if not (fitting := fitting_formats(boxes, sizes)):
        return "xyxy"  # reading names the box that fits none
    if fitting[0] not in _SUREST_FORMATS and fitting[1:]:
        others = " or ".join(map(quoted, fitting[1:]))
        draft.guesses.append(f"The boxes of {source} would fit {others} too, so look at them in preview.png.")
    elif fitting[1:]:
        draft.guesses.append(
            f"If the boxes' corners have y first, set `format` to {quoted(fitting[0].replace('xy', 'yx'))}."
        )
    return str(fitting[0])


def finish_detector(
    draft: Draft, columns: tuple[str, str, str], files: Sequence[Any], labels: list[list[str]], format: str = "xyxy"
) -> Draft:
    """`labels` has those of each photo of every split."""
    photo, boxes, column = columns
    names, most = sorted({name for own in labels for name in own}), max(map(len, labels))
    if not names:
        raise ScriptError("The photos have no box at all.")
    are_indices = names == sorted(map(str, range(len(names))))
    classes = len(names) if are_indices else names
    *sides, _ = image_shape(files, _LARGEST_SIDE)
    sides = [max(round(side / _SIDE_STEP), 1) * _SIDE_STEP for side in sides]
    arguments = [quoted(boxes), f"labels={quoted(column)}", "of=photo", f"classes={quoted(classes)}", f"most={most}"]
    arguments += [f"format={quoted(format)}"] * (format != "xyxy") + ['metrics=["map", "map50"]']
    draft.recipe = detector_recipe(draft.count, photo, sides, f"boxes({', '.join(arguments)})")
    found = f"There are {draft.count:,} photos to train on, which are read at {(*sides, 3)}."
    draft.guesses.insert(0, f"{found} Each has up to {most} boxes, as {quoted(format)}, of {len(names)} classes.")
    return draft


def draft_from_boxes(draft: Draft, tables: Mapping[str, Table], photos: Photos, boxes: str, labels: str) -> Draft:
    table, find = tables["train"], FileFinder(photos.folder)
    listed = [(find(name), cell) for name, cell in zip(table[photos.column].all(), table.cells(boxes), strict=True)]
    files, written = [os.path.join(photos.folder, own[0]) for own, _ in listed if own], []
    for cell in (cell for own, cell in listed if own):
        written.append(np.zeros((0, 4)))
        with contextlib.suppress(ValueError):  # reading names its row
            written[-1] = boxes_in(cell)
    names = [labels_in(cell) for own in tables.values() if labels in own.names for cell in own.cells(labels)]
    columns = photo_input(table, photos).column, boxes, labels
    return finish_detector(draft, columns, files, names, _format_of(draft, table.path, written, files))
