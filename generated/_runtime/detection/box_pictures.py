"""Boxes drawn on their photo."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..examples.drawing import viewable
from ..examples.examples import Values
from ..examples.streams import Stream
from ..io.orientations import PhotoForm

LONGEST_DRAWN_SIDE = 1024
BOX_COLOURS = (
    "lime",
    "cyan",
    "yellow",
    "magenta",
    "orange",
    "red",
    "white",
    "deepskyblue",
)


def whole_photo(photos: Values, size: np.ndarray) -> Image.Image:
    """The only one of these, upright and in colour. A file is read again, to be sharp and uncropped."""
    width, height = map(int, size)
    if isinstance(photos, Stream) and photos.decoder:
        decoder = dataclasses.replace(
            photos.decoder, shape=(height, width, 3), fit="stretch"
        )
        photos = dataclasses.replace(photos, decoder=decoder, cached=None)
    pixels = np.atleast_3d(np.asarray(photos)[0])
    if pixels.dtype != np.uint8:
        pixels = (viewable(pixels[None])[0] * 255).astype("uint8")
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return image.convert("RGB").resize((width, height))


def with_boxes_drawn(
    photos: Values,
    form: PhotoForm,
    corners: np.ndarray,
    titles: Sequence[tuple[int, str]],
) -> np.ndarray:
    """`titles` has each box's class, and what is written on it."""
    scale = min(LONGEST_DRAWN_SIDE / form.size.max(), 1)
    image = whole_photo(photos, np.ceil(form.turned(form.size) * scale))
    pen = ImageDraw.Draw(image)
    for box, (kind, title) in zip(form.upright(corners) * scale, titles, strict=True):
        colour = BOX_COLOURS[kind % len(BOX_COLOURS)]
        pen.rectangle(box.tolist(), outline=colour, width=1 + max(image.size) // 600)
        pen.text(
            (box[0] + 2, box[1]), title, colour, stroke_width=1, stroke_fill="black"
        )
    return np.asarray(image)
