"""Decoding images."""

import contextlib
import functools
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import ScriptError, failing_as
from .libraries import library_for

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
MOST_PIXELS = 120_000_000
RESIZERS: dict[str, Any] = {
    "stretch": Image.Image.resize,
    "crop": ImageOps.fit,
    "pad": ImageOps.pad,
}


def formats_for(start: bytes, name: str) -> list[str]:
    """Those that Pillow may try on a file, once it has what this one needs."""
    Image.init()
    if start[4:8] == b"ftyp" and b"avif" in start[8:32]:
        if "AVIF" not in Image.OPEN:
            raise ScriptError(
                f"Reading {name} needs a newer library: pip install -U pillow"
            )
    elif (
        start[4:8] == b"ftyp"
        and start[8:12] in HEIF_BRANDS
        and "HEIF" not in Image.OPEN
    ):
        library_for(f"Reading {name}", "pillow_heif").register_heif_opener()
    return [kind for kind in IMAGE_FORMATS if kind in Image.OPEN]


@contextlib.contextmanager
def open_image(data: bytes, name: str) -> Iterator[Any]:
    problem = f"Could not read the image {name}"
    with failing_as(problem):
        try:
            image = Image.open(io.BytesIO(data), formats=formats_for(data, name))
        except UnidentifiedImageError:
            raise ScriptError(f"{problem}: it is none of {IMAGE_FORMATS}.") from None
        with image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            image.decodermaxblock = len(data)  # libjpeg is quicker with all of it
            yield image


@functools.cache  # so it is said once
def warn_of_unused_bits() -> None:
    print(
        "Warning: a 16-bit image has no value above 4,095, so it is read as nearly black. "
        "If your images hold 12 bits or fewer, scale them up to 65,535 or save them with 8."
    )


def as_bytes(pixels: Any) -> Any:
    """From floats of 0 to 1 or 0 to 255, or from 16-bit whole numbers."""
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype.kind == "f":
        top = 1 if high <= 1.5 else 255
        fits = -0.1 * top <= low and high <= 255.5
    else:
        top = 65535
        # Values that stay under 256 would be all black.
        fits = low >= 0 and high <= top and (high > 255 or high - low < 32)
    if not fits:
        held = f"its {pixels.dtype} values of {low:g} to {high:g}"
        raise ValueError(f"{held} fill no known range; save it with 8 bits a channel")
    if top == 65535 and 255 < high < 4096:
        warn_of_unused_bits()
    return (pixels * (255 / top)).round().clip(0, 255).astype("uint8")


def upright_size(image: Any) -> tuple[int, int]:
    is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
    return (image.height, image.width) if is_turned else (image.width, image.height)


def fitted(image: Any, shape: tuple[int, ...], fit: str) -> Any:
    """Upright, on white where it is transparent, and resized to `shape`."""
    height, width, channels = (*shape, 1)[:3]
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(as_bytes(np.asarray(image)))
    if image.has_transparency_data and mode != "RGBA":
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    resize = RESIZERS[fit]
    image = resize(image.convert(mode), (width, height), Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)


def decode_image(
    data: bytes, name: str, shape: tuple[int, ...], fit: str = "stretch"
) -> Any:
    with open_image(data, name) as image:
        # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
        image.draft(None, (max(shape[:2]),) * 2)
        return fitted(image, shape, fit)


def check_image(data: bytes, name: str) -> None:
    """Name a damaged image now. A JPEG with a header and an end needs no decoding."""
    with open_image(data, name) as image:
        if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
            image.draft(None, (1, 1))
            image.load()
            if image.mode.startswith(("I", "F")):
                as_bytes(np.asarray(image))
