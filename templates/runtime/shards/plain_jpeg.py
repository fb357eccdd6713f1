"""Decoding the commonest kind of JPEG only as far down as a crop reaches."""

import struct
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from ..io.images import MOST_PIXELS

BASELINE_FRAME, SCAN, EXIF_OR_XMP = 0xC0, 0xDA, 0xE1
PICTURE_END = b"\xff\xd9"


class PlainJpeg(NamedTuple):
    """Whole, upright, in colour, and stored from the top down."""

    data: bytes
    place: int  # of the height, in the header
    height: int
    width: int

    def size_at(self, shrinking: int) -> tuple[int, int]:
        return -(-self.width // shrinking), -(-self.height // shrinking)

    def top(self, rows: int, shrinking: int) -> np.ndarray:
        """At least so many rows, at 1, 2, 4 or 8 times less than its size.

        The decoder has no way to stop early, but it believes a header that states fewer rows.
        """
        # Two more, as a row's colour is blended with the next one's.
        stated, view = min((rows + 2) * shrinking, self.height), memoryview(self.data)
        shorter = view[: self.place], stated.to_bytes(2), view[self.place + 2 :]
        pixels: np.ndarray = simplejpeg.decode_jpeg(
            b"".join(shorter),
            fastdct=True,
            min_width=self.size_at(shrinking)[0] if shrinking > 1 else 0,
            strict=False,  # as rows are left over
        )
        return pixels


def may_turn(segment: bytes) -> bool:
    if not segment.startswith(b"Exif"):
        return b"Orientation" in segment
    (exif := Image.Exif()).load(segment)
    return bool(exif.get(ExifTags.Base.Orientation, 1) != 1)


def as_plain_jpeg(data: bytes) -> PlainJpeg | None:
    """Pillow would tell as much, but in Python, while all other threads wait."""
    at, found = 2, None
    while data.startswith(b"\xff\xd8") and at + 10 < len(data) and data[at] == 0xFF:
        marker, end = data[at + 1], at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if marker == SCAN:
            return found if data.rfind(PICTURE_END) > at else None
        if marker == EXIF_OR_XMP and may_turn(data[at + 4 : end]):
            return None
        if marker == BASELINE_FRAME:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, at + 4)
            if (bits, channels) == (8, 3) and 0 < height * width <= MOST_PIXELS:
                found = PlainJpeg(data, at + 5, height, width)
        at = end
    return None
