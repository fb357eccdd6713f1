"""The ways in which tables write boxes and their labels."""

import re

import numpy as np

from ...names import shortened
from ..arrays import cell_text
from ..listed_cells import is_list, listed_in

PIXEL_FORMATS = ("xyxy", "xywh", "cxcywh", "yxyx")
RELATIVE = "rel_"  # before one of those: in fractions of the photo's sides
BOX_FORMATS = (*PIXEL_FORMATS, *(RELATIVE + own for own in PIXEL_FORMATS))
SLACK = 1.0  # pixels that rounding, or counting from 1, may put outside a photo


def boxes_in(cell: object) -> np.ndarray:
    """A cell lists boxes or is one. Raises a ValueError that says why it holds none."""
    listed = cell
    try:
        if not is_list(cell):
            groups = re.findall(r"[^][()]+", cell_text(cell))
            listed = [re.findall(r"[^\s,;]+", group) for group in groups]
            listed = [group for group in listed if group]
        assert isinstance(listed, list | tuple | np.ndarray)
        boxes = np.array(list(listed), float)
    except (ValueError, TypeError):
        boxes = np.full(1, np.nan)
    if boxes.size and not (boxes.shape[-1] == 4 and np.isfinite(boxes).all()):
        raise ValueError(f"{shortened(cell)} is no list of boxes of four numbers each")
    return boxes.reshape(-1, 4)


def labels_in(cell: object) -> list[str]:
    """A list, or names with semicolons between them."""
    if (listed := listed_in(cell)) is None:
        listed = list(filter(None, cell_text(cell).split(";")))
    return list(map(cell_text, listed))


def as_corners(boxes: np.ndarray, format: str, size: np.ndarray) -> np.ndarray:
    """`size` is the photo's width and height."""
    name, first, second = format.removeprefix(RELATIVE), boxes[:, :2], boxes[:, 2:]
    if name == "yxyx":
        first, second = first[:, ::-1], second[:, ::-1]
    elif name != "xyxy":
        first = first - second / 2 if name == "cxcywh" else first
        second = first + second
    return np.asarray(
        np.hstack([first, second]) * (1 if name == format else np.tile(size, 2))
    )


def from_corners(corners: np.ndarray, format: str, size: np.ndarray) -> np.ndarray:
    name = format.removeprefix(RELATIVE)
    first, second = np.hsplit(corners / (1 if name == format else np.tile(size, 2)), 2)
    if name == "yxyx":
        first, second = first[:, ::-1], second[:, ::-1]
    elif name != "xyxy":
        first, second = (
            (first + second) / 2 if name == "cxcywh" else first
        ), second - first
    return np.hstack([first, second]).round(6)


def flaw_in(boxes: np.ndarray, format: str, size: np.ndarray) -> str | None:
    """Of one photo's boxes, as they are written."""
    first, second = np.hsplit(as_corners(boxes, format, size), 2)
    is_outside = (
        (first < -SLACK) | (second > size + SLACK) | (first >= size) | (second <= 0)
    )
    flaws = {
        "has no area": (second <= first).any(1),
        "lies within the photo's first pixel": (second <= 1 + 1e-3).all(1),
        "reaches outside its photo of {:g} x {:g} pixels".format(*size): is_outside.any(
            1
        ),
    }
    for flaw, has_it in flaws.items():
        if has_it.any():
            return f"the box {boxes[has_it.argmax()].tolist()} {flaw}"
    return None


def fitting_formats(boxes: list[np.ndarray], sizes: list[np.ndarray]) -> list[str]:
    photos = list(zip(boxes, sizes, strict=True))
    return [
        format
        for format in BOX_FORMATS
        if not any(flaw_in(own, format, size) for own, size in photos)
    ]
