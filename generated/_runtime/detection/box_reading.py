"""From a table's cells to each photo's checked boxes."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Values
from ..examples.streams import Stream
from ..io.orientations import PhotoForm
from ..names import counted, shortened
from ..sources.annotations.formats import (
    as_corners,
    boxes_in,
    fitting_formats,
    flaw_in,
    labels_in,
)
from ..sources.rows import Rows

CROWDS = "iscrowd"  # a column with a 1 for each box that is around many objects
NO_BOX = -1  # in place of a class. A crowd of class c is NO_BOX - 1 - c.


class TrueBoxes(NamedTuple):
    """Of one photo, in its stored pixels. Examples hold the form as a row before the boxes."""

    form: PhotoForm
    classes: np.ndarray
    corners: np.ndarray
    are_crowds: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "TrueBoxes":
        (width, height, orientation, *_), boxes = rows[0], rows[1:]
        codes, corners = (
            boxes[boxes[:, 0] != NO_BOX, 0].astype(int),
            boxes[boxes[:, 0] != NO_BOX, 1:],
        )
        classes = np.where(codes < 0, NO_BOX - 1 - codes, codes)
        return cls(
            PhotoForm(width, height, int(orientation)), classes, corners, codes < 0
        )

    def as_rows(self, most: int) -> np.ndarray:
        rows = np.zeros((1 + most, 5))
        rows[0, :3], rows[1:, 0] = self.form, NO_BOX
        codes = np.where(self.are_crowds, NO_BOX - 1 - self.classes, self.classes)
        rows[1 : 1 + len(codes)] = np.column_stack([codes, self.corners])
        return rows


def require_one_row_a_photo(rows: Rows, photos: Values, column: str) -> None:
    """With a row for each box, every row would teach that the other objects are nothing."""
    if (
        isinstance(photos, Stream)
        and photos.keys.dtype == object
        and not rows.is_a_part
    ):
        [(name, count)] = collections.Counter(photos.keys).most_common(1)
        if count > 1:
            problem = f"{rows.source} has {count} rows for {name}"
            raise ScriptError(
                f"{problem}: list all of a photo's boxes in one cell of {column!r}."
            )


def read_corners(
    rows: Rows, column: str, format: str, forms: Sequence[PhotoForm]
) -> list[np.ndarray]:
    written, sizes = [], [form.size for form in forms]
    for row, cell in enumerate(np.asarray(rows.cells(column))):
        try:
            written.append(boxes_in(cell))
        except ValueError as error:
            raise ScriptError(f"{rows.place(row, column)}: {error}.") from None
    for row, (boxes, form) in enumerate(zip(written, forms, strict=True)):
        if flaw := flaw_in(boxes, format, form.size):
            if others := fitting_formats(written, sizes):
                flaw += f'. The boxes look like format="{others[0]}", not "{format}"'
            elif form.orientation > 4:
                flaw += ". Boxes are in the stored photo's pixels, before EXIF turns it"
            raise ScriptError(f"{rows.place(row, column)}: {flaw}.")
    return [
        as_corners(own, format, size) for own, size in zip(written, sizes, strict=True)
    ]


def read_classes(
    rows: Rows,
    column: str,
    counts: Sequence[int],
    find: Callable[[object], int],
    names: Sequence[str],
) -> list[np.ndarray]:
    """One for each of a row's boxes, which are so many."""
    found = []
    for row, cell in enumerate(np.asarray(rows.cells(column))):
        indices = list(map(find, labels := labels_in(cell)))
        if len(labels) != counts[row]:
            problem = f"it has {counted(len(labels), 'label')}, but the boxes are {counts[row]}"
            raise ScriptError(f"{rows.place(row, column)}: {problem}.")
        if -1 in indices:
            problem = f"{shortened(labels[indices.index(-1)])} is not one of the classes: {shortened(list(names), 400)}"
            raise ScriptError(f"{rows.place(row, column)}: {problem}.")
        found.append(np.array(indices, int))
    return found
