"""What the layouts share: each photo's boxes, as the rows of a table."""

import dataclasses
import os
from collections.abc import Iterable, Sequence

import numpy as np

from ...account import tell
from ...errors import ScriptError
from ...io.data_files import as_path
from ...io.images import open_image, orientation_of, upright_size
from ...io.orientations import PhotoForm
from ...io.threads import in_threads
from ...names import counted
from ..columns import ColumnRows
from ..image_files import read_image_file


@dataclasses.dataclass
class Annotated:
    id: int | str
    photo: str
    place: str  # where a reader finds its boxes
    size: tuple[
        float, ...
    ] = ()  # the width and height that they were drawn on, if known
    corners: list[list[float]] = dataclasses.field(default_factory=list)
    labels: list[str] = dataclasses.field(default_factory=list)
    crowds: list[int] = dataclasses.field(default_factory=list)

    def add(self, corners: list[float], label: str, is_crowd: bool = False) -> None:
        self.corners.append(corners)
        self.labels.append(label)
        self.crowds.append(int(is_crowd))


def form_of_file(path: str) -> PhotoForm:
    with open_image(*read_image_file("", path)) as image:
        orientation = orientation_of(image)
        return PhotoForm.of_upright(upright_size(image), orientation)


def were_drawn_upright(
    photos: Sequence[Annotated], forms: Sequence[PhotoForm]
) -> list[bool]:
    """By the stated size where that tells, and else as on the photos where it does."""
    found: list[bool | None] = []
    for photo, form in zip(photos, forms, strict=True):
        stored, upright = (
            tuple(own.tolist()) for own in (form.size, form.turned(form.size))
        )
        is_stated = bool(photo.size) and all(photo.size)
        if is_stated and photo.corners and photo.size not in (stored, upright):
            sizes = "{:g} x {:g} pixels, but it has {:g} x {:g}".format(
                *photo.size, *stored
            )
            raise ScriptError(
                f"{photo.place}: the boxes are for a {photo.photo} of {sizes}."
            )
        found.append(photo.size == upright if is_stated and stored != upright else None)
    return [any(found) if own is None else own for own in found]


def annotated_rows(
    source: str, photos: Sequence[Annotated], are_fractions: bool = False
) -> ColumnRows:
    """With the boxes in the stored photos' pixels. Fractions are of the upright ones."""
    if not photos:
        raise ScriptError(f"{source} has no photos.")
    forms = list(in_threads(form_of_file, [photo.photo for photo in photos]))
    boxes, upright = [], were_drawn_upright(photos, forms)
    for photo, form, is_upright in zip(photos, forms, upright, strict=True):
        corners = np.array(photo.corners, float).reshape(-1, 4)
        if are_fractions:
            corners *= np.tile(form.turned(form.size), 2)
        has_area = (corners[:, 2:] > corners[:, :2]).all()  # which `boxes` names
        is_turned = has_area and (are_fractions or is_upright)
        boxes.append((form.stored(corners) if is_turned else corners).tolist())
    columns: dict[str, Iterable[object]] = {
        "id": [photo.id for photo in photos],
        "image": [as_path(photo.photo) for photo in photos],
        "boxes": boxes,
        "labels": [photo.labels for photo in photos],
        "iscrowd": [photo.crowds for photo in photos],
    }
    rows = ColumnRows(source, columns, "id")
    places = (f"{at + 1} ({photo.place})" for at, photo in enumerate(photos))
    rows.numbering = np.fromiter(places, object)
    return rows


def by_name_less_ending(folder: str, names: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in names:
        if (first := found.setdefault(os.path.splitext(name)[0], name)) != name:
            raise ScriptError(
                f"{first} and {name} in {folder} have one name, so neither can be paired."
            )
    return found


def tell_of_photos(source: str, names: Sequence[str], what: str) -> None:
    if names:
        tell(f"{source}: {counted(len(names), 'photo')}, first {names[0]}, {what}.")
