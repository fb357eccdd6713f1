"""Encoded images, which are decoded only when a batch needs them."""

import contextlib
import dataclasses
import errno
import io
import math
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .examples import Examples
from .libraries import library_for

IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
MOST_PIXELS = 120_000_000


def formats_for(start: bytes, name: str) -> list[str]:
    """Those that Pillow may try on a file, once it has what this one needs."""
    Image.init()
    if start[4:8] == b"ftyp" and b"avif" in start[8:32]:
        if "AVIF" not in Image.OPEN:
            sys.exit(f"Reading {name} needs a newer library: pip install -U pillow")
    elif (
        start[4:8] == b"ftyp"
        and start[8:12] in HEIF_BRANDS
        and "HEIF" not in Image.OPEN
    ):
        library_for(name, "pillow_heif").register_heif_opener()
    return [kind for kind in IMAGE_FORMATS if kind in Image.OPEN]


@contextlib.contextmanager
def open_image(data: bytes, name: str) -> Iterator[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=formats_for(data, name)) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
            image.decodermaxblock = len(data)  # libjpeg is quicker with all of it
            yield image
    except UnidentifiedImageError:
        sys.exit(f"Could not read the image {name}: it is none of {IMAGE_FORMATS}.")
    except Exception as error:  # Pillow's decoders raise many kinds
        sys.exit(f"Could not read the image {name}: {error}")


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
    return (pixels * (255 / top)).round().clip(0, 255).astype("uint8")


def decode_image(data: bytes, name: str, shape: tuple[int, ...]) -> Any:
    """Upright, on white where it is transparent, and resized to `shape`."""
    height, width, channels = (*shape, 1)[:3]
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    with open_image(data, name) as image:
        # A JPEG decodes far faster at a half, a quarter or an eighth of its size.
        image.draft(None, (max(height, width),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = Image.fromarray(as_bytes(np.asarray(image)))
        if image.has_transparency_data and mode != "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert(mode).resize((width, height), Image.Resampling.BILINEAR)
        return np.asarray(image).reshape(shape)


@dataclasses.dataclass
class Stream:
    """Stands in for an array of images: indexing picks keys, and `np.asarray` reads."""

    keys: Any
    fetch: Callable[[Any], tuple[bytes, str]]  # a key's encoded image, and its name
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Any) -> "Stream":
        return Stream(self.keys[rows], self.fetch, self.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.stack([self.decode(key) for key in self.keys], dtype=dtype)

    def decode(self, key: Any) -> Any:
        return decode_image(*self.fetch(key), self.shape)


def in_threads(work: Callable[[Any], Any], keys: Any) -> Iterator[Any]:
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for start in range(0, len(keys), 256):  # so that a failure stops it soon
            yield from threads.map(work, keys[start : start + 256])


def check_image(data: bytes, name: str) -> None:
    """Name a damaged image now. A JPEG with a header and an end needs no decoding."""
    with open_image(data, name) as image:
        if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
            image.draft(None, (1, 1))
            image.load()
            if image.mode.startswith(("I", "F")):
                as_bytes(np.asarray(image))


def cache_in_memory(stream: Stream) -> Any:
    images = np.empty((len(stream), *stream.shape), "uint8")
    for row, image in enumerate(in_threads(stream.decode, stream.keys)):
        images[row] = image
    return images


def cache_on_disk(stream: Stream, folder: str) -> Any:
    """Decode every image once, into a nameless file."""
    shape = (len(stream), *stream.shape)
    size = math.prod(shape)
    try:
        os.makedirs(folder, exist_ok=True)
        if shutil.disk_usage(folder).free < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        # Written, then mapped: storing into a mapping kills Python on a full disk.
        with tempfile.TemporaryFile(dir=folder) as file:
            for image in in_threads(stream.decode, stream.keys):
                file.write(image.tobytes())
            file.flush()
            return np.memmap(file, "uint8", "r", shape=shape)
    except OSError as error:
        problem = f"Could not cache {size / 1e6:.1f} MB of images in {folder}"
        sys.exit(f"{problem} ({error.strerror}): give `cache` another folder.")


class StreamedExamples(Examples):
    """Examples whose `x` is a `Stream`, until it is cached."""

    def read_ahead(self, cache: bool | str) -> None:
        fetch, digests = self.x.fetch, []

        def fetch_and_note(key: Any) -> tuple[bytes, str]:
            data, name = fetch(key)
            digests.append(
                zlib.crc32(data, zlib.crc32(str(key).encode(errors="replace")))
            )
            return data, name

        stream = Stream(self.x.keys, fetch_and_note, self.x.shape)
        if isinstance(cache, str):
            self.x = cache_on_disk(stream, cache)
        elif cache:
            self.x = cache_in_memory(stream)
        else:
            list(in_threads(lambda key: check_image(*stream.fetch(key)), stream.keys))
        self.contents = zlib.crc32(np.sort(digests).astype("<u4").tobytes())
